// SPDX-License-Identifier: GPL-2.0
/*
 * Name the task that a vCPU ran. It may be gone by the time perf looks, so KVM
 * reads it with the sample. A list begins with a mark of the kernel that it was
 * made for, which shows that the guest has not rebooted, and which list was used.
 */
#include "task.h"

#include <linux/perf_guest.h>
#include <string.h>

#include "kernel.h"

enum { READ_MARK, READ_CURRENT, READ_TGID, READ_PID, READ_COMM, READ_COMM_END, NR_READS };
enum { LIST_KERNEL, LIST_USER };

#define PID_LIMIT	0x400000

/* The register from which each list gets to the current task. */
static const u32 base_regs[GUEST_ARCH_MAX][2] = {
	[GUEST_ARCH_X86]	= { PERF_GUEST_X86_GS_BASE, PERF_GUEST_X86_KERNEL_GS_BASE },
	[GUEST_ARCH_ARM64]	= { PERF_GUEST_ARM64_TPIDR_EL1, PERF_GUEST_ARM64_TPIDR_EL1 },
	[GUEST_ARCH_RISCV]	= { PERF_GUEST_RISCV_TP, PERF_GUEST_RISCV_SSCRATCH },
};

static const u32 stack_regs[GUEST_ARCH_MAX] = {
	[GUEST_ARCH_X86]	= PERF_GUEST_X86_SP,
	[GUEST_ARCH_ARM64]	= PERF_GUEST_ARM64_SP,
	[GUEST_ARCH_RISCV]	= PERF_GUEST_RISCV_SP,
};

/* Where the pointer to the current task is in per-CPU data. */
static bool find_current(const struct guest_kernel *kernel, u64 *offset)
{
	const struct guest_symtab *symtab = &kernel->core.symtab;
	const struct guest_sym *sym;

	*offset = 0;
	if (kernel->space.arch == GUEST_ARCH_RISCV)
		return true;

	/* Unlike SP_EL0, arm64's variable also holds in user mode and in entry code. */
	sym = guest_symtab__find(symtab, kernel->space.arch == GUEST_ARCH_X86 ?
					 "current_task" : "__entry_task");
	if (!sym && kernel->layout.pcpu_hot.known) {
		sym = guest_symtab__find(symtab, "pcpu_hot");
		*offset = kernel->layout.pcpu_hot.current_task;
	}

	if (sym)
		*offset += sym->addr;
	return sym;
}

static u16 plan_list(const struct guest_kernel *kernel, int which, struct perf_guest_read *list)
{
	const typeof(kernel->layout.task) *task = &kernel->layout.task;
	u32 base = PERF_GUEST_BASE_REG, index = base_regs[kernel->space.arch][which];
	u64 offset;

	list[READ_MARK] = (struct perf_guest_read){ .offset = kernel->marks[which].addr };
	if (!task->known || !find_current(kernel, &offset))
		return READ_MARK + 1;

	list[READ_CURRENT] = (struct perf_guest_read){ base, index, offset };
	/* riscv has the task itself in the register. */
	if (kernel->space.arch != GUEST_ARCH_RISCV) {
		base = PERF_GUEST_BASE_READ;
		index = READ_CURRENT;
	}

	list[READ_TGID] = (struct perf_guest_read){ base, index, task->tgid };
	list[READ_PID] = (struct perf_guest_read){ base, index, task->pid };
	list[READ_COMM] = (struct perf_guest_read){ base, index, task->comm };
	list[READ_COMM_END] = (struct perf_guest_read){ base, index, task->comm + 8 };
	return NR_READS;
}

/*
 * A context switch changes the stack and the current task at different times. Add
 * reads that end with the tid of the task on its other side, and return how many.
 */
static u16 plan_other(const struct guest_kernel *kernel, struct perf_guest_read *list)
{
	u32 pid = kernel->layout.task.pid;
	const struct guest_sym *queues;

	/* arm64 sets the variable first, and SP_EL0 with the stack. */
	if (kernel->space.arch == GUEST_ARCH_ARM64) {
		*list = (struct perf_guest_read){
			PERF_GUEST_BASE_REG, PERF_GUEST_ARM64_SP_EL0, pid
		};
		return 1;
	}

	if (kernel->space.arch != GUEST_ARCH_X86 || !kernel->layout.rq.known)
		return 0;

	/* x86 sets it last, long after the scheduler has noted its choice. */
	queues = guest_symtab__find(&kernel->core.symtab, "runqueues");
	if (!queues)
		return 0;

	list[0] = (struct perf_guest_read){
		PERF_GUEST_BASE_REG, PERF_GUEST_X86_GS_BASE, queues->addr + kernel->layout.rq.curr
	};
	list[1] = (struct perf_guest_read){ PERF_GUEST_BASE_READ, NR_READS, pid };
	return 2;
}

/* Fills in all but the pid and the cookie. */
void guest_kernel__plan_reads(const struct guest_kernel *kernel, struct perf_guest_reads *reads)
{
	reads->root = kernel->root_reg;
	reads->nr_kernel = plan_list(kernel, LIST_KERNEL, reads->kernel);
	if (reads->nr_kernel == NR_READS)
		reads->nr_kernel += plan_other(kernel, reads->kernel + NR_READS);
	reads->nr_user = plan_list(kernel, LIST_USER, reads->user);
}

/* What the @nr @values after the cookie say, in a sample with @regs. */
enum guest_reads_verdict guest_kernel__judge_reads(const struct guest_kernel *kernel,
						   const u64 *regs, const u64 *values, u64 nr,
						   struct guest_linux_task *task)
{
	enum guest_arch arch = kernel->space.arch;
	int which = nr && values[READ_MARK] == kernel->marks[LIST_USER].value;

	if (!nr || values[READ_MARK] != kernel->marks[which].value)
		return GUEST_READS_VOID;

	/* After a reboot, the root of the user list may still lead to the old mark. */
	if (nr < NR_READS)
		return which == LIST_KERNEL || !kernel->root_reg ? GUEST_READS_BOOT :
		       GUEST_READS_VOID;

	/* Entry code runs with a register that user space has set. */
	if (arch != GUEST_ARCH_ARM64 && !guest_addr__is_kernel(regs[base_regs[arch][which]]))
		return GUEST_READS_VOID;

	task->addr = arch == GUEST_ARCH_RISCV ? regs[base_regs[arch][which]] : values[READ_CURRENT];
	task->sp = regs[stack_regs[arch]];
	task->other = 0;
	task->other_tid = values[nr - 1];
	if (arch == GUEST_ARCH_X86 && nr == NR_READS + 2)
		task->other = values[NR_READS];
	else if (arch == GUEST_ARCH_ARM64 && nr == NR_READS + 1)
		task->other = regs[PERF_GUEST_ARM64_SP_EL0];

	task->pid = values[READ_TGID];
	task->tid = values[READ_PID];
	memcpy(task->comm, &values[READ_COMM], sizeof(task->comm));
	if (task->pid > PID_LIMIT || task->tid > PID_LIMIT || !*task->comm)
		return GUEST_READS_VOID;

	/* What follows the name is left over from a longer one. */
	for (size_t i = strnlen(task->comm, sizeof(task->comm) - 1); i < sizeof(task->comm); i++)
		task->comm[i] = '\0';
	return GUEST_READS_TASK;
}

/* Whether the frames at @ips are between two tasks, so that the name could be the other's. */
bool guest_kernel__is_switching(const struct guest_kernel *kernel, const u64 *ips, u32 nr)
{
	for (u32 i = 0; i < nr; i++) {
		if (guest_range__has(&kernel->landmarks.switch_to, ips[i]) ||
		    guest_range__has(&kernel->landmarks.switch_to_asm, ips[i]))
			return true;
	}
	return false;
}

/* Whether @task is still as a sample had it, and its stack holds @sp. */
bool guest_kernel__task_has_stack(const struct guest_kernel *kernel,
				  const struct guest_linux_task *task, u64 sp)
{
	const struct guest_layout *at = &kernel->layout;
	const struct guest_space *space = &kernel->space;
	char comm[sizeof(task->comm)];
	u32 pid, tid;
	u64 stack;

	return at->task_stack.known &&
	       guest_space__read(space, task->addr + at->task_stack.offset, &stack, sizeof(u64)) &&
	       guest_space__read(space, task->addr + at->task.pid, &tid, sizeof(tid)) &&
	       guest_space__read(space, task->addr + at->task.tgid, &pid, sizeof(pid)) &&
	       guest_space__read(space, task->addr + at->task.comm, comm, sizeof(comm)) &&
	       sp - stack < GUEST_STACK_SIZE && tid == task->tid && pid == task->pid &&
	       !strncmp(comm, task->comm, sizeof(comm) - 1);
}
