// SPDX-License-Identifier: GPL-2.0-only
#include "processor.h"
#include "stack_guest.h"

#define LEAF		STACK_MODE_ARCH(0)
#define RETURNED	STACK_MODE_ARCH(1)

#define NAPOT_SHIFT	16

const struct stack_mode stack_modes[] = {
	{ "Sv39", 39, 12, 12 },
	{ "Sv48", 48, 12, 12 },
	{ "Sv57", 57, 12, 12 },
	{ "Sv39, RAM above 4G", 39, 12, 12, 0, SZ_4G },
	{ "Sv39, megapages", 39, 12, 21 },
	{ "Sv39, gigapages", 39, 12, 30, 0, SZ_1G },
	{ "Sv39, Svnapot", 39, 12, NAPOT_SHIFT },
	{ "bare", 0, 0, 0, 0, SZ_2G },
	{ "leaf that saves no return address", 39, 12, 12, LEAF },
	{ "caller that a call has returned to", 39, 12, 12, RETURNED },
	{}
};

#define UNCOMPRESSED(insns) \
	".option push\n.option norvc\n.option norelax\n" insns "\n.option pop"

#define PROLOGUE(saves)								\
	"addi sp, sp, -16\n"							\
	saves									\
	"addi s0, sp, 16\n"							\
	"sub sp, sp, a1\n"

#define SAVE_RECORD	"sd ra, 8(sp)\nsd s0, 0(sp)\n"

/* At 24 bytes each, return addresses are aligned as frame pointers are. */
STACK_CODE(stack_function, UNCOMPRESSED(PROLOGUE(SAVE_RECORD) "jal 1f\n1:"));
STACK_CODE(stack_innermost, UNCOMPRESSED(PROLOGUE(SAVE_RECORD)));
STACK_CODE(stack_leaf, UNCOMPRESSED(PROLOGUE("sd s0, 8(sp)\n")));
STACK_CODE(stack_spin, UNCOMPRESSED("1: addi s1, s1, 1\nj 1b"));
STACK_CODE(stack_halt, UNCOMPRESSED("1: wfi\nj 1b"));
/* sbi_get_spec_version() */
STACK_CODE(stack_exit, UNCOMPRESSED("li a7, 0x10\nli a6, 0\n1: ecall\nj 1b"));

struct stack_arch_code stack_arch_code(const struct stack_mode *mode)
{
	struct stack_arch_code code = { &stack_function, &stack_innermost, &stack_spin };

	if (mode->flags & LEAF)
		code.innermost = &stack_leaf;
	/* This leaves RA pointing into the innermost function itself. */
	if (mode->flags & RETURNED)
		code.innermost = &stack_function;
	return code;
}

u64 stack_arch_pte(struct stack_guest *g, gpa_t gpa, unsigned int level, unsigned int flags)
{
	u64 pte = PGTBL_PTE_VALID_MASK;

	if (!(flags & STACK_PTE_TABLE)) {
		pte |= PGTBL_PTE_PERM_MASK;
		if (flags & STACK_PTE_USER)
			pte |= PGTBL_PTE_USER_MASK;
		if (flags & STACK_PTE_OLD)
			pte &= ~(PGTBL_PTE_ACCESSED_MASK | PGTBL_PTE_DIRTY_MASK);
		if (g->cfg.mode->map_shift == NAPOT_SHIFT) {
			pte |= BIT_ULL(63);
			gpa = align_down(gpa, BIT(NAPOT_SHIFT)) | BIT(NAPOT_SHIFT - 1);
		}
	}
	return pte | gpa >> PGTBL_PAGE_SIZE_SHIFT << PGTBL_PTE_ADDR_SHIFT;
}

struct kvm_vm *stack_arch_vm_create(const struct stack_mode *mode)
{
	return vm_create_barebones();
}

bool stack_arch_vcpu_setup(struct stack_guest *g, gva_t record, u64 locals)
{
	struct kvm_vcpu *vcpu = g->vcpu;

	if (g->cfg.mode->map_shift == NAPOT_SHIFT &&
	    !__vcpu_has_isa_ext(vcpu, KVM_RISCV_ISA_EXT_SVNAPOT))
		return false;

	if (g->levels) {
		u64 satp_mode = (SATP_MODE_39 >> SATP_MODE_SHIFT) + g->levels - 3;

		if (satp_mode > vcpu_get_reg(vcpu, RISCV_CONFIG_REG(satp_mode)))
			return false;
		vcpu_set_reg(vcpu, RISCV_GENERAL_CSR_REG(satp),
			     satp_mode << SATP_MODE_SHIFT | 0x42UL << SATP_ASID_SHIFT |
			     g->root >> PGTBL_PAGE_SIZE_SHIFT);
	}

	vcpu_set_reg(vcpu, RISCV_CORE_REG(mode), g->cfg.user ? KVM_RISCV_MODE_U : KVM_RISCV_MODE_S);
	vcpu_set_reg(vcpu, RISCV_CORE_REG(regs.sp), record + 2 * g->word_size);
	vcpu_set_reg(vcpu, RISCV_CORE_REG(regs.a1), locals);
	return true;
}

gva_t stack_arch_get_pc(struct stack_guest *g)
{
	return vcpu_get_reg(g->vcpu, RISCV_CORE_REG(regs.pc));
}

void stack_arch_set_pc(struct stack_guest *g, gva_t pc)
{
	vcpu_arch_set_entry_point(g->vcpu, (void *)pc);
}

u64 stack_arch_spins(struct stack_guest *g)
{
	return vcpu_get_reg(g->vcpu, RISCV_CORE_REG(regs.s1));
}
