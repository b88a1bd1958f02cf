/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_TASK_H
#define __PERF_GUEST_LINUX_TASK_H

#include <linux/types.h>
#include <stdbool.h>

/* The size and alignment of a task's stack on all three architectures, at least. */
#define GUEST_STACK_SIZE	(16 << 10)

struct guest_kernel;
struct perf_guest_reads;

struct guest_linux_task {
	u32 pid, tid;
	char comm[16];
	u64 addr, sp, time;
	/* In a context switch the stack may be this task's instead. Or zero. */
	u64 other;
	u32 other_tid;
};

enum guest_reads_verdict {
	/* They tell nothing. */
	GUEST_READS_VOID,
	/* The sample is of this boot, which has no way to name tasks. */
	GUEST_READS_BOOT,
	GUEST_READS_TASK,
};

void guest_kernel__plan_reads(const struct guest_kernel *kernel, struct perf_guest_reads *reads);
enum guest_reads_verdict guest_kernel__judge_reads(const struct guest_kernel *kernel,
						   const u64 *regs, const u64 *values, u64 nr,
						   struct guest_linux_task *task);
bool guest_kernel__is_switching(const struct guest_kernel *kernel, const u64 *ips, u32 nr);
bool guest_kernel__task_has_stack(const struct guest_kernel *kernel,
				  const struct guest_linux_task *task, u64 sp);

#endif /* __PERF_GUEST_LINUX_TASK_H */
