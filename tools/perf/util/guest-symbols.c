// SPDX-License-Identifier: GPL-2.0
/*
 * Give each VM the symbols of the files that were named for it, on this command
 * line or when recording. They replace any that came from elsewhere.
 */
#include "guest-symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <subcmd/parse-options.h>
#include <symbol/kallsyms.h>
#include <unistd.h>

#include "addr_location.h"
#include "debug.h"
#include "dso.h"
#include "env.h"
#include "guest-advice.h"
#include "guest-vm.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "printable.h"
#include "session.h"
#include "symbol.h"

/* Firmware, JITs and late modules leave a few samples outside even the right file. */
#define MISSES_TOLERATED_PERCENT	10
/* A live tool has no end at which to judge. */
#define LIVE_VERDICT_SAMPLES		256

LIST_HEAD(guest_symfiles);

/**
 * struct guest_symbols - What was loaded into one machine.
 * @given: Its files from this command line, by kind.
 * @kept: Those from the recording.
 * @mounted: The kallsyms below --guestmount, if that is all it has.
 * @source: The one that supplies the kernel's symbols, if any.
 * @map: The kernel map made from it. Another one means another boot.
 * @located: Whether anything other than @source told where the kernel was.
 * @undecided: Whether only the samples can tell which kallsyms is of their boot.
 * @uses_orc: Whether @source is of a kernel that keeps no frame pointers.
 * @gap_start: Where the data between a kallsyms' stretches of code begins.
 * @gap_end: Where it ends.
 * @samples: Guest kernel samples since the load.
 * @misses: Those that are not in any code.
 */
struct guest_symbols {
	struct guest_symfile *given[GUEST_SYMFILE_MAX];
	struct guest_symfile *kept[GUEST_SYMFILE_MAX];
	struct guest_symfile *mounted, *source;
	struct map *map;
	bool located, undecided, uses_orc;
	u64 gap_start, gap_end;
	u64 samples, misses;
};

/* Where a boot put one symbol. */
struct anchor {
	const char *name;
	u64 addr;
};

int guest_symbols__parse_option(const struct option *opt, const char *arg, int unset)
{
	struct guest_symfile *file, *next;
	bool optional;

	if (unset) {
		list_for_each_entry_safe(file, next, &guest_symfiles, node) {
			if (file->kind != (unsigned long)opt->value)
				continue;
			list_del(&file->node);
			guest_symfile__delete(file);
		}
		return 0;
	}

	file = guest_symfile__new(arg, (unsigned long)opt->value);
	if (!file)
		return -ENOMEM;

	if (guest_symfile__read(file)) {
		list_add(&file->node, &guest_symfiles);
		return 0;
	}

	optional = file->kind == GUEST_SYMFILE_MODULES;
	guest_symfile__delete(file);
	return optional ? 0 : -EINVAL;
}

void guest_symbols__purge(struct list_head *files)
{
	struct guest_symfile *file, *next;

	list_for_each_entry_safe(file, next, files, node) {
		list_del(&file->node);
		guest_symfile__delete(file);
	}
}

struct perf_env *machine__session_env(struct machine *machine)
{
	struct machines *machines = machine->machines;

	return machines && machines->session ? perf_session__env(machines->session) : NULL;
}

static bool is_for(struct guest_symfile *file, struct perf_env *env, pid_t pid)
{
	return !*file->vm || (pid > 0 && perf_env__vm_matches(env, pid, file->vm));
}

static bool any_for(struct list_head *files, struct perf_env *env, pid_t pid)
{
	struct guest_symfile *file;

	list_for_each_entry(file, files, node) {
		if (file->kind != GUEST_SYMFILE_MODULES && is_for(file, env, pid))
			return true;
	}
	return false;
}

/* Whether the user named a file of symbols for the VM of process @pid. */
bool guest_symbols__named_for(struct perf_env *env, pid_t pid)
{
	return any_for(&guest_symfiles, env, pid) ||
	       (env && any_for(&env->guest_symfiles, env, pid));
}

bool guest_symbols__named(struct machine *machine)
{
	return guest_symbols__named_for(machine__session_env(machine), machine->pid);
}

/* A file for this very VM beats --guestmount, which beats a file for all VMs. */
static void choose(struct machine *machine, struct list_head *files, struct guest_symfile **chosen)
{
	struct guest_symfile *file;

	list_for_each_entry(file, files, node) {
		struct guest_symfile *best = chosen[file->kind];

		if (!is_for(file, machine__session_env(machine), machine->pid))
			continue;

		file->wanted = true;
		if (*file->vm ? best && *best->vm : best || *machine->root_dir)
			continue;
		if (guest_symfile__read(file))
			chosen[file->kind] = file;
	}
}

static struct guest_symfile *best_source(struct guest_symfile **chosen)
{
	struct guest_symfile *elf = chosen[GUEST_SYMFILE_ELF];
	struct guest_symfile *text = chosen[GUEST_SYMFILE_KALLSYMS];

	if (elf && text && *text->vm && !*elf->vm)
		return text;
	return elf ?: text;
}

static struct guest_symfile *read_mounted(struct machine *machine, struct guest_symbols *gs)
{
	struct map *map = machine__kernel_map(machine);
	char path[PATH_MAX];

	machine__get_kallsyms_filename(machine, path, sizeof(path));
	if (!*machine->root_dir || machine->kallsyms_filename || access(path, F_OK) ||
	    (map && dso__loaded(map__dso(map))))
		return NULL;

	gs->mounted = guest_symfile__new(path, GUEST_SYMFILE_KALLSYMS);
	if (!gs->mounted || !guest_symfile__read(gs->mounted) ||
	    gs->mounted->kind != GUEST_SYMFILE_KALLSYMS)
		return NULL;

	gs->given[GUEST_SYMFILE_KALLSYMS] = gs->mounted;
	return gs->mounted;
}

static struct guest_symbols *guest_symbols__new(struct machine *machine)
{
	struct perf_env *env = machine__session_env(machine);
	struct guest_symbols *gs = zalloc(sizeof(*gs));

	if (!gs)
		return NULL;

	choose(machine, &guest_symfiles, gs->given);
	if (env)
		choose(machine, &env->guest_symfiles, gs->kept);
	gs->source = best_source(gs->given) ?: best_source(gs->kept) ?: read_mounted(machine, gs);
	return gs;
}

void guest_symbols__exit(struct machine *machine)
{
	struct guest_symbols *gs = machine->guest_symbols;

	if (!gs)
		return;

	map__put(gs->map);
	if (gs->mounted)
		guest_symfile__delete(gs->mounted);
	zfree(&machine->guest_symbols);
}

static struct anchor anchor_of(const struct guest_symfile *file)
{
	if (file->stext)
		return (struct anchor){ "_stext", file->stext };
	return (struct anchor){ "_text", file->text };
}

/* How far a kallsyms must move to fit @boot. */
static u64 slide(const struct guest_symfile *file, struct anchor boot)
{
	u64 addr = strcmp(boot.name, "_text") ? file->stext : file->text;

	if (file->load_addr)
		return file->load_addr - file->base;
	return addr && boot.addr ? boot.addr - addr : 0;
}

static __printf(3, 4) void tell(struct machine *machine, const struct guest_symfile *file,
				const char *fmt, ...)
{
	const char *vm = machine__is_default_guest(machine) ? "(any)" :
			 perf_env__vm_name(machine__session_env(machine), machine->pid);
	char text[PATH_MAX + 1024];
	int len = scnprintf(text, sizeof(text) - 512, "VM %s: %s ", vm, file->path);
	va_list args;

	va_start(args, fmt);
	vscnprintf(text + len, sizeof(text) - len, fmt, args);
	va_end(args);
	guest_advice__note("%s\n", make_printable(text));
}

static struct map *new_map(struct machine *machine, const char *name, u64 start, u64 end)
{
	struct dso *dso = dso__new(name);
	struct map *map = NULL;

	if (!dso)
		return NULL;

	dso__set_kernel(dso, DSO_SPACE__KERNEL_GUEST);
	dso__set_symtab_type(dso, DSO_BINARY_TYPE__GUEST_KALLSYMS);
	dso__set_binary_type(dso, DSO_BINARY_TYPE__GUEST_KALLSYMS);
	if (!dsos__add(&machine->dsos, dso))
		map = map__new2(start, dso);
	dso__put(dso);

	if (map) {
		map__set_end(map, end);
		map__set_mapping_type(map, MAPPING_TYPE__IDENTITY);
	}
	return map;
}

static bool overlaps(struct map *map, void *other)
{
	return map__start(map) < map__end(other) && map__start(other) < map__end(map);
}

static bool is_module(struct map *map)
{
	return dso__is_kmod(map__dso(map));
}

static bool is_overlapping_module(struct map *map, void *other)
{
	return is_module(map) && overlaps(map, other);
}

/* Takes @map over. */
static void insert_module(struct machine *machine, struct map *map)
{
	struct maps *kmaps = machine__kernel_maps(machine);

	if (!map)
		return;

	dso__set_is_kmod(map__dso(map));
	dso__set_loaded(map__dso(map));
	if (map__start(map) < map__end(map) && !overlaps(map, machine__kernel_map(machine))) {
		maps__remove_maps(kmaps, is_overlapping_module, map);
		maps__insert(kmaps, map);
	}
	map__put(map);
}

struct collection {
	struct rb_root_cached symbols;
	bool modules;
	u64 slide;
};

static int collect_symbol(const struct guest_symfile_entry *entry, void *data)
{
	struct collection *collection = data;
	char name[KSYM_NAME_LEN + 128];
	struct symbol *sym;

	if (!entry->name || !!entry->module != collection->modules ||
	    !kallsyms__is_function(entry->type) || is_ignored_kernel_symbol(entry->name))
		return 0;

	/* The form that symbols__fixup_end() knows. */
	scnprintf(name, sizeof(name), "%.*s%s%s", KSYM_NAME_LEN, entry->name,
		  entry->module ? "\t" : "", entry->module ?: "");
	sym = symbol__new(entry->addr + collection->slide, 0, kallsyms2elf_binding(entry->type),
			  STT_FUNC, name);
	if (!sym)
		return -ENOMEM;

	__symbols__insert(&collection->symbols, sym);
	return 0;
}

static struct rb_root_cached collect(const struct guest_symfile *file, bool modules, u64 by)
{
	struct collection collection = { RB_ROOT_CACHED, modules, by };

	if (guest_symfile__for_each(file, collect_symbol, &collection))
		pr_err("Not enough memory for a guest's symbols.\n");

	/* In this order, or the last alias would win for being the only one with a size. */
	symbols__fixup_duplicate(&collection.symbols);
	symbols__fixup_end(&collection.symbols, /*is_kallsyms=*/modules);
	return collection.symbols;
}

/* A map for @machine, with the symbols of @file, if any, moved up by @base. */
struct map *guest_symbols__new_map(struct machine *machine, const char *name,
				   const struct guest_symfile *file, u64 base, u64 start, u64 end)
{
	struct map *map = new_map(machine, name, start, end);

	if (!map)
		return NULL;

	if (file)
		*dso__symbols(map__dso(map)) = collect(file, /*modules=*/false, base);
	dso__set_loaded(map__dso(map));
	return map;
}

/* Each run of a module's functions gets a map, as BPF programs lie scattered. */
static void load_module_symbols(struct machine *machine, const struct guest_symfile *file)
{
	struct rb_root_cached symbols = collect(file, /*modules=*/true, 0);
	struct map *map = NULL;
	struct rb_node *node;

	while ((node = rb_first_cached(&symbols))) {
		struct symbol *sym = rb_entry(node, struct symbol, rb_node);
		char *module = strchr(sym->name, '\t');

		*module++ = '\0';
		if (!map || strcmp(dso__short_name(map__dso(map)), module)) {
			insert_module(machine, map);
			map = new_map(machine, module, sym->start, sym->end);
			if (!map)
				break;
		}
		rb_erase_cached(node, &symbols);
		__symbols__insert(dso__symbols(map__dso(map)), sym);
		map__set_end(map, sym->end);
	}
	insert_module(machine, map);
	symbols__delete(&symbols);
}

/* A module that nothing else lists can at least be told from the others. */
static int add_bare_module(const struct guest_symfile_entry *entry, void *machine)
{
	struct map *known = maps__find_by_name(machine__kernel_maps(machine), entry->module ?: "");
	struct map *next = maps__find(machine__kernel_maps(machine), entry->addr);

	if (!entry->name && !known && !next) {
		struct map *map = new_map(machine, entry->module, entry->addr,
					  entry->addr + entry->size);

		if (!map)
			return -ENOMEM;

		/* The size includes data that lies elsewhere, so this must displace nothing. */
		dso__set_is_kmod(map__dso(map));
		dso__set_loaded(map__dso(map));
		maps__insert(machine__kernel_maps(machine), map);
		maps__fixup_end(machine__kernel_maps(machine));
		map__put(map);
	}
	map__put(known);
	map__put(next);
	return 0;
}

static void load_modules(struct machine *machine, struct guest_symbols *gs, struct anchor boot)
{
	struct guest_symfile *given = gs->given[GUEST_SYMFILE_KALLSYMS];
	struct guest_symfile *kept = gs->kept[GUEST_SYMFILE_KALLSYMS];
	struct guest_symfile *file = given ?: kept;

	/* Modules do not move along with the kernel. */
	if (kept && !slide(kept, boot) && (!file->has_modules || slide(file, boot)))
		file = kept;

	if (!file || !file->has_modules)
		return;

	if (slide(file, boot))
		tell(machine, file,
		     "is from another boot: the kernel's symbols were moved to fit, %s",
		     "and its modules are left out.");
	else
		load_module_symbols(machine, file);
}

static int set_range(struct map *map, void *data __maybe_unused)
{
	map__fixup_start(map);
	map__fixup_end(map);
	return 0;
}

/* 'perf buildid-cache --kcore' saves the kernel's code next to its kallsyms. */
static bool has_kcore(const struct guest_symfile *file)
{
	char path[PATH_MAX];

	if (!str_ends_with(file->path, "/kallsyms"))
		return false;

	scnprintf(path, sizeof(path), "%.*skcore",
		  (int)(strlen(file->path) - strlen("kallsyms")), file->path);
	return !access(path, R_OK);
}

static void load_kallsyms(struct machine *machine, struct guest_symbols *gs, struct anchor boot)
{
	const struct guest_symfile *file = gs->source;
	struct dso *dso = map__dso(gs->map);
	u64 by = slide(file, boot);
	struct symbol *gap;

	*dso__symbols(dso) = collect(file, /*modules=*/false, by);

	/* What follows the code is data, of which nothing is listed. */
	gap = file->etext ? dso__find_symbol_nocache(dso, file->etext + by) : NULL;
	if (gap) {
		gs->gap_start = gap->start;
		gs->gap_end = gap->end;
		dso__delete_symbol(dso, gap);
	}

	maps__mutate_mapping(machine__kernel_maps(machine), gs->map, set_range, NULL);
}

static int inherit_reloc(struct map *map, void *kernel)
{
	if (!is_module(map))
		map__set_reloc(map, map__reloc(kernel));
	return 0;
}

static void load_elf(struct machine *machine, struct guest_symbols *gs)
{
	struct ref_reloc_sym *ref = map__kmap(gs->map)->ref_reloc_sym;
	const struct guest_symfile *file = gs->source;

	/* Only the difference counts, but either being zero means "unknown". */
	if (ref && file->load_addr) {
		ref->unrelocated_addr = file->base + 1;
		ref->addr = file->load_addr + 1;
		map__set_reloc(gs->map, file->load_addr - file->base);
	}

	if (dso__load_vmlinux(map__dso(gs->map), gs->map, strdup(file->path), true) <= 0)
		tell(machine, file, "has no symbols that can be used.");

	/* For annotation of code outside .text. */
	maps__for_each_map(machine__kernel_maps(machine), inherit_reloc, gs->map);
}

/* Before it is replaced, the kernel map may know where the kernel was. */
static struct anchor find_boot(struct machine *machine, struct guest_symbols *gs)
{
	struct guest_symfile *given = gs->given[GUEST_SYMFILE_KALLSYMS];
	struct guest_symfile *kept = gs->kept[GUEST_SYMFILE_KALLSYMS];
	struct map *map = machine__kernel_map(machine);
	struct ref_reloc_sym *ref = map ? map__kmap(map)->ref_reloc_sym : NULL;
	struct guest_symfile *file = kept ?: given;
	struct anchor boot = { "_text", 0 };

	gs->located = ref || gs->source->load_addr;
	gs->undecided = false;
	if (ref)
		return (struct anchor){ strcmp(ref->name, "_text") ? "_stext" : "_text",
					ref->addr };

	if (file) {
		boot = anchor_of(file);
		if (boot.addr)
			boot.addr += slide(file, boot);
	}
	gs->undecided = !gs->located && kept && given && slide(given, boot);
	return boot;
}

static bool is_not_module(struct map *map, void *data __maybe_unused)
{
	return !is_module(map);
}

static bool is_any(struct map *map __maybe_unused, void *data __maybe_unused)
{
	return true;
}

void guest_symbols__unmap_all(struct machine *machine)
{
	machine__destroy_kernel_maps(machine);
	maps__remove_maps(machine__kernel_maps(machine), is_any, NULL);
	machine->kernel_start = 0;
}

static bool has_orc_unwinder(struct dso *dso)
{
	struct symbol *sym;
	struct rb_node *node;

	dso__for_each_symbol(dso, sym, node) {
		/* The first is only there with modules, and the second may be inlined. */
		if (!strcmp(sym->name, "unwind_module_init") || strstr(sym->name, "orc_find"))
			return true;
	}
	return false;
}

/* As far as the user's files tell, after guest_symbols__load(). */
bool guest_symbols__use_orc(struct machine *machine)
{
	return machine->guest_symbols && machine->guest_symbols->uses_orc;
}

static void load_kernel(struct machine *machine, struct guest_symbols *gs)
{
	const struct guest_symfile *file = gs->source;
	struct anchor boot = find_boot(machine, gs);
	struct maps *kmaps = machine__kernel_maps(machine);
	struct map *map;

	/* Entries of DSOs with one name are merged, which suits one file for all VMs. */
	map = new_map(machine, *file->vm ? machine->mmap_name : DSO__NAME_GUEST_KALLSYMS, 0, 1);
	if (!map)
		return;

	machine__destroy_kernel_maps(machine);
	maps__remove_maps(kmaps, is_not_module, NULL);
	map__put(gs->map);
	gs->map = map;
	gs->samples = 0;
	gs->misses = 0;
	machine->vmlinux_map = map__get(map);
	machine->kernel_start = 0;
	if (maps__insert(kmaps, map))
		return;

	if (boot.addr || file->load_addr)
		map__set_kallsyms_ref_reloc_sym(map, boot.name, boot.addr);

	if (file->kind == GUEST_SYMFILE_ELF) {
		load_elf(machine, gs);
	} else if (file == gs->given[GUEST_SYMFILE_KALLSYMS] && has_kcore(file) &&
		   !slide(file, boot)) {
		dso__load_kallsyms(map__dso(map), file->path, map);
		if (!dso__is_kcore(map__dso(map)))
			maps__mutate_mapping(kmaps, map, set_range, NULL);
	} else {
		load_kallsyms(machine, gs, boot);
	}
	dso__set_loaded(map__dso(map));
	maps__fixup_end(kmaps);
	gs->uses_orc = has_orc_unwinder(map__dso(map));

	if (!dso__is_kcore(map__dso(map)))
		load_modules(machine, gs, boot);
}

static bool covers(const struct guest_symfile *file, u64 addr)
{
	return addr >= file->start && addr <= file->end;
}

/* Of two kallsyms that disagree, the recording's is trusted until @addr disproves it. */
static void decide(struct machine *machine, struct guest_symbols *gs, u64 addr)
{
	bool kept = covers(gs->kept[GUEST_SYMFILE_KALLSYMS], addr);

	if (kept == covers(gs->given[GUEST_SYMFILE_KALLSYMS], addr))
		return;

	gs->undecided = false;
	if (kept)
		return;

	gs->kept[GUEST_SYMFILE_KALLSYMS] = NULL;
	gs->kept[GUEST_SYMFILE_MODULES] = NULL;
	guest_symbols__unmap_all(machine);
}

/* Bring the kernel maps of a guest's @machine up to date, to look up @addr. */
void guest_symbols__load(struct machine *machine, u64 addr)
{
	struct guest_symbols *gs = machine->guest_symbols;
	struct guest_symfile *modules;
	bool loaded = gs;

	if (machine__is_host(machine))
		return;

	if (!gs) {
		gs = guest_symbols__new(machine);
		if (!gs)
			return;
		machine->guest_symbols = gs;
		if (gs->source)
			find_boot(machine, gs);
	}

	if (gs->undecided)
		decide(machine, gs, addr);

	if (gs->source && (!gs->map || !RC_CHK_EQUAL(gs->map, machine__kernel_map(machine))))
		load_kernel(machine, gs);
	else if (loaded)
		return;

	modules = gs->given[GUEST_SYMFILE_MODULES] ?: gs->kept[GUEST_SYMFILE_MODULES];
	if (modules)
		guest_symfile__for_each(modules, add_bare_module, machine);
}

static void judge(struct machine *machine, void *data __maybe_unused)
{
	struct guest_symbols *gs = machine->guest_symbols;
	const char *why;
	const char *moved =
		"If KASLR or a loader moved it, add that boot's --guestkallsyms, or FILE@ADDRESS.";

	if (!gs || gs->misses * 100 <= gs->samples * MISSES_TOLERATED_PERCENT)
		return;

	if (gs->located)
		why = "It lacks their modules, or is of another kernel or load address.";
	else if (gs->source->kind == GUEST_SYMFILE_ELF && !gs->given[GUEST_SYMFILE_KALLSYMS] &&
		 !gs->kept[GUEST_SYMFILE_KALLSYMS])
		why = moved;
	else
		why = "It is from another boot, or lacks modules: use /proc/kallsyms of this boot.";

	tell(machine, gs->source,
	     "misses %" PRIu64 "%% of the kernel's samples, and may misname the rest. %s",
	     gs->misses * 100 / gs->samples, why);
}

/* Note whether the files explained a sample in the guest's kernel. */
void guest_symbols__account(struct machine *machine, const struct addr_location *al)
{
	struct guest_symbols *gs = machine->guest_symbols;

	if (!gs || !gs->source)
		return;

	/* A missing symbol proves nothing, as annotate deletes those that it does not want. */
	if (!al->map || (al->addr >= gs->gap_start && al->addr < gs->gap_end) ||
	    (al->sym && symbol__type(al->sym) == STT_OBJECT))
		gs->misses++;

	if (++gs->samples == LIVE_VERDICT_SAMPLES && guest_vms__watching())
		judge(machine, NULL);
}

static void note_loaded(struct machine *machine, void *any)
{
	*(bool *)any |= !!machine->guest_symbols;
}

/* After the last sample, say which files did not fit. */
void guest_symbols__warn(struct machines *machines)
{
	struct guest_symfile *file;
	bool any = false;

	machines__process_guests(machines, judge, NULL);
	machines__process_guests(machines, note_loaded, &any);

	list_for_each_entry(file, &guest_symfiles, node) {
		if (any && !file->wanted)
			ui__warning("%s was not used: no VM '%s' has kernel samples here.\n",
				    file->path, file->vm);
	}
}
