/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_LAYOUT_H
#define __PERF_GUEST_LINUX_LAYOUT_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

/* No structure that is read here is larger. */
#define GUEST_STRUCT_MAX	0x10000

/* Where a guest's kernel keeps things in its structures. A group counts if its @known is set. */
struct guest_layout {
	struct {
		bool known;
		u32 pid, tgid, comm;
	} task;
	struct {
		bool known;
		u32 offset;
	} task_stack;
	struct {
		bool known;
		u32 current_task;
	} pcpu_hot;
	struct {
		bool known;
		u32 curr;
	} rq;
	struct {
		bool known;
		u32 size;
	} pt_regs;
	struct {
		bool known;
		u32 offset;
	} stackframe;
	struct {
		bool known;
		u32 state, list, name, text, text_size;
		u32 symtab, num_symtab, strtab, typetab;
	} module;
	struct {
		bool known;
		u32 text, text_size, kallsyms, core_kallsyms;
	} module_init;
	struct {
		bool known;
		u32 nr, ips, entries;
	} module_orc;
};

bool guest_layout__parse(struct guest_layout *layout, const void *btf, size_t size);

#endif /* __PERF_GUEST_LINUX_LAYOUT_H */
