// SPDX-License-Identifier: GPL-2.0
/* Symbols that were read from a guest. */
#include "symtab.h"

#include <inttypes.h>
#include <linux/kernel.h>
#include <stdlib.h>
#include <string.h>

#include "../partition-point.h"

/* Debian's kernels have about 6 MiB. */
#define NAMES_MAX	(32 << 20)

/* Leave one word of ASCII, which no line, column, path or tag can hide in. */
void guest_name__clean(char *name, size_t len)
{
	for (char *p = name; p < name + len; p++) {
		if (*p <= ' ' || *p > '~' || strchr("/<>&;'\"[]", *p))
			*p = '?';
	}
}

bool guest_symtab__reserve(struct guest_symtab *symtab, u32 room)
{
	symtab->syms = calloc(room, sizeof(*symtab->syms));
	symtab->room = symtab->syms ? room : 0;
	return symtab->syms && !strbuf_init(&symtab->names, 1);
}

bool guest_symtab__add(struct guest_symtab *symtab, u64 addr, char type, const char *name,
		       size_t len)
{
	size_t at = symtab->names.len;

	if (symtab->nr == symtab->room || len >= GUEST_SYMBOL_LEN || at > NAMES_MAX ||
	    strbuf_add(&symtab->names, name, len))
		return false;

	guest_name__clean(symtab->names.buf + at, len);
	guest_name__clean(&type, 1);
	symtab->syms[symtab->nr++] = (struct guest_sym){ addr, at, len, type };
	return true;
}

static int compare_syms(const void *left, const void *right)
{
	const struct guest_sym *a = left, *b = right;

	if (a->addr != b->addr)
		return a->addr < b->addr ? -1 : 1;
	return (int)a->name - (int)b->name;
}

void guest_symtab__sort(struct guest_symtab *symtab)
{
	qsort(symtab->syms, symtab->nr, sizeof(*symtab->syms), compare_syms);
}

void guest_symtab__exit(struct guest_symtab *symtab)
{
	free(symtab->syms);
	strbuf_release(&symtab->names);
	memset(symtab, 0, sizeof(*symtab));
}

const struct guest_sym *guest_symtab__find(const struct guest_symtab *symtab, const char *name)
{
	size_t len = strlen(name);

	for (u32 i = 0; i < symtab->nr; i++) {
		const struct guest_sym *sym = &symtab->syms[i];

		if (sym->len == len && !memcmp(symtab->names.buf + sym->name, name, len))
			return sym;
	}
	return NULL;
}

/* Zero if there is no such symbol. */
u64 guest_symtab__addr(const struct guest_symtab *symtab, const char *name)
{
	const struct guest_sym *sym = guest_symtab__find(symtab, name);

	return sym ? sym->addr : 0;
}

/* From the last symbol at or before @addr to the first after it. */
struct guest_range guest_symtab__around(const struct guest_symtab *symtab, u64 addr)
{
	u32 low = partition_point(i, symtab->nr, symtab->syms[i].addr <= addr);

	return (struct guest_range){
		.start	= low ? symtab->syms[low - 1].addr : 0,
		.end	= low < symtab->nr ? symtab->syms[low].addr : UINT64_MAX,
	};
}

/* From one label to another. Empty if either is missing. */
struct guest_range guest_symtab__between(const struct guest_symtab *symtab, const char *start,
					 const char *end)
{
	u64 addr = guest_symtab__addr(symtab, start);

	return (struct guest_range){ addr, addr ? guest_symtab__addr(symtab, end) : 0 };
}

/* The functions from @first to @last, both included. */
struct guest_range guest_symtab__span(const struct guest_symtab *symtab, const char *first,
				      const char *last)
{
	struct guest_range range = guest_symtab__between(symtab, first, last);

	if (range.end)
		range.end = guest_symtab__around(symtab, range.end).end;
	return range;
}

/*
 * As in /proc/kallsyms, but relative to @base, so that all boots give the same
 * text. What lies outside the kernel's half is a per-CPU offset, and stays.
 */
int guest_symtab__print(const struct guest_symtab *symtab, u64 base, struct strbuf *text)
{
	int err = strbuf_grow(text, symtab->names.len + symtab->nr * 20UL);

	for (u32 i = 0; i < symtab->nr && !err; i++) {
		const struct guest_sym *sym = &symtab->syms[i];

		err = strbuf_addf(text, "%08" PRIx64 " %c %.*s\n",
				  (s64)sym->addr < 0 ? sym->addr - base : sym->addr, sym->type,
				  sym->len, symtab->names.buf + sym->name);
	}
	return err;
}
