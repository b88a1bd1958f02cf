/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_SYMTAB_H
#define __PERF_GUEST_LINUX_SYMTAB_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include "../strbuf.h"

#define GUEST_SYMBOL_LEN	512

struct guest_range {
	u64 start, end;
};

static inline bool guest_range__has(const struct guest_range *range, u64 addr)
{
	return addr >= range->start && addr < range->end;
}

struct guest_sym {
	u64 addr;
	u32 name;	/* an offset in guest_symtab::names */
	u16 len;
	char type;
};

/* The symbols of a kernel or a module, in order of address. Zero is empty. */
struct guest_symtab {
	struct guest_sym *syms;
	u32 nr, room;
	struct strbuf names;
};

bool guest_symtab__reserve(struct guest_symtab *symtab, u32 room);
bool guest_symtab__add(struct guest_symtab *symtab, u64 addr, char type, const char *name,
		       size_t len);
void guest_symtab__sort(struct guest_symtab *symtab);
void guest_symtab__exit(struct guest_symtab *symtab);

const struct guest_sym *guest_symtab__find(const struct guest_symtab *symtab, const char *name);
u64 guest_symtab__addr(const struct guest_symtab *symtab, const char *name);
struct guest_range guest_symtab__around(const struct guest_symtab *symtab, u64 addr);
struct guest_range guest_symtab__span(const struct guest_symtab *symtab, const char *first,
				      const char *last);
struct guest_range guest_symtab__between(const struct guest_symtab *symtab, const char *start,
					 const char *end);
int guest_symtab__print(const struct guest_symtab *symtab, u64 base, struct strbuf *text);

void guest_name__clean(char *name, size_t len);

#endif /* __PERF_GUEST_LINUX_SYMTAB_H */
