/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_SYMFILE_H
#define __PERF_GUEST_SYMFILE_H

#include <linux/list.h>
#include <linux/types.h>
#include <stdbool.h>

/* Stored in HEADER_GUEST_SYMBOLS. */
enum guest_symfile_kind {
	GUEST_SYMFILE_KALLSYMS,		/* also System.map, and what nm prints */
	GUEST_SYMFILE_ELF,
	GUEST_SYMFILE_MODULES,

	GUEST_SYMFILE_MAX,
};

/**
 * struct guest_symfile - A file that the user named for the symbols of guests.
 * @node: In the command line's list, or in a recording's.
 * @vm: The names and pids of the VMs that it is for. Empty for all.
 * @path: Where it was read from.
 * @kind: An enum guest_symfile_kind, going by the contents.
 * @load_addr: Where the guest loaded @base, or zero.
 * @data: What matters of the text, or an ELF file's build ID.
 * @base: The address of the image's first byte in the file.
 * @start: The lowest address of a function outside modules.
 * @end: The highest.
 * @text: The address of _text, or zero.
 * @stext: The address of _stext, or zero.
 * @etext: The address of _etext, or zero.
 * @has_modules: Whether it lists any.
 * @tried: Whether guest_symfile__read() has run.
 * @usable: Whether that succeeded.
 * @wanted: Whether any VM matched @vm.
 */
struct guest_symfile {
	struct list_head node;
	char *vm;
	char *path;
	u32 kind;
	u64 load_addr;
	char *data;

	u64 base, start, end;
	u64 text, stext, etext;
	bool has_modules;
	bool tried, usable, wanted;
};

/* A function, or without @name a whole module. @module is "[name]" or NULL. */
struct guest_symfile_entry {
	u64 addr, size;
	char type;
	char *name, *module;
};

typedef int (*guest_symfile_fn)(const struct guest_symfile_entry *entry, void *data);

struct guest_symfile *guest_symfile__new(const char *arg, enum guest_symfile_kind kind);
void guest_symfile__delete(struct guest_symfile *file);
bool guest_symfile__read(struct guest_symfile *file);
int guest_symfile__for_each(const struct guest_symfile *file, guest_symfile_fn fn, void *data);

#endif /* __PERF_GUEST_SYMFILE_H */
