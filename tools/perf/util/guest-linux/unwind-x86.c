// SPDX-License-Identifier: GPL-2.0
/* Unwind an x86 guest's kernel, by its ORC tables or by its frame pointers. */
#include <linux/kernel.h>
#include <string.h>

#include "kernel.h"
#include "unwind.h"

#define NR_GPRS			16
#define RETPOLINE_SIZE		32
#define CALL_SIZE		5

/* What the CPU pushes, and where that is in struct pt_regs. */
enum { IRET_IP = 0, IRET_CS = 8, IRET_SP = 24, PT_REGS_IRET = 128 };

#define R(n)	(PERF_GUEST_X86_R8 + (n) - 8)
static const u8 pt_regs_order[] = {
	R(15), R(14), R(13), R(12), PERF_GUEST_X86_BP, PERF_GUEST_X86_BX, R(11), R(10), R(9), R(8),
	PERF_GUEST_X86_AX, PERF_GUEST_X86_CX, PERF_GUEST_X86_DX, PERF_GUEST_X86_SI,
	PERF_GUEST_X86_DI,
};

struct frame {
	u64 ip;
	u64 regs[NR_GPRS];
	/* Otherwise only SP and BP are this frame's. */
	bool all_regs;
	/* Otherwise @ip is a return address, which may lie beyond its function. */
	bool interrupted;
};

#define SP(frame)	((frame)->regs[PERF_GUEST_X86_SP])
#define BP(frame)	((frame)->regs[PERF_GUEST_X86_BP])

static int leave_iret(struct guest_unwind *unwind, struct frame *frame, u64 addr)
{
	u64 cs;

	if (!guest_unwind__peek(unwind, addr + IRET_IP, &frame->ip) ||
	    !guest_unwind__peek(unwind, addr + IRET_CS, &cs) ||
	    !guest_unwind__peek(unwind, addr + IRET_SP, &SP(frame)))
		return PERF_GUEST_END_UNMAPPED;

	/* A kernel thread begins with blank registers. */
	if (!frame->ip && !cs)
		return PERF_GUEST_END_ROOT;

	if ((cs & 3) != 3)
		return cs & 3 ? PERF_GUEST_END_BAD_FRAME : PERF_GUEST_END_NONE;

	if (!guest_addr__is_kernel(frame->ip))
		unwind->user_ip = frame->ip;
	return PERF_GUEST_END_ROOT;
}

static int leave_pt_regs(struct guest_unwind *unwind, struct frame *frame, u64 addr)
{
	for (size_t i = 0; i < ARRAY_SIZE(pt_regs_order); i++) {
		if (!guest_unwind__peek(unwind, addr + i * sizeof(u64),
					&frame->regs[pt_regs_order[i]]))
			return PERF_GUEST_END_UNMAPPED;
	}

	frame->all_regs = true;
	return leave_iret(unwind, frame, addr + PT_REGS_IRET);
}

static bool is_function_start(struct guest_unwind *unwind, u64 addr)
{
	struct guest_text *text = guest_kernel__text(unwind->kernel, addr);

	return text && guest_symtab__around(&text->symtab, addr).start == addr;
}

/*
 * Thunks and trampolines have no ORC data, or some that misleads. A retpoline
 * pushes a word, which it then replaces by its target and "returns" to, perhaps
 * by way of a return thunk. Returns how far up the real return address is, or zero.
 */
static int thunk_depth(struct guest_unwind *unwind, const struct frame *frame,
		       const struct guest_orc_rule *rule)
{
	const struct guest_landmarks *at = &unwind->kernel->landmarks;
	u64 ip = frame->ip - !frame->interrupted, top;
	int depth = rule->sp_offset;

	if (guest_range__has(&at->static_calls, ip) || guest_range__has(&at->its_thunks, ip))
		return sizeof(u64);

	if (guest_range__has(&at->retpolines, ip))
		return (ip % RETPOLINE_SIZE < CALL_SIZE ? 1 : 2) * sizeof(u64);

	if (!(guest_range__has(&at->thunks, ip) || guest_range__has(&at->safe_ret, ip)) ||
	    rule->type != GUEST_ORC_CALL || rule->sp_base != PERF_GUEST_X86_SP ||
	    !guest_unwind__peek(unwind, SP(frame) + depth - sizeof(u64), &top))
		return 0;

	return is_function_start(unwind, top) ? depth + sizeof(u64) : 0;
}

static struct guest_orc_rule find_rule(struct guest_unwind *unwind, const struct frame *frame)
{
	struct guest_kernel *kernel = unwind->kernel;
	u64 ip = frame->ip - !frame->interrupted;
	struct guest_text *text = guest_kernel__text(kernel, ip);
	struct guest_orc_rule rule = { .type = GUEST_ORC_UNDEFINED };
	int depth;

	if (text)
		rule = guest_orc__find(&text->orc, kernel->orc_format, ip);

	depth = thunk_depth(unwind, frame, &rule);
	if (depth) {
		return (struct guest_orc_rule){
			.type		= GUEST_ORC_CALL,
			.sp_base	= PERF_GUEST_X86_SP,
			.sp_offset	= depth,
			.bp_base	= GUEST_ORC_BASE_NONE,
		};
	}

	/* Before 6.4, "the stack ends" also stands for "unknown". */
	if (rule.type == GUEST_ORC_END && guest_range__has(&kernel->landmarks.thunks, ip))
		rule.type = GUEST_ORC_UNDEFINED;
	return rule;
}

/* The stack pointer from before the call or exception. */
static int find_cfa(struct guest_unwind *unwind, const struct frame *frame,
		    const struct guest_orc_rule *rule, u64 *cfa)
{
	switch (rule->sp_base) {
	case PERF_GUEST_X86_SP:
	case PERF_GUEST_X86_BP:
		*cfa = frame->regs[rule->sp_base] + rule->sp_offset;
		return PERF_GUEST_END_NONE;
	case GUEST_ORC_BASE_SP_INDIRECT:
		if (!guest_unwind__peek(unwind, SP(frame), cfa))
			return PERF_GUEST_END_UNMAPPED;
		*cfa += rule->sp_offset;
		return PERF_GUEST_END_NONE;
	case GUEST_ORC_BASE_BP_INDIRECT:
		if (!guest_unwind__peek(unwind, BP(frame) + rule->sp_offset, cfa))
			return PERF_GUEST_END_UNMAPPED;
		return PERF_GUEST_END_NONE;
	default:
		if (rule->sp_base >= NR_GPRS || !frame->all_regs)
			return PERF_GUEST_END_UNSUPPORTED;
		*cfa = frame->regs[rule->sp_base];
		return PERF_GUEST_END_NONE;
	}
}

static int step_orc(struct guest_unwind *unwind, struct frame *frame)
{
	struct guest_orc_rule rule = find_rule(unwind, frame);
	u64 cfa, bp = BP(frame);
	int end;

	if (rule.type == GUEST_ORC_END)
		return PERF_GUEST_END_ROOT;
	if (rule.type == GUEST_ORC_UNDEFINED)
		return PERF_GUEST_END_UNSUPPORTED;

	end = find_cfa(unwind, frame, &rule, &cfa);
	if (end)
		return end;

	if (rule.type == GUEST_ORC_REGS) {
		end = leave_pt_regs(unwind, frame, cfa);
	} else if (rule.type == GUEST_ORC_IRET_REGS) {
		end = leave_iret(unwind, frame, cfa);
	} else {
		if (!guest_unwind__peek(unwind, cfa - sizeof(u64), &frame->ip))
			return PERF_GUEST_END_UNMAPPED;
		SP(frame) = cfa;
		frame->all_regs = false;
	}
	if (end)
		return end;

	frame->interrupted = rule.signal;
	if (rule.bp_base == GUEST_ORC_BASE_NONE)
		return PERF_GUEST_END_NONE;
	if (rule.bp_base != GUEST_ORC_BASE_PREV_SP && rule.bp_base != PERF_GUEST_X86_BP)
		return PERF_GUEST_END_UNSUPPORTED;

	/* A slot below the copy has been popped already. */
	bp = (rule.bp_base == PERF_GUEST_X86_BP ? bp : cfa) + rule.bp_offset;
	if (!guest_unwind__peek(unwind, bp, &BP(frame)) && bp >= unwind->stack_addr)
		return PERF_GUEST_END_UNMAPPED;
	return PERF_GUEST_END_NONE;
}

static int step_frame_pointer(struct guest_unwind *unwind, struct frame *frame)
{
	bool in_entry = guest_range__has(&unwind->kernel->landmarks.entry, frame->ip);
	u64 bp = BP(frame);

	/* Entry code that was interrupted may still have the BP of what it interrupted. */
	if (in_entry && frame->interrupted)
		return PERF_GUEST_END_UNSUPPORTED;

	if (frame->interrupted && is_function_start(unwind, frame->ip)) {
		frame->interrupted = false;
		SP(frame) += sizeof(u64);
		return guest_unwind__peek(unwind, SP(frame) - sizeof(u64), &frame->ip) ?
		       PERF_GUEST_END_NONE : PERF_GUEST_END_UNMAPPED;
	}

	/* Exceptions leave an odd pointer to their registers. System calls leave zero. */
	if (bp & 1 || (!bp && in_entry)) {
		frame->interrupted = true;
		return leave_pt_regs(unwind, frame, bp ? bp - 1 : SP(frame));
	}
	if (!bp)
		return frame->interrupted ? PERF_GUEST_END_BAD_FRAME : PERF_GUEST_END_ROOT;

	if (!guest_unwind__peek(unwind, bp, &BP(frame)) ||
	    !guest_unwind__peek(unwind, bp + sizeof(u64), &frame->ip))
		return PERF_GUEST_END_UNMAPPED;

	SP(frame) = bp + 2 * sizeof(u64);
	frame->interrupted = false;
	return PERF_GUEST_END_NONE;
}

int guest_unwind__x86(struct guest_unwind *unwind)
{
	struct frame frame = {
		.ip		= unwind->regs[PERF_GUEST_X86_IP],
		.all_regs	= true,
		.interrupted	= true,
	};
	struct guest_kernel *kernel = unwind->kernel;
	int end;

	memcpy(frame.regs, unwind->regs, sizeof(frame.regs));
	unwind->stack_addr = SP(&frame);

	end = guest_unwind__push(unwind, frame.ip);
	if (!end && guest_range__has(&kernel->landmarks.syscall, frame.ip)) {
		if (!guest_addr__is_kernel(frame.regs[PERF_GUEST_X86_CX]))
			unwind->user_ip = frame.regs[PERF_GUEST_X86_CX];
		return PERF_GUEST_END_ROOT;
	}
	if (kernel->uses_orc && !kernel->orc_format)
		return PERF_GUEST_END_UNSUPPORTED;

	while (!end) {
		u64 sp = SP(&frame);

		end = kernel->uses_orc ? step_orc(unwind, &frame) :
		      step_frame_pointer(unwind, &frame);
		if (end)
			break;

		/* Another stack may be lower, but then nothing more can be read. */
		if (SP(&frame) <= sp && SP(&frame) >= unwind->stack_addr)
			return PERF_GUEST_END_LOOP;

		end = guest_unwind__push(unwind, frame.ip);
	}
	return end;
}
