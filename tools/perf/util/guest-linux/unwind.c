// SPDX-License-Identifier: GPL-2.0
/*
 * Unwind a copy of a guest's kernel stack. Each step stores a frame or ends the
 * walk, so the room for frames bounds the work.
 */
#include "unwind.h"

#include <string.h>

#include "kernel.h"

bool guest_unwind__peek(const struct guest_unwind *unwind, u64 addr, u64 *value)
{
	u64 offset = addr - unwind->stack_addr;

	if (offset >= unwind->stack_size || unwind->stack_size - offset < sizeof(*value))
		return false;

	memcpy(value, unwind->stack + offset, sizeof(*value));
	return true;
}

/* BPF programs and trampolines are in no module. A call may end its function. */
static bool is_code(struct guest_unwind *unwind, u64 ip)
{
	struct guest_page page;

	return guest_kernel__text(unwind->kernel, ip - 1) ||
	       (guest_space__translate(&unwind->kernel->space, ip, &page) && page.executable);
}

int guest_unwind__push(struct guest_unwind *unwind, u64 ip)
{
	/* The last page holds error codes and markers. No other data must leak, either. */
	if (!guest_addr__is_kernel(ip) || ip >= -4096ULL || (unwind->nr && !is_code(unwind, ip)))
		return PERF_GUEST_END_BAD_FRAME;
	if (unwind->nr == unwind->max)
		return PERF_GUEST_END_DEPTH;

	unwind->ips[unwind->nr++] = ip;
	return PERF_GUEST_END_NONE;
}

/*
 * Once a call that the function at @ip made has returned, the link register
 * points into that function. So if it points into another, after a call, it is
 * the function's own return address. Gives the @insn for the caller to check.
 */
bool guest_unwind__left_by_call(struct guest_unwind *unwind, u64 ip, u64 link, u32 *insn)
{
	struct guest_text *text = guest_kernel__text(unwind->kernel, ip);
	struct guest_range function;

	if (!text || !text->symtab.nr)
		return false;

	function = guest_symtab__around(&text->symtab, ip);
	if (guest_range__has(&function, link - 1) && guest_range__has(&text->range, link - 1))
		return false;

	return guest_kernel__text(unwind->kernel, link - 1) &&
	       guest_space__read(&unwind->kernel->space, link - sizeof(*insn), insn, sizeof(*insn));
}

/* PERF_GUEST_END_ROOT if it got to the entry from user mode or to a task's start. */
enum perf_guest_chain_end guest_unwind__run(struct guest_unwind *unwind)
{
	unwind->nr = 0;
	unwind->user_ip = 0;

	if (unwind->kernel->space.arch == GUEST_ARCH_X86)
		return guest_unwind__x86(unwind);
	if (unwind->kernel->space.arch == GUEST_ARCH_ARM64)
		return guest_unwind__arm64(unwind);
	return guest_unwind__riscv(unwind);
}
