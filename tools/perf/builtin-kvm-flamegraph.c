// SPDX-License-Identifier: GPL-2.0
/* perf kvm flamegraph: stack up a recording's samples by VM, thread and caller. */
#include "builtin.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <subcmd/parse-options.h>
#include <sys/stat.h>

#include "util/addr_location.h"
#include "util/auxtrace.h"
#include "util/callchain.h"
#include "util/data.h"
#include "util/debug.h"
#include "util/dso.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/flamegraph.h"
#include "util/guest-resolve.h"
#include "util/guest-filter.h"
#include "util/guest-vm.h"
#include "util/header.h"
#include "util/intlist.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/session.h"
#include "util/symbol.h"
#include "util/thread.h"
#include "util/time-utils.h"
#include "util/tool.h"
#include "util/util.h"

struct kvm_flamegraph {
	struct perf_tool tool;
	struct perf_session *session;
	const char *output, *event, *title, *time;
	bool folded, addresses;
	double min_percent;
	struct perf_time_interval *ranges;
	int nr_ranges;
	struct intlist *vm_labels;
};

/* A place in a sample's callchain, which says whose code each address is. */
struct chain_position {
	const struct ip_callchain *chain;
	u64 index;
	u8 cpumode;
};

static enum flame_kind frame_kind(struct chain_position *pos, u64 ip, struct map *map)
{
	const struct ip_callchain *chain = pos->chain;
	bool kernel;

	for (; chain && pos->index < chain->nr && chain->ips[pos->index] != ip; pos->index++)
		callchain_context__cpumode(chain->ips[pos->index], &pos->cpumode);

	/* What DWARF adds is not in the chain, but has a map. */
	if (map)
		kernel = dso__kernel(map__dso(map));
	else
		kernel = pos->cpumode == PERF_RECORD_MISC_KERNEL ||
			 pos->cpumode == PERF_RECORD_MISC_GUEST_KERNEL;

	if (cpumode__is_guest(pos->cpumode))
		return kernel ? FLAME_GUEST_KERNEL : FLAME_GUEST_USER;
	return kernel ? FLAME_HOST_KERNEL : FLAME_HOST_USER;
}

static const char *unresolved_name(const struct kvm_flamegraph *kf,
				   const struct callchain_cursor_node *node, char *buf, size_t size)
{
	const char *dso = node->ms.map ? dso__short_name(map__dso(node->ms.map)) : "unknown";

	if (kf->addresses)
		scnprintf(buf, size, "0x%" PRIx64, node->ip);
	else
		scnprintf(buf, size, *dso == '[' ? "%s" : "[%s]", dso);
	return buf;
}

static int push_frames(const struct kvm_flamegraph *kf, struct flamegraph *fg,
		       struct perf_sample *sample, struct addr_location *al)
{
	struct chain_position pos = { .chain = sample->callchain, .cpumode = sample->cpumode };
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	struct callchain_cursor_node *node, *callee = NULL;
	enum flame_kind callee_kind = FLAME_GROUP;
	int err;

	err = thread__resolve_callchain(al->thread, cursor, sample, NULL, NULL,
					PERF_SAMPLE_MAX_SIZE / sizeof(u64));
	if (!err && !cursor->nr) {
		struct map_symbol ms = { .map = al->map, .sym = al->sym };

		err = callchain_cursor_append(cursor, sample->ip, &ms, /*branch=*/false, NULL,
					      0, 0, 0, NULL);
	}

	callchain_cursor_commit(cursor);
	for (; !err && (node = callchain_cursor_current(cursor));
	     callchain_cursor_advance(cursor)) {
		enum flame_kind kind = frame_kind(&pos, node->ip, node->ms.map);
		char buf[NAME_MAX + 3];

		/* A pile of nameless frames says no more than one does. */
		if (node->ms.sym)
			err = flamegraph__push(fg, kind, node->ms.sym->name);
		else if (kf->addresses || kind != callee_kind || callee->ms.sym ||
			 !RC_CHK_EQUAL(callee->ms.map, node->ms.map))
			err = flamegraph__push(fg, kind,
					       unresolved_name(kf, node, buf, sizeof(buf)));

		callee = node;
		callee_kind = kind;
	}
	return err;
}

struct namesakes {
	const char *name;
	int count;
};

static int count_namesakes(pid_t pid __maybe_unused, const char *name, void *data)
{
	struct namesakes *namesakes = data;

	namesakes->count += !strcmp(name, namesakes->name);
	return 0;
}

static char *vm_label(struct perf_env *env, pid_t pid)
{
	struct namesakes namesakes = { .name = perf_env__vm_name(env, pid) };
	char *label;
	int len;

	perf_env__for_each_vm(env, count_namesakes, &namesakes);
	if (namesakes.count > 1)
		len = asprintf(&label, "VM %s (%d)", namesakes.name, pid);
	else
		len = asprintf(&label, "VM %s", namesakes.name);
	return len < 0 ? NULL : label;
}

/* The host's work in a VMM is part of what its VM costs. */
static int push_vm(const struct kvm_flamegraph *kf, struct flamegraph *fg,
		   const struct perf_sample *sample)
{
	struct perf_env *env = perf_session__env(kf->session);
	pid_t pid = sample->vm_pid ?: sample->pid;
	struct int_node *vm;

	if (!sample->vm_pid && !cpumode__is_guest(sample->cpumode) && !perf_env__has_vm(env, pid))
		return flamegraph__push(fg, FLAME_GROUP, "host");

	vm = intlist__findnew(kf->vm_labels, pid);
	if (vm && !vm->priv)
		vm->priv = vm_label(env, pid);
	return vm && vm->priv ? flamegraph__push(fg, FLAME_GROUP, vm->priv) : -ENOMEM;
}

static int process_sample(const struct perf_tool *tool, union perf_event *event __maybe_unused,
			  struct perf_sample *sample, struct machine *machine)
{
	struct kvm_flamegraph *kf = container_of(tool, struct kvm_flamegraph, tool);
	struct evsel *evsel = sample->evsel;
	struct addr_location al;
	int err;

	if (perf_time__ranges_skip_sample(kf->ranges, kf->nr_ranges, sample->time))
		return 0;

	addr_location__init(&al);
	err = machine__resolve(machine, &al, sample);
	if (err || al.filtered)
		goto out;

	/* In a pipe, or with --itrace, events appear as the recording is read. */
	if (!evsel->priv) {
		evsel->priv = flamegraph__new();
		callchain_param_setup(evsel->core.attr.sample_type,
				      perf_session__e_machine(kf->session, NULL));
	}

	err = !evsel->priv ? -ENOMEM :
	      push_frames(kf, evsel->priv, sample, &al) ?:
	      flamegraph__push(evsel->priv, FLAME_GROUP, thread__comm_str(al.thread)) ?:
	      push_vm(kf, evsel->priv, sample) ?:
	      flamegraph__commit(evsel->priv, sample->period ?: 1);
out:
	addr_location__exit(&al);
	return err;
}

/* "cycles" also means "cycles:G". */
static bool is_event(struct evsel *evsel, const char *name)
{
	const char *full = evsel__name(evsel);
	size_t len = strlen(name);

	return !strncmp(full, name, len) && (!full[len] || full[len] == ':');
}

static struct evsel *choose_event(const struct kvm_flamegraph *kf)
{
	struct evsel *evsel, *chosen = NULL;
	bool any = false;

	evlist__for_each_entry(kf->session->evlist, evsel) {
		any |= !!evsel->priv;
		if (evsel->priv && !chosen && (!kf->event || is_event(evsel, kf->event)))
			chosen = evsel;
	}

	if (!any)
		pr_err("%s has no samples to draw.\n", kf->session->data->path);
	else if (!chosen)
		pr_err("No samples of '%s'.\n", kf->event);

	evlist__for_each_entry(kf->session->evlist, evsel) {
		if (evsel->priv && evsel != chosen && (!chosen || !kf->event))
			pr_warning("To see %s instead, name it with --event.\n",
				   evsel__name(evsel));
	}
	return chosen;
}

static int write_graph(const struct kvm_flamegraph *kf, struct evsel *evsel)
{
	bool to_stdout = !strcmp(kf->output, "-");
	FILE *fp = to_stdout ? stdout : fopen(kf->output, "w");

	if (fp && kf->folded)
		flamegraph__fprintf_folded(evsel->priv, fp);
	else if (fp)
		flamegraph__fprintf_svg(evsel->priv, kf->title ?: evsel__name(evsel),
					kf->min_percent, fp);

	if (!fp || ferror(fp) | (to_stdout ? fflush(fp) : fclose(fp))) {
		pr_err("Cannot write %s: %m\n", kf->output);
		return -EIO;
	}

	if (!to_stdout)
		pr_info("[ perf kvm flamegraph: Wrote %s ]\n", kf->output);
	return 0;
}

static bool is_input(const struct kvm_flamegraph *kf)
{
	struct stat in, out;

	return !fstat(perf_data__fd(kf->session->data), &in) && !stat(kf->output, &out) &&
	       in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

static int draw(struct kvm_flamegraph *kf)
{
	struct evsel *evsel;
	struct int_node *vm;
	int room, err;

	if (is_input(kf)) {
		pr_err("%s is the recording. Choose another --output.\n", kf->output);
		return -EINVAL;
	}

	kf->vm_labels = intlist__new(NULL);
	if (!kf->vm_labels)
		return -ENOMEM;

	err = symbol__init(perf_session__env(kf->session));
	if (!err && kf->time)
		err = perf_time__parse_for_ranges(kf->time, kf->session, &kf->ranges, &room,
						  &kf->nr_ranges);
	if (!err)
		err = perf_session__process_events(kf->session);
	if (!err) {
		guest_filter__explain(&kf->session->machines);
		evsel = choose_event(kf);
		err = evsel ? write_graph(kf, evsel) : -ENODATA;
	}

	evlist__for_each_entry(kf->session->evlist, evsel) {
		flamegraph__delete(evsel->priv);
		evsel->priv = NULL;
	}
	intlist__for_each_entry(vm, kf->vm_labels)
		free(vm->priv);
	intlist__delete(kf->vm_labels);
	free(kf->ranges);
	return err;
}

static int parse_percent(const struct option *opt, const char *arg, int unset)
{
	double *percent = opt->value;
	char *end;

	if (unset) {
		*percent = 0;
		return 0;
	}

	*percent = strtod(arg, &end);
	return end != arg && !*end && *percent >= 0 && *percent <= 100 ? 0 : -EINVAL;
}

static void init_tool(struct perf_tool *tool)
{
	perf_tool__init(tool, /*ordered_events=*/true);
	tool->sample		= process_sample;
	tool->mmap		= perf_event__process_mmap;
	tool->mmap2		= perf_event__process_mmap2;
	tool->comm		= perf_event__process_comm;
	tool->exit		= perf_event__process_exit;
	tool->fork		= perf_event__process_fork;
	tool->namespaces	= perf_event__process_namespaces;
	tool->lost		= perf_event__process_lost;
	tool->attr		= perf_event__process_attr;
	tool->event_update	= perf_event__process_event_update;
	tool->build_id		= perf_event__process_build_id;
	tool->id_index		= perf_event__process_id_index;
	tool->auxtrace_info	= perf_event__process_auxtrace_info;
	tool->auxtrace		= perf_event__process_auxtrace;
	tool->feature		= perf_event__process_feature;
#ifdef HAVE_LIBTRACEEVENT
	tool->tracing_data	= perf_event__process_tracing_data;
#endif
	tool->ordering_requires_timestamps = true;
}

int cmd_kvm_flamegraph(int argc, const char **argv)
{
	struct kvm_flamegraph kf = { .min_percent = 0.01 };
	struct perf_data data = { .mode = PERF_DATA_MODE_READ };
	struct itrace_synth_opts itrace = {};
	const struct option options[] = {
		OPT_STRING('i', "input", &data.path, "file", "input file name"),
		OPT_STRING('o', "output", &kf.output, "file",
			   "output file name, or - (default: flamegraph.svg)"),
		OPT_BOOLEAN(0, "folded", &kf.folded, "print folded stacks instead of drawing them"),
		OPT_STRING('e', "event", &kf.event, "event", "event to draw (default: the first)"),
		OPT_STRING(0, "title", &kf.title, "text", "heading (default: the event's name)"),
		OPT_CALLBACK(0, "percent-limit", &kf.min_percent, "percent",
			     "leave out narrower boxes (default: 0.01)", parse_percent),
		OPT_BOOLEAN(0, "addresses", &kf.addresses, "show addresses that have no symbol"),
		OPT_BOOLEAN(0, "inline", &symbol_conf.inline_name, "show inlined functions"),
		OPT_STRING('c', "comms", &symbol_conf.comm_list_str, "comm[,comm...]",
			   "only consider these threads"),
		OPTS_GUEST_FILTER,
		OPT_STRING(0, "time", &kf.time, "str", "time span of interest (start,stop)"),
		OPT_STRING('k', "vmlinux", &symbol_conf.vmlinux_name, "file", "host's vmlinux"),
		OPT_STRING(0, "kallsyms", &symbol_conf.kallsyms_name, "file", "host's kallsyms"),
		OPT_CALLBACK(0, "symfs", NULL, "directory[,layout]", SYMFS_HELP,
			     symbol__config_symfs),
		OPT_CALLBACK_OPTARG(0, "itrace", &itrace, NULL, "opts",
				    "Instruction Tracing options\n" ITRACE_HELP,
				    itrace_parse_synth_opts),
		OPT_BOOLEAN('f', "force", &data.force, "don't complain, do it"),
		OPT_INCR('v', "verbose", &verbose, "be more verbose"),
		OPT_END()
	};
	static const char * const usage[] = { "perf kvm flamegraph [<options>]", NULL };
	int err;

	symbol_conf.inline_name = false;
	if (parse_options(argc, argv, options, usage, 0))
		usage_with_options(usage, options);

	err = symbol__validate_sym_arguments();
	if (err)
		return err;

	if (!kf.output)
		kf.output = kf.folded ? "-" : "flamegraph.svg";

	symbol_conf.use_callchain = true;
	symbol_conf.try_vmlinux_path = true;
	callchain_param.order = ORDER_CALLEE;
	callchain_param.key = CCKEY_FUNCTION;

	init_tool(&kf.tool);
	kf.session = perf_session__new(&data, &kf.tool);
	if (IS_ERR(kf.session))
		return PTR_ERR(kf.session);

	kf.session->itrace_synth_opts = &itrace;
	err = draw(&kf);
	perf_session__delete(kf.session);
	return err;
}
