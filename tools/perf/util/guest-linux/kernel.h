/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_KERNEL_H
#define __PERF_GUEST_LINUX_KERNEL_H

#include <linux/list.h>

#include "layout.h"
#include "orc.h"
#include "paging.h"
#include "symtab.h"

#define GUEST_NAME_LEN		56
#define GUEST_MODULES_MAX	1024
/* What one attempt to find a kernel, or one round of samples, may read. */
#define GUEST_READ_BUDGET	(32 << 20)
/* The owner looks at each sample within this many milliseconds. */
#define GUEST_SAMPLE_AGE_MS	200

/**
 * struct guest_text - The code of a kernel or of one module.
 * @name: The kernel's release, or the module's name.
 * @range: Where the code is.
 * @symtab: Its symbols.
 * @orc: Its unwind tables, on x86.
 * @published: For the owner, to note that it has passed the symbols on.
 * @serial: For the owner, to note under which number it last did.
 */
struct guest_text {
	char name[GUEST_NAME_LEN];
	struct guest_range range;
	struct guest_symtab symtab;
	struct guest_orc orc;
	bool published;
	u32 serial;
};

/* A word of read-only data by which to know one boot of a kernel from another. */
struct guest_mark {
	u64 addr, value;
};

/* Code that the unwinder has to know by name. What a kernel lacks is empty. */
struct guest_landmarks {
	/* Where exceptions enter and leave. */
	struct guest_range entry;
	/* Parts of that, on arm64 and riscv. */
	struct guest_range user_entry, user_exit, kernel_exit;
	/* Where the current task and the stack in use disagree. */
	struct guest_range switch_to, switch_to_asm;
	/* Where a new task begins. */
	struct guest_range fork;
	/* x86: before SYSCALL has saved anything. */
	struct guest_range syscall;
	/* x86: the mitigations' thunks, two kinds among them, and others that lie apart. */
	struct guest_range thunks, retpolines, its_thunks, safe_ret, static_calls;
};

/**
 * struct guest_kernel - One boot of a Linux guest.
 * @space: Its address space, if possible by a root that no process owns.
 * @own_root: Whether that was possible.
 * @root_reg: What selects that root, for PERF_EVENT_IOC_SET_GUEST_READS, or zero.
 * @core: The kernel proper.
 * @init_text: Its code that is freed after booting.
 * @marks: One for each list of reads.
 * @mark_gpa: Where the first is in RAM.
 * @banner_addr: Where it has @banner, or zero.
 * @banner: Tells a rebuild whose symbols have the same names.
 * @layout: From its BTF.
 * @landmarks: From its symbols.
 * @uses_orc: Whether it was built for ORC, and so has no frame pointers.
 * @orc_format: GUEST_ORC_UNKNOWN if the tables cannot be used.
 * @module_list: The address of the head of its list of modules, or zero.
 * @modules: Those that have been seen.
 * @module_bytes: How much has been read of them.
 * @now: The time of this round of samples, in milliseconds.
 * @next_scan: The list of modules is left alone until then.
 * @listed: Except for an address in the code that its last whole walk saw.
 * @nr_listed: How many ranges that is.
 */
struct guest_kernel {
	struct guest_space space;
	bool own_root;
	u64 root_reg;
	struct guest_text core;
	struct guest_range init_text;
	struct guest_mark marks[2];
	u64 mark_gpa;
	u64 banner_addr;
	char banner[384];
	struct guest_layout layout;
	struct guest_landmarks landmarks;
	bool uses_orc;
	enum guest_orc_format orc_format;
	u64 module_list;
	struct list_head modules;
	u64 module_bytes;
	u64 now, next_scan;
	struct guest_range listed[2 * GUEST_MODULES_MAX];
	unsigned int nr_listed;
};

enum guest_presence {
	GUEST_KERNEL_ABSENT,
	GUEST_KERNEL_PRESENT,
	/* One like it at the same addresses, but rebuilt or in other RAM. */
	GUEST_KERNEL_MOVED,
};

struct guest_kernel *guest_kernel__find(const struct guest_space *space, const u64 *regs,
					const char **why);
void guest_kernel__delete(struct guest_kernel *kernel);
enum guest_presence guest_kernel__presence(struct guest_kernel *kernel,
					   const struct guest_space *space);
const char *guest_kernel__shortcoming(const struct guest_kernel *kernel);
struct guest_text *guest_kernel__text(struct guest_kernel *kernel, u64 addr);

#endif /* __PERF_GUEST_LINUX_KERNEL_H */
