// SPDX-License-Identifier: GPL-2.0
/*
 * Unwind a riscv guest's kernel. A frame pointer is the caller's stack pointer,
 * so that of a function which entry code called points to the struct pt_regs.
 */
#include <linux/bits.h>
#include <linux/kernel.h>

#include "kernel.h"
#include "unwind.h"

/* In struct pt_regs. */
enum { PT_EPC = 0, PT_RA = 1 * 8, PT_SP = 2 * 8, PT_FP = 8 * 8, PT_STATUS = 32 * 8 };

/* What struct pt_regs has taken on the stack since before 6.1, for kernels without BTF. */
#define PT_SIZE			288
#define REG_S2			18
#define STATUS_SPP		BIT_ULL(8)
#define IS_JAL_RA(insn)		(((insn) & 0xfff) == 0x0ef)
#define IS_JALR_RA(insn)	(((insn) & 0x7fff) == 0x00e7)
#define IS_C_JALR(insn)		(((insn) >> 16 & 0xf07f) == 0x9002)

struct frame {
	u64 pc, fp, sp, ra;
	bool interrupted;
	/* Otherwise @sp is only a lower bound. */
	bool exact_sp;
};

static u64 pt_size(const struct guest_unwind *unwind)
{
	const struct guest_layout *layout = &unwind->kernel->layout;

	return layout->pt_regs.known ? round_up(layout->pt_regs.size, 16) : PT_SIZE;
}

static bool is_entry(const struct guest_unwind *unwind, u64 pc)
{
	const struct guest_landmarks *at = &unwind->kernel->landmarks;

	return guest_range__has(&at->entry, pc) || guest_range__has(&at->fork, pc);
}

static int leave_pt_regs(struct guest_unwind *unwind, struct frame *frame, u64 addr)
{
	u64 status;

	if (!guest_unwind__peek(unwind, addr + PT_EPC, &frame->pc) ||
	    !guest_unwind__peek(unwind, addr + PT_RA, &frame->ra) ||
	    !guest_unwind__peek(unwind, addr + PT_SP, &frame->sp) ||
	    !guest_unwind__peek(unwind, addr + PT_FP, &frame->fp) ||
	    !guest_unwind__peek(unwind, addr + PT_STATUS, &status))
		return PERF_GUEST_END_UNMAPPED;

	/* The outermost registers are at the very top. A kernel thread's are blank. */
	if (!((addr + pt_size(unwind)) % 4096) && !guest_addr__is_kernel(frame->pc)) {
		if (!(status & STATUS_SPP))
			unwind->user_ip = frame->pc;
		return PERF_GUEST_END_ROOT;
	}

	frame->interrupted = true;
	frame->exact_sp = true;
	return frame->sp == addr + pt_size(unwind) ? PERF_GUEST_END_NONE : PERF_GUEST_END_BAD_FRAME;
}

/* Zero beyond the first frame, or if the host does not tell it. */
static u64 sampled_sepc(const struct guest_unwind *unwind)
{
	if (unwind->nr != 1 || unwind->nr_regs <= PERF_GUEST_RISCV_SEPC)
		return 0;
	return unwind->regs[PERF_GUEST_RISCV_SEPC];
}

/*
 * The sample itself is in the entry from kernel mode. That code saves the general
 * registers, puts the old sp in s0 and sepc in s2, saves those, and then calls.
 */
static int leave_sampled_entry(struct guest_unwind *unwind, struct frame *frame)
{
	bool saved = frame->fp == frame->sp + pt_size(unwind);
	u64 sepc = sampled_sepc(unwind), epc = 0, ra = 0, sp = 0;

	if (!sepc)
		return PERF_GUEST_END_UNSUPPORTED;

	guest_unwind__peek(unwind, frame->sp + PT_EPC, &epc);
	guest_unwind__peek(unwind, frame->sp + PT_SP, &sp);
	if (saved && sp == frame->fp && epc == unwind->regs[REG_S2] && guest_addr__is_kernel(epc))
		return leave_pt_regs(unwind, frame, frame->sp);

	if (!guest_addr__is_kernel(sepc))
		return PERF_GUEST_END_UNSUPPORTED;

	/* Unless the interrupted function's frame just happens to be of that size. */
	if (saved) {
		if (!guest_unwind__peek(unwind, frame->sp + PT_RA, &ra) || ra != frame->ra ||
		    !guest_unwind__peek(unwind, frame->sp + PT_FP, &frame->fp))
			return PERF_GUEST_END_UNSUPPORTED;
		frame->sp += pt_size(unwind);
	}

	frame->pc = sepc;
	frame->exact_sp = saved;
	return PERF_GUEST_END_NONE;
}

static int leave_entry(struct guest_unwind *unwind, struct frame *frame)
{
	const struct guest_landmarks *at = &unwind->kernel->landmarks;
	/* The copy ends at the stack's top, and the registers from user mode are just below. */
	u64 top = unwind->stack_addr + unwind->stack_size, outermost = top - pt_size(unwind);

	if (!frame->interrupted && frame->exact_sp)
		return leave_pt_regs(unwind, frame, frame->sp);

	if (!frame->interrupted) {
		/* There is no room for another set of registers in between. */
		if (!(top % 4096) && outermost - frame->sp < pt_size(unwind))
			return leave_pt_regs(unwind, frame, outermost);
		return PERF_GUEST_END_UNSUPPORTED;
	}

	/* The check for an overflow of the kernel's stack calculates in sp. */
	if (!guest_addr__is_kernel(frame->sp) && guest_addr__is_kernel(sampled_sepc(unwind)))
		return PERF_GUEST_END_UNSUPPORTED;

	/* The stack is not yet, or no longer, the kernel's. Or it is empty. */
	if (!guest_addr__is_kernel(frame->sp) || (!unwind->stack_size && !(top % 4096)))
		return PERF_GUEST_END_ROOT;

	/* On the way in, the registers may still be those of an earlier exception. */
	if (!guest_range__has(&at->kernel_exit, frame->pc) &&
	    !guest_range__has(&at->fork, frame->pc))
		return frame->sp == outermost ? PERF_GUEST_END_ROOT :
						leave_sampled_entry(unwind, frame);

	return frame->exact_sp ? leave_pt_regs(unwind, frame, frame->sp) :
				 PERF_GUEST_END_UNSUPPORTED;
}

/* Older entry code sets the return address itself, and then jumps. */
static bool returns_to(struct guest_unwind *unwind, u64 pc, u64 ra)
{
	u32 insn;

	return guest_unwind__left_by_call(unwind, pc, ra, &insn) &&
	       (IS_JAL_RA(insn) || IS_JALR_RA(insn) || IS_C_JALR(insn) ||
		ra == unwind->kernel->landmarks.kernel_exit.start);
}

static int step(struct guest_unwind *unwind, struct frame *frame)
{
	u64 fp = frame->fp, next = 0, ra = 0;
	bool readable;

	if (is_entry(unwind, frame->pc))
		return leave_entry(unwind, frame);

	readable = fp > frame->sp && guest_unwind__peek(unwind, fp - sizeof(u64), &ra);

	if (frame->interrupted) {
		bool called = returns_to(unwind, frame->pc, frame->ra);

		/* A leaf may save only the frame pointer, in the return address's slot. */
		if (readable && called && !is_entry(unwind, frame->ra) &&
		    ra - unwind->stack_addr <= unwind->stack_size) {
			*frame = (struct frame){ .pc = frame->ra, .fp = ra, .sp = fp };
			frame->exact_sp = true;
			return PERF_GUEST_END_NONE;
		}

		if (called && (!readable || ra != frame->ra)) {
			*frame = (struct frame){ .pc = frame->ra, .fp = fp, .sp = frame->sp };
			return PERF_GUEST_END_NONE;
		}
	}

	if (!readable || !guest_unwind__peek(unwind, fp - 2 * sizeof(u64), &next))
		return PERF_GUEST_END_UNMAPPED;

	*frame = (struct frame){ .pc = ra, .fp = next, .sp = fp, .exact_sp = true };
	return PERF_GUEST_END_NONE;
}

int guest_unwind__riscv(struct guest_unwind *unwind)
{
	struct frame frame = {
		.pc		= unwind->regs[PERF_GUEST_RISCV_PC],
		.fp		= unwind->regs[PERF_GUEST_RISCV_FP],
		.sp		= unwind->regs[PERF_GUEST_RISCV_SP],
		.ra		= unwind->regs[PERF_GUEST_RISCV_RA],
		.interrupted	= true,
		.exact_sp	= true,
	};
	int end;

	unwind->stack_addr = frame.sp;
	do {
		end = guest_unwind__push(unwind, frame.pc) ?: step(unwind, &frame);
	} while (!end);

	return end;
}
