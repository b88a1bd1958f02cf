// SPDX-License-Identifier: GPL-2.0
/* What 'perf kvm' has to know of a command line before it runs the verb. */
#include "kvm-cmdline.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <subcmd/parse-options.h>

#include "debug.h"
#include "util.h"

static bool option__takes_value(const struct option *opt)
{
	return opt->type >= OPTION_STRING && !(opt->flags & PARSE_OPT_NOARG);
}

static int option__ignore(const struct option *opt __maybe_unused,
			  const char *arg __maybe_unused, int unset __maybe_unused)
{
	return 0;
}

/* An option with the syntax of @opt, but no effect. */
static struct option option__inert(struct option opt)
{
	if (opt.type == OPTION_GROUP)
		return opt;

	if (!option__takes_value(&opt))
		opt.flags |= PARSE_OPT_NOARG;
	opt.flags &= ~PARSE_OPT_NOBUILD;
	opt.type = OPTION_CALLBACK;
	opt.callback = option__ignore;
	opt.set = NULL;
	return opt;
}

static size_t options__nr(const struct option *options)
{
	size_t nr = 0;

	while (options[nr].type != OPTION_END)
		nr++;
	return nr;
}

/* Where the workload starts, after a verb's @options mixed with @kvm_options. */
int kvm_cmdline__workload(int argc, const char **argv, const struct option *options,
			  const struct option *kvm_options, const char * const *usage)
{
	const char **copy = memdup(argv, (argc + 1) * sizeof(*argv));
	size_t nr = options__nr(options) + options__nr(kvm_options);
	struct option *all = calloc(nr + 1, sizeof(*all)), *next = all;
	int ret = -ENOMEM;

	/* In one table, so that --guest is not taken to abbreviate an option of the verb. */
	if (copy && all) {
		for (; options->type != OPTION_END; options++)
			*next++ = option__inert(*options);
		for (; kvm_options->type != OPTION_END; kvm_options++) {
			if (!kvm_options->short_name)
				*next++ = option__inert(*kvm_options);
		}
		ret = argc - parse_options(argc, copy, all, usage, PARSE_OPT_STOP_AT_NON_OPTION);
	}

	free(all);
	free(copy);
	return ret;
}

/*
 * How many words from @arg on make one of @options. Abbreviations, and options
 * with a short form, mean what the verb takes them to mean.
 */
static int options__match(const struct option *options, const char *arg)
{
	if (!strstarts(arg, "--"))
		return 0;
	arg += strstarts(arg, "--no-") ? strlen("--no-") : strlen("--");

	for (const struct option *opt = options; opt->type != OPTION_END; opt++) {
		const char *rest;

		if (opt->short_name || !opt->long_name || !strstarts(arg, opt->long_name))
			continue;

		rest = arg + strlen(opt->long_name);
		if (*rest == '=')
			return 1;
		if (!*rest)
			return option__takes_value(opt) && !(opt->flags & PARSE_OPT_OPTARG) ? 2 : 1;
	}
	return 0;
}

/* Parse and remove the @kvm_options before argv[@end]. Returns the new @argc. */
int kvm_cmdline__take_options(int argc, const char **argv, int end,
			      const struct option *kvm_options, const char * const *usage)
{
	int i = 1;

	while (i < end && strcmp(argv[i], "--")) {
		int nr = min(options__match(kvm_options, argv[i]), end - i);
		const char *words[] = { argv[0], argv[i], argv[i + 1], NULL };

		if (!nr) {
			i++;
			continue;
		}

		/* A negated option leaves the word after it alone. */
		nr -= parse_options(nr + 1, words, kvm_options, usage,
				    PARSE_OPT_STOP_AT_NON_OPTION);
		argc -= nr;
		end -= nr;
		memmove(&argv[i], &argv[i + nr], (argc - i + 1) * sizeof(*argv));
	}
	return argc;
}

bool kvm_cmdline__has_input(int argc, const char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--"); i++) {
		const char *word = argv[i];

		/* These flags take no value in any verb, and can be bundled with it. */
		if (strstarts(word, "--inp") ||
		    (*word == '-' && word[1 + strspn(word + 1, "Dfnqv")] == 'i'))
			return true;
	}
	return false;
}

static const struct kvm_file {
	const char *name;
	bool host, guest;
} kvm_files[] = {
	{ "perf.data.guest", .guest = true },
	{ "perf.data.host", .host = true },
	{ "perf.data.kvm", .host = true, .guest = true },
};

const char *kvm_file__output(void)
{
	const struct kvm_file *file = kvm_files;

	while (file->host != perf_host || file->guest != perf_guest)
		file++;
	return file->name;
}

static bool timespec__after(const struct timespec *a, const struct timespec *b)
{
	return a->tv_sec != b->tv_sec ? a->tv_sec > b->tv_sec : a->tv_nsec > b->tv_nsec;
}

/*
 * The file to read if none is named: the one that --host and --guest select, if
 * they were given and it exists. Otherwise the latest recording, which also
 * stands in for these options if they were not given.
 */
const char *kvm_file__input(bool sides_given)
{
	const char *selected = kvm_file__output();
	const struct kvm_file *latest = NULL;
	struct stat st, latest_st;

	if (sides_given && !stat(selected, &st))
		return selected;

	for (size_t i = 0; i < ARRAY_SIZE(kvm_files); i++) {
		if (stat(kvm_files[i].name, &st))
			continue;
		if (!latest || timespec__after(&st.st_mtim, &latest_st.st_mtim)) {
			latest = &kvm_files[i];
			latest_st = st;
		}
	}
	if (!latest || latest->name == selected)
		return selected;

	pr_info("Reading %s, the latest recording.\n", latest->name);
	if (!sides_given) {
		perf_host = latest->host;
		perf_guest = latest->guest;
	}
	return latest->name;
}
