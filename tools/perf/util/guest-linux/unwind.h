/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_LINUX_UNWIND_H
#define __PERF_GUEST_LINUX_UNWIND_H

#include <linux/perf_guest.h>
#include <linux/types.h>
#include <stdbool.h>

struct guest_kernel;

/**
 * struct guest_unwind - The unwinding of one sample in a guest's kernel.
 * @kernel: The boot that it is of.
 * @regs: Its registers.
 * @stack: The copy of its stack.
 * @stack_size: In bytes.
 * @ips: Receives the sampled address and its callers.
 * @max: The room there, which is at least one.
 * @nr_regs: How many @regs there are.
 * @nr: How many were stored.
 * @user_ip: The address in user mode that entered the kernel, or zero.
 * @stack_addr: Where the guest had @stack.
 */
struct guest_unwind {
	struct guest_kernel *kernel;
	const u64 *regs;
	const void *stack;
	u64 stack_size;
	u64 *ips;
	u32 max;
	u32 nr_regs;

	u32 nr;
	u64 user_ip;
	u64 stack_addr;
};

enum perf_guest_chain_end guest_unwind__run(struct guest_unwind *unwind);

/* For the architectures, whose steps return PERF_GUEST_END_NONE to go on. */
bool guest_unwind__peek(const struct guest_unwind *unwind, u64 addr, u64 *value);
int guest_unwind__push(struct guest_unwind *unwind, u64 ip);
bool guest_unwind__left_by_call(struct guest_unwind *unwind, u64 ip, u64 link, u32 *insn);
int guest_unwind__x86(struct guest_unwind *unwind);
int guest_unwind__arm64(struct guest_unwind *unwind);
int guest_unwind__riscv(struct guest_unwind *unwind);

#endif /* __PERF_GUEST_LINUX_UNWIND_H */
