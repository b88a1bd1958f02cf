// SPDX-License-Identifier: GPL-2.0
#include "one-reg.h"

#define CORE(name)	(KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | \
			 KVM_REG_ARM_CORE_REG(name))
#define X(n)		(CORE(regs.regs[0]) + 2 * (n))
#define ID_AA64MMFR0_EL1 ARM64_SYS_REG(3, 0, 0, 7, 0)
#define SCTLR_EL1	ARM64_SYS_REG(3, 0, 1, 0, 0)
#define TTBR0_EL1	ARM64_SYS_REG(3, 0, 2, 0, 0)
#define TTBR1_EL1	ARM64_SYS_REG(3, 0, 2, 0, 1)
#define TCR_EL1		ARM64_SYS_REG(3, 0, 2, 0, 2)
#define MAIR_EL1	ARM64_SYS_REG(3, 0, 10, 2, 0)
#define VBAR_EL1	ARM64_SYS_REG(3, 0, 12, 0, 0)
#define TPIDR_EL1	ARM64_SYS_REG(3, 0, 13, 0, 4)

#define SCTLR_MMU_AND_CACHES	0x1005
#define TCR_CACHED_WALKS	0x3500
#define TCR_EPD1		(1UL << 23)
#define TCR_TG1_4K		(2UL << 30)
#define TCR_IPS_40		(2UL << 32)
#define TCR_DS			(1UL << 59)
#define TGRAN4_52_BIT		1

/* The hypercall is SMCCC_VERSION. */
asm(".pushsection .rodata\n"
".balign 4\n"
".globl guest_code, guest_code_end\n"
"guest_code:\n"
"0:	mov	x20, #0x8000\n"
"	ldp	x20, x21, [x20]\n"
"	cbnz	x21, 2f\n"
"1:\n" PADDING
"	subs	x20, x20, #1\n"
"	b.ne	1b\n"
"	b	3f\n"
"2:	mov	x0, #0x80000000\n"
"	hvc	#0\n"
"	subs	x20, x20, #1\n"
"	b.ne	2b\n"
"	b	3f\n"
"	.org	guest_code + 0x100\n"
"3:	mov	x20, #0x1000000\n"
"	str	wzr, [x20]\n"
"	b	0b\n"
"guest_code_end:\n"
".popsection");

static void reset_vcpu(struct vm *vm)
{
	struct kvm_vcpu_init init;

	check(ioctl(vm->fd, KVM_ARM_PREFERRED_TARGET, &init));
	check(ioctl(vm->vcpu, KVM_ARM_VCPU_INIT, &init));
}

int arch_max_levels(struct vm *vm)
{
	reset_vcpu(vm);
	return (get_reg(vm, ID_AA64MMFR0_EL1) >> 28 & 15) == TGRAN4_52_BIT ? 5 : 4;
}

void arch_init_vcpu(struct vm *vm, u64 fp, u64 sp)
{
	reset_vcpu(vm);
	set_reg(vm, MAIR_EL1, 0xff);
	set_reg(vm, TCR_EL1, TCR_CACHED_WALKS | TCR_EPD1 | TCR_TG1_4K | TCR_IPS_40 |
			     (vm->levels == 5 ? TCR_DS | (64 - 52) : 64 - 48));
	set_reg(vm, TTBR0_EL1, vm->root);
	set_reg(vm, SCTLR_EL1, get_reg(vm, SCTLR_EL1) | SCTLR_MMU_AND_CACHES);
	set_reg(vm, CORE(regs.pc), GUEST_CODE);
	set_reg(vm, CORE(sp_el1), sp);
	set_reg(vm, X(29), fp);
}

void arch_prepare_sampling(struct vm *vm, bool on)
{
}

/* TCR_EL1 is taken to be constant, and the IP's half to tell the mode. */
void arch_get_regs(struct vm *vm, struct guest_regs *regs)
{
	regs->ip = get_reg(vm, CORE(regs.pc));
	regs->fp = get_reg(vm, X(29));
	regs->user = !(regs->ip >> 55 & 1);
	regs->root = entry_to_gpa(get_reg(vm, regs->user ? TTBR0_EL1 : TTBR1_EL1));
}

void arch_get_all_regs(struct vm *vm, struct guest_regs *regs, u64 *all)
{
	static const u64 rest[] = {
		CORE(sp_el1), CORE(regs.pc), CORE(regs.pstate), CORE(regs.sp), TPIDR_EL1,
		VBAR_EL1, SCTLR_EL1, TCR_EL1, TTBR0_EL1, TTBR1_EL1,
	};

	for (int i = 0; i < NR_GUEST_REGS; i++)
		all[i] = get_reg(vm, i <= PERF_GUEST_ARM64_LR ? X(i) :
								rest[i - PERF_GUEST_ARM64_SP]);
	regs->ip = all[PERF_GUEST_ARM64_PC];
	regs->sp = all[PERF_GUEST_ARM64_SP];
	regs->user = !(all[PERF_GUEST_ARM64_PSTATE] & PSR_MODE_MASK);
	regs->root = entry_to_gpa(all[PERF_GUEST_ARM64_TTBR0_EL1 + (regs->sp >> 55 & 1)]);
}
