/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_KALLSYMS_H
#define __PERF_GUEST_LINUX_KALLSYMS_H

#include <linux/types.h>
#include <stddef.h>

struct guest_symtab;

u64 guest_kallsyms__parse(struct guest_symtab *symtab, const u8 *data, size_t size, u64 addr);

#endif /* __PERF_GUEST_LINUX_KALLSYMS_H */
