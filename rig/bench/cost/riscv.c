// SPDX-License-Identifier: GPL-2.0
#include "one-reg.h"

#define REG(type, index) (KVM_REG_RISCV | KVM_REG_SIZE_U64 | (type) | (index))
#define CORE(name)	REG(KVM_REG_RISCV_CORE, KVM_REG_RISCV_CORE_REG(name))
#define CSR(name)	REG(KVM_REG_RISCV_CSR, KVM_REG_RISCV_CSR_REG(name))
#define CONFIG(name)	REG(KVM_REG_RISCV_CONFIG, KVM_REG_RISCV_CONFIG_REG(name))

/* Sv48 is mode 9, and Sv57 mode 10. */
#define SATP_MODE_BIAS	5
#define SATP_MODE_SHIFT	60
#define SATP_PPN	((1UL << 44) - 1)

/* The hypercall is the SBI's get_spec_version. */
asm(".pushsection .rodata\n"
".option push\n"
".option norelax\n"
".balign 4\n"
".globl guest_code, guest_code_end\n"
"guest_code:\n"
"0:	li	t0, 0x8000\n"
"	ld	t1, 8(t0)\n"
"	ld	t0, 0(t0)\n"
"	bnez	t1, 2f\n"
"1:\n" PADDING
"	addi	t0, t0, -1\n"
"	bnez	t0, 1b\n"
"	j	3f\n"
"2:	li	a7, 0x10\n"
"	li	a6, 0\n"
"	ecall\n"
"	addi	t0, t0, -1\n"
"	bnez	t0, 2b\n"
"	j	3f\n"
"	.org	guest_code + 0x100\n"
"3:	li	t0, 0x1000000\n"
"	sw	zero, 0(t0)\n"
"	j	0b\n"
"guest_code_end:\n"
".option pop\n"
".popsection");

int arch_max_levels(struct vm *vm)
{
	return get_reg(vm, CONFIG(satp_mode)) - SATP_MODE_BIAS;
}

void arch_init_vcpu(struct vm *vm, u64 fp, u64 sp)
{
	set_reg(vm, CSR(satp), (u64)(vm->levels + SATP_MODE_BIAS) << SATP_MODE_SHIFT |
			       vm->root >> PAGE_SHIFT);
	set_reg(vm, CORE(regs.pc), GUEST_CODE);
	set_reg(vm, CORE(regs.sp), sp);
	set_reg(vm, CORE(regs.s0), fp);
}

void arch_prepare_sampling(struct vm *vm, bool on)
{
}

/* The IP's half is taken to tell the mode. */
void arch_get_regs(struct vm *vm, struct guest_regs *regs)
{
	regs->ip = get_reg(vm, CORE(regs.pc));
	regs->fp = get_reg(vm, CORE(regs.s0));
	regs->user = !(regs->ip >> 63);
	regs->root = (get_reg(vm, CSR(satp)) & SATP_PPN) << PAGE_SHIFT;
}

void arch_get_all_regs(struct vm *vm, struct guest_regs *regs, u64 *all)
{
	for (int i = 0; i < PERF_GUEST_RISCV_SATP; i++)
		all[i] = get_reg(vm, CORE(regs.pc) + i);
	all[PERF_GUEST_RISCV_SATP] = get_reg(vm, CSR(satp));
	all[PERF_GUEST_RISCV_SSCRATCH] = get_reg(vm, CSR(sscratch));
	all[PERF_GUEST_RISCV_STVEC] = get_reg(vm, CSR(stvec));
	all[PERF_GUEST_RISCV_SEPC] = get_reg(vm, CSR(sepc));

	regs->ip = all[PERF_GUEST_RISCV_PC];
	regs->sp = all[PERF_GUEST_RISCV_SP];
	regs->user = !(regs->ip >> 63);
	regs->root = (all[PERF_GUEST_RISCV_SATP] & SATP_PPN) << PAGE_SHIFT;
}
