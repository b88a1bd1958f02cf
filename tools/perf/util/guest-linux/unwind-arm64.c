// SPDX-License-Identifier: GPL-2.0
/*
 * Unwind an arm64 guest's kernel. Entry code ends the chain of frame records with
 * one inside its struct pt_regs, from where the interrupted code's begins.
 */
#include <linux/bits.h>

#include "kernel.h"
#include "unwind.h"

/* In struct pt_regs. */
enum { PT_FP = 29 * 8, PT_LR = 30 * 8, PT_SP = 31 * 8, PT_PC = 32 * 8, PT_PSTATE = 33 * 8 };

#define VECTORS_SIZE		0x800
#define PSTATE_EL		GENMASK_ULL(3, 2)
#define IS_BL(insn)		(((insn) & 0xfc000000) == 0x94000000)
#define IS_BLR(insn)		(((insn) & 0xfffffc1f) == 0xd63f0000)

struct frame {
	u64 pc, fp;
	/* Exact if @interrupted, and otherwise the end of the last record. */
	u64 sp;
	u64 lr;
	bool interrupted;
};

/* Take off a pointer authentication code. */
static u64 strip(const struct guest_unwind *unwind, u64 addr)
{
	return addr & BIT_ULL(55) ? addr | -BIT_ULL(unwind->kernel->space.bits) : addr;
}

static int leave_pt_regs(struct guest_unwind *unwind, struct frame *frame, u64 addr, bool user)
{
	u64 pstate;

	if (!guest_unwind__peek(unwind, addr + PT_FP, &frame->fp) ||
	    !guest_unwind__peek(unwind, addr + PT_LR, &frame->lr) ||
	    !guest_unwind__peek(unwind, addr + PT_SP, &frame->sp) ||
	    !guest_unwind__peek(unwind, addr + PT_PC, &frame->pc) ||
	    !guest_unwind__peek(unwind, addr + PT_PSTATE, &pstate))
		return user ? PERF_GUEST_END_ROOT : PERF_GUEST_END_UNMAPPED;

	if (user) {
		if (!(pstate & PSTATE_EL) && !guest_addr__is_kernel(frame->pc))
			unwind->user_ip = frame->pc;
		return PERF_GUEST_END_ROOT;
	}

	frame->interrupted = true;
	return frame->sp == addr + unwind->kernel->layout.pt_regs.size ?
	       PERF_GUEST_END_NONE : PERF_GUEST_END_BAD_FRAME;
}

static int follow_record(struct guest_unwind *unwind, struct frame *frame)
{
	u64 record = frame->fp, next, ra;

	if (!guest_unwind__peek(unwind, record, &next) ||
	    !guest_unwind__peek(unwind, record + sizeof(u64), &ra))
		return PERF_GUEST_END_UNMAPPED;
	if (record < frame->sp)
		return PERF_GUEST_END_LOOP;
	/* The idle tasks begin with an empty record. */
	if (!next && !ra)
		return PERF_GUEST_END_ROOT;

	*frame = (struct frame){ .pc = strip(unwind, ra), .fp = next };
	frame->sp = record + 2 * sizeof(u64);
	return PERF_GUEST_END_NONE;
}

/* The second half of a table of vectors is for exceptions from a lower level. */
static bool in_user_vectors(u64 table, u64 pc)
{
	return pc - table >= VECTORS_SIZE / 2 && pc - table < VECTORS_SIZE;
}

static int leave_entry(struct guest_unwind *unwind, struct frame *frame, u64 pc)
{
	const struct guest_landmarks *at = &unwind->kernel->landmarks;
	const struct guest_layout *layout = &unwind->kernel->layout;
	bool outermost = guest_range__has(&at->user_exit, pc) || guest_range__has(&at->fork, pc);
	bool user = outermost || guest_range__has(&at->user_entry, pc) ||
		    in_user_vectors(at->entry.start, pc) ||
		    in_user_vectors(unwind->regs[PERF_GUEST_ARM64_VBAR_EL1], pc);

	if (layout->stackframe.known && !frame->interrupted)
		return leave_pt_regs(unwind, frame, frame->fp - layout->stackframe.offset, user);

	/* On the way in, the registers may still be those of an earlier exception. */
	if (layout->stackframe.known && (outermost || guest_range__has(&at->kernel_exit, pc)))
		return leave_pt_regs(unwind, frame, frame->sp, user);

	if (user)
		return PERF_GUEST_END_ROOT;

	/* Only ELR_EL1 knows what was interrupted, but its frame pointer is still there. */
	if (layout->stackframe.known && frame->fp != frame->sp + layout->stackframe.offset)
		return follow_record(unwind, frame);
	return PERF_GUEST_END_UNSUPPORTED;
}

static int step(struct guest_unwind *unwind, struct frame *frame)
{
	const struct guest_landmarks *at = &unwind->kernel->landmarks;
	u64 pc = frame->pc - !frame->interrupted, link = strip(unwind, frame->lr), ra = 0;
	u32 insn;

	/* Mitigations put other vectors in front of the kernel's own. */
	if (guest_range__has(&at->entry, pc) || guest_range__has(&at->fork, pc) ||
	    pc - unwind->regs[PERF_GUEST_ARM64_VBAR_EL1] < VECTORS_SIZE)
		return leave_entry(unwind, frame, pc);

	guest_unwind__peek(unwind, frame->fp + sizeof(u64), &ra);
	if (frame->interrupted && link != strip(unwind, ra) &&
	    guest_unwind__left_by_call(unwind, pc, link, &insn) && (IS_BL(insn) || IS_BLR(insn))) {
		frame->pc = link;
		frame->interrupted = false;
		return PERF_GUEST_END_NONE;
	}

	return follow_record(unwind, frame);
}

int guest_unwind__arm64(struct guest_unwind *unwind)
{
	struct frame frame = {
		.pc		= unwind->regs[PERF_GUEST_ARM64_PC],
		.fp		= unwind->regs[PERF_GUEST_ARM64_FP],
		.sp		= unwind->regs[PERF_GUEST_ARM64_SP],
		.lr		= unwind->regs[PERF_GUEST_ARM64_LR],
		.interrupted	= true,
	};
	int end;

	unwind->stack_addr = frame.sp;
	do {
		end = guest_unwind__push(unwind, frame.pc) ?: step(unwind, &frame);
	} while (!end);

	return end;
}
