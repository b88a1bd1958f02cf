// SPDX-License-Identifier: GPL-2.0
/*
 * Read a guest's symbol file. It has come out of the guest by way of consoles,
 * clipboards and editors, and the guest chose what is in it.
 */
#include "guest-symfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <symbol/kallsyms.h>
#include <unistd.h>

#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "printable.h"
#include "strbuf.h"
#include "symbol.h"
#include "symsrc.h"

/* A distribution kernel's kallsyms is about 10 MiB. */
#define TEXT_MAX_MIB	256
#define UTF8_BOM	"\xef\xbb\xbf"
#define UTF8_NBSP	"\xc2\xa0"

static __printf(2, 3) void complain(const struct guest_symfile *file, const char *fmt, ...)
{
	char text[PATH_MAX + 256];
	int len = scnprintf(text, PATH_MAX, "Guest symbol file %s ", file->path);
	va_list args;

	va_start(args, fmt);
	vscnprintf(text + len, sizeof(text) - len, fmt, args);
	va_end(args);
	(file->usable ? ui__warning : ui__error)("%s\n", make_printable(text));
}

/* "ADDRESS TYPE NAME [MODULE]", with any blanks in between. */
static bool parse_symbol(char *line, struct guest_symfile_entry *entry)
{
	char *p, *module;

	entry->addr = strtoull(line, &p, 16);
	if (p - line < 8 || !isspace(*p))
		return false;

	p = skip_spaces(p);
	if (!*p || !isspace(p[1]))
		return false;

	entry->type = *p;
	entry->name = skip_spaces(p + 1);

	module = strrchr(entry->name, '[');
	if (module > entry->name && isspace(module[-1]) && str_ends_with(module, "]")) {
		module[-1] = '\0';
		entry->module = make_printable(module);
	}
	make_printable(strim(entry->name));
	return true;
}

/* "NAME SIZE USERS DEPENDENTS STATE ADDRESS", rewritten in place to begin "[NAME]". */
static bool parse_module(char *line, struct guest_symfile_entry *entry)
{
	int len;

	if (sscanf(line, "%*s%n %" SCNu64 " %*s %*s %*[A-Za-z] 0x%" SCNx64,
		   &len, &entry->size, &entry->addr) != 2)
		return false;

	memmove(line + 1, line, len);
	line[0] = '[';
	strcpy(line + len + 1, "]");
	entry->module = make_printable(line);
	return true;
}

/*
 * Lines that are neither are a shell's prompts, unless they come between
 * entries: @damaged gets the number of the first such line.
 */
static int parse_text(char *text, guest_symfile_fn fn, void *data, unsigned int *damaged)
{
	unsigned int nr = 1, stray = 0;
	bool begun = false;

	if (strstarts(text, UTF8_BOM))
		text += strlen(UTF8_BOM);

	/* A browser's console pads with these. */
	for (char *p = text; (p = strstr(p, UTF8_NBSP)); )
		memset(p, ' ', strlen(UTF8_NBSP));

	while (text) {
		struct guest_symfile_entry entry = {};
		bool newline = text[strcspn(text, "\r\n")] == '\n';
		char *line = strim(strsep(&text, "\r\n"));

		if (parse_symbol(line, &entry) || parse_module(line, &entry)) {
			int err = fn(&entry, data);

			if (err)
				return err;
			begun = true;
			*damaged = stray;
		} else if (begun && !stray && *line && !(isalpha(*line) && line[1] == ' ')) {
			/* nm prints an undefined symbol as "U name". */
			stray = nr;
		}
		nr += newline;
	}
	return 0;
}

/* Visit the entries of a text file that has been read. */
int guest_symfile__for_each(const struct guest_symfile *file, guest_symfile_fn fn, void *data)
{
	char *text = strdup(file->data);
	unsigned int damaged;
	int err = text ? parse_text(text, fn, data, &damaged) : -ENOMEM;

	free(text);
	return err;
}

struct survey {
	struct guest_symfile *file;
	struct strbuf kept;
	size_t functions, modules, zeros;
};

static void survey_function(struct guest_symfile *file, const char *name, u64 addr)
{
	file->start = min(file->start, addr);
	file->end = max(file->end, addr);

	if (!strcmp(name, "_text"))
		file->text = addr;
	else if (!strcmp(name, "_stext"))
		file->stext = addr;
	else if (!strcmp(name, "_etext"))
		file->etext = addr;
}

static int survey_entry(const struct guest_symfile_entry *entry, void *data)
{
	struct survey *survey = data;

	if (entry->name && !kallsyms__is_function(entry->type))
		return 0;

	survey->zeros += !entry->addr;
	survey->file->has_modules |= !!entry->module;

	if (!entry->name) {
		survey->modules++;
		return strbuf_addf(&survey->kept, "%.*s %" PRIu64 " - - Live 0x%" PRIx64 "\n",
				   (int)strlen(entry->module) - 2, entry->module + 1,
				   entry->size, entry->addr);
	}

	survey->functions++;
	if (!entry->module)
		survey_function(survey->file, entry->name, entry->addr);

	return strbuf_addf(&survey->kept, "%08" PRIx64 " %c %s%s%s\n", entry->addr, entry->type,
			   entry->name, entry->module ? "\t" : "", entry->module ?: "");
}

/* Reduce @file->data to its entries, in their usual form. */
static bool survey_text(struct guest_symfile *file)
{
	bool stub = strstr(file->data, "The real System.map is in");
	struct survey survey = { .file = file, .kept = STRBUF_INIT };
	unsigned int damaged = 0;
	size_t entries;
	int err;

	file->start = UINT64_MAX;
	err = strbuf_init(&survey.kept, 1) ?: strbuf_setlen(&survey.kept, 0) ?:
	      parse_text(file->data, survey_entry, &survey, &damaged);
	free(file->data);
	file->data = strbuf_detach(&survey.kept, NULL);
	if (err) {
		complain(file, "does not fit in memory.");
		return false;
	}

	entries = survey.functions + survey.modules;
	if (entries)
		file->kind = survey.functions ? GUEST_SYMFILE_KALLSYMS : GUEST_SYMFILE_MODULES;
	file->base = file->text ?: file->start;

	if (entries && survey.zeros == entries) {
		complain(file, "has only zeros for addresses. %s",
			 "Copy it as root, with the guest's kernel.kptr_restrict below 2.");
		return false;
	}
	if (!entries && stub) {
		complain(file,
			 "is Debian's placeholder. The -dbg package has the real System.map.");
		return false;
	}
	/* The list of modules is empty when none is loaded. */
	if (!entries && file->kind != GUEST_SYMFILE_MODULES) {
		complain(file, "lists no functions. Expected lines like '%s'.",
			 "ffffffff81000000 T _stext");
		return false;
	}

	file->usable = true;
	if (damaged)
		complain(file, "is damaged at line %u, so functions may be misnamed.", damaged);
	return true;
}

static int first_segment(u64 start, u64 len __maybe_unused, u64 pgoff __maybe_unused, void *base)
{
	*(u64 *)base = start;
	return 1;
}

static bool survey_elf(struct guest_symfile *file)
{
	char *real = realpath(file->path, NULL);
	struct dso *dso = dso__new(file->path);
	struct build_id bid = { .size = 0 };
	char sbid[SBUILD_ID_SIZE] = "";
	struct symsrc ss;
	bool ok = false;

	if (real) {
		free(file->path);
		file->path = real;
	}

	symbol__elf_init();
	if (!dso || symsrc__init(&ss, dso, file->path, DSO_BINARY_TYPE__GUEST_VMLINUX)) {
		complain(file, "cannot be read as ELF: it is missing, damaged or a pipe.");
		goto out;
	}

	if (filename__read_build_id(file->path, &bid) > 0)
		build_id__snprintf(&bid, sbid, sizeof(sbid));

	if (file->data && strcmp(file->data, sbid))
		complain(file, "has been rebuilt since the recording. Name the old one.");
	else if (file__read_maps(ss.fd, /*exe=*/false, first_segment, &file->base, NULL) != 1)
		complain(file, "is cut short, or not a linked kernel or program.");
	else if (!symsrc__has_symtab(&ss))
		complain(file, "has no symbol table: it is stripped or cut short.");
	else
		ok = true;
	symsrc__destroy(&ss);

	free(file->data);
	file->data = strdup(sbid);
out:
	dso__put(dso);
	return ok && file->data;
}

/* Read it only once, as it may be a pipe. Of an ELF file only the kind is noted. */
static bool read_text(struct guest_symfile *file)
{
	int fd = open(file->path, O_RDONLY | O_CLOEXEC);
	struct strbuf text = STRBUF_INIT;
	char chunk[BUFSIZ];
	bool ok = false;

	for (;;) {
		ssize_t len = fd < 0 ? -1 : read(fd, chunk, sizeof(chunk));

		if (len < 0 || strbuf_add(&text, chunk, len)) {
			complain(file, "cannot be read: %s.",
				 str_error_r(errno, chunk, sizeof(chunk)));
		} else if (strstarts(text.buf, "\177ELF")) {
			file->kind = GUEST_SYMFILE_ELF;
			ok = true;
		} else if (strstarts(text.buf, "\xff\xfe") || strstarts(text.buf, "\xfe\xff")) {
			complain(file, "is UTF-16. Convert it with 'iconv -f UTF-16 -t UTF-8'.");
		} else if (memchr(chunk, '\0', len)) {
			complain(file, "is neither UTF-8 text nor ELF. %s",
				 "Unpack it if it is compressed; a vmlinuz will not do.");
		} else if (text.len > TEXT_MAX_MIB << 20) {
			complain(file, "is larger than %d MiB.", TEXT_MAX_MIB);
		} else if (len) {
			continue;
		} else {
			if (file->kind == GUEST_SYMFILE_ELF)
				file->kind = GUEST_SYMFILE_KALLSYMS;
			file->data = strbuf_detach(&text, NULL);
			ok = true;
		}
		break;
	}

	strbuf_release(&text);
	if (fd >= 0)
		close(fd);
	return ok;
}

/* Whether @file can be used. The first call tells the user why not. */
bool guest_symfile__read(struct guest_symfile *file)
{
	if (!file->tried && (file->data || read_text(file)))
		file->usable = file->kind == GUEST_SYMFILE_ELF ? survey_elf(file) :
								 survey_text(file);

	file->tried = true;
	return file->usable;
}

/* No shell expands a tilde that follows "--option=". */
static char *absolute_path(const char *name)
{
	const char *home = getenv("HOME");
	char *path, cwd[PATH_MAX];
	int len;

	if (home && strstarts(name, "~/"))
		len = asprintf(&path, "%s%s", home, name + 1);
	else if (*name != '/' && getcwd(cwd, sizeof(cwd)))
		len = asprintf(&path, "%s/%s", cwd, name);
	else
		return strdup(name);

	return len < 0 ? NULL : path;
}

/* @arg is [VM=]FILE[@ADDRESS], except that an existing file's name is left whole. */
struct guest_symfile *guest_symfile__new(const char *arg, enum guest_symfile_kind kind)
{
	struct guest_symfile *file = zalloc(sizeof(*file));
	const char *equals = strchr(arg, '=');
	char *at, *end;

	if (!file)
		return NULL;

	if (*arg == '/' || strstarts(arg, "./") || strstarts(arg, "~/") || !access(arg, F_OK))
		equals = NULL;

	file->kind = kind;
	file->vm = strndup(arg, equals ? equals - arg : 0);
	file->path = absolute_path(equals ? equals + 1 : arg);
	if (!file->vm || !file->path) {
		guest_symfile__delete(file);
		return NULL;
	}

	at = strrchr(file->path, '@');
	if (at && isxdigit(at[1]) && access(file->path, F_OK)) {
		u64 addr = strtoull(at + 1, &end, 16);

		if (!*end) {
			file->load_addr = addr;
			*at = '\0';
		}
	}
	return file;
}

void guest_symfile__delete(struct guest_symfile *file)
{
	free(file->vm);
	free(file->path);
	free(file->data);
	free(file);
}
