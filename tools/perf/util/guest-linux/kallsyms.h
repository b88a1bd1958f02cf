/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_KALLSYMS_H
#define __PERF_GUEST_LINUX_KALLSYMS_H

#include <linux/types.h>
#include <stddef.h>

struct guest_symtab;

/* A kernel has a few things that only look like a table. A hostile one has millions. */
#define GUEST_KALLSYMS_TRIES	64

u64 guest_kallsyms__parse(struct guest_symtab *symtab, const u8 *data, size_t size, u64 addr,
			  unsigned int *tries);

#endif /* __PERF_GUEST_LINUX_KALLSYMS_H */
