// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitfield.h>

#include "processor.h"
#include "stack_guest.h"

#define PAC		STACK_MODE_ARCH(0)
#define TAGGED		STACK_MODE_ARCH(1)

#define HIGH_RAM	(0xdULL << 48)

const struct stack_mode stack_modes[] = {
	{ "4K, 48-bit", 48, 12, 12 },
	{ "4K, 39-bit", 39, 12, 12 },
	{ "4K, 52-bit", 52, 12, 12 },
	{ "4K, 52-bit, RAM above 48 bits", 52, 12, 12, 0, HIGH_RAM },
	{ "4K, contiguous pages", 48, 12, 16 },
	{ "4K, 2M blocks", 48, 12, 21 },
	{ "4K, 1G blocks", 39, 12, 30, 0, SZ_1G },
	{ "16K, 39-bit", 39, 14, 14 },
	{ "16K, 48-bit", 48, 14, 14 },
	{ "16K, 52-bit", 52, 14, 14 },
	{ "16K, 32M blocks", 48, 14, 25, 0, SZ_1G },
	{ "64K, 39-bit", 39, 16, 16 },
	{ "64K, 48-bit", 48, 16, 16 },
	{ "64K, 52-bit", 52, 16, 16 },
	{ "64K, 52-bit, RAM above 48 bits", 52, 16, 16, 0, HIGH_RAM },
	{ "64K, 512M blocks", 48, 16, 29, 0, SZ_1G },
	{ "MMU off", 0, 0, 0, 0, SZ_1G },
	{ "pointer authentication, 39-bit", 39, 12, 12, PAC },
	{ "pointer authentication, 48-bit", 48, 12, 12, PAC },
	{ "pointer authentication, 52-bit", 52, 16, 16, PAC },
	{ "tagged frame pointers", 48, 12, 12, TAGGED },
	{ "pointer authentication and tags", 39, 12, 12, PAC | TAGGED },
	{ "AArch32", 48, 12, 12, STACK_MODE_32BIT | STACK_MODE_IP_ONLY | STACK_MODE_USER_ONLY },
	{}
};

/* PACIASP does nothing unless it is enabled.  X2 flips the bits of the tag. */
#define PROLOGUE								\
	"hint #25\n"								\
	"stp x29, x30, [sp, #-16]!\n"						\
	"mov x29, sp\n"								\
	"eor x29, x29, x2\n"							\
	"sub sp, sp, x1\n"

STACK_CODE(stack_function, PROLOGUE "bl 1f\n1:");
STACK_CODE(stack_innermost, PROLOGUE);
STACK_CODE(stack_spin, "1: add x19, x19, #1\nb 1b");
STACK_CODE(stack_halt, "1: wfi\nb 1b");
/* SMCCC_VERSION */
STACK_CODE(stack_exit, "1: mov x0, #0x80000000\nhvc #0\nb 1b");

/* push {fp, lr}; mov fp, sp; sub sp, sp, r1 */
#define PROLOGUE_A32	".long 0xe92d4800, 0xe1a0b00d, 0xe04dd001\n"

/* bl .+4 */
STACK_CODE(stack_function_a32, PROLOGUE_A32 ".long 0xebffffff");
STACK_CODE(stack_innermost_a32, PROLOGUE_A32);
/* b . */
STACK_CODE(stack_spin_a32, ".long 0xeafffffe");

struct stack_arch_code stack_arch_code(const struct stack_mode *mode)
{
	if (mode->flags & STACK_MODE_32BIT)
		return (struct stack_arch_code) {
			&stack_function_a32, &stack_innermost_a32, &stack_spin_a32
		};
	return (struct stack_arch_code) { &stack_function, &stack_innermost, &stack_spin };
}

static bool uses_lpa2(const struct stack_mode *mode)
{
	return mode->va_bits == 52 && mode->page_shift != 16;
}

u64 stack_arch_pte(struct stack_guest *g, gpa_t gpa, unsigned int level, unsigned int flags)
{
	const u64 el0 = BIT(6), contiguous = BIT_ULL(52);
	const struct stack_mode *mode = g->cfg.mode;
	u64 pte = PTE_VALID;

	if (uses_lpa2(mode))
		pte |= (gpa & GENMASK_ULL(49, 0)) | gpa >> 50 << PTE_ADDR_51_50_LPA2_SHIFT;
	else
		pte |= (gpa & GENMASK_ULL(47, 0)) | gpa >> 48 << PTE_ADDR_51_48_SHIFT;

	if (flags & STACK_PTE_TABLE)
		return pte | PMD_TYPE_TABLE;

	if (!level)
		pte |= PTE_TYPE_PAGE | (mode->map_shift > mode->page_shift ? contiguous : 0);
	if (!uses_lpa2(mode))
		pte |= PTE_SHARED;
	if (flags & STACK_PTE_USER)
		pte |= el0;
	if (!(flags & STACK_PTE_OLD))
		pte |= PTE_AF;
	return pte | PTE_ATTRINDX(MT_NORMAL);
}

struct kvm_vm *stack_arch_vm_create(const struct stack_mode *mode)
{
	if ((mode->flags & PAC) && !kvm_has_cap(KVM_CAP_ARM_PTRAUTH_ADDRESS))
		return NULL;
	if (mode->ram != HIGH_RAM)
		return vm_create_barebones();
	if (kvm_check_cap(KVM_CAP_ARM_VM_IPA_SIZE) < 52)
		return NULL;
	return ____vm_create(VM_SHAPE(VM_MODE_P52V48_4K));
}

#define id_field(vcpu, reg, field) \
	FIELD_GET(reg##_##field##_MASK, vcpu_get_reg(vcpu, KVM_ARM64_SYS_REG(SYS_##reg)))

static bool vcpu_has_mode(struct kvm_vcpu *vcpu, const struct stack_mode *mode)
{
	u64 gran4 = id_field(vcpu, ID_AA64MMFR0_EL1, TGRAN4);
	u64 gran16 = id_field(vcpu, ID_AA64MMFR0_EL1, TGRAN16);
	u64 gran64 = id_field(vcpu, ID_AA64MMFR0_EL1, TGRAN64);
	bool wide = mode->va_bits == 52;

	if ((mode->flags & STACK_MODE_32BIT) &&
	    id_field(vcpu, ID_AA64PFR0_EL1, EL0) != ID_AA64PFR0_EL1_EL0_AARCH32)
		return false;

	switch (mode->page_shift) {
	case 12:
		return wide ? gran4 == ID_AA64MMFR0_EL1_TGRAN4_52_BIT :
			      gran4 != ID_AA64MMFR0_EL1_TGRAN4_NI;
	case 14:
		return wide ? gran16 == ID_AA64MMFR0_EL1_TGRAN16_52_BIT :
			      gran16 != ID_AA64MMFR0_EL1_TGRAN16_NI;
	case 16:
		return gran64 != ID_AA64MMFR0_EL1_TGRAN64_NI &&
		       (!wide || id_field(vcpu, ID_AA64MMFR2_EL1, VARange));
	default:
		return true;
	}
}

/* The bits of TCR_EL1 for one half of the address space. */
static u64 tcr_half(bool upper, unsigned int va_bits, unsigned int page_shift)
{
	static const u8 tg0[] = { [12] = 0, [14] = 2, [16] = 1 };
	static const u8 tg1[] = { [12] = 2, [14] = 1, [16] = 3 };
	u64 tcr = TCR_T0SZ(va_bits) | TCR_IRGN0_WBWA | TCR_ORGN0_WBWA | TCR_SH0_INNER;

	tcr |= (upper ? tg1 : tg0)[page_shift] << TCR_TG0_SHIFT;
	return upper ? tcr << 16 : tcr;
}

static void setup_paging(struct stack_guest *g)
{
	const struct stack_mode *mode = g->cfg.mode;
	bool upper = !g->cfg.user;
	u64 asid = 0x42ULL << 48;
	u64 tcr, ttbr;

	/* The unused half differs in every way, lest KVM get by with the wrong one. */
	tcr = tcr_half(upper, mode->va_bits, mode->page_shift) |
	      tcr_half(!upper, 42, mode->page_shift == 12 ? 16 : 12);
	tcr |= mode->va_bits == 52 ? TCR_IPS_52_BITS : TCR_IPS_40_BITS;
	if (uses_lpa2(mode))
		tcr |= TCR_DS;
	if (mode->flags & TAGGED)
		tcr |= upper ? TCR_TBI1 : TCR_TBI1 >> 1;

	ttbr = (g->root & GENMASK_ULL(47, 0)) | g->root >> 48 << 2 | asid;

	vcpu_set_reg(g->vcpu, KVM_ARM64_SYS_REG(SYS_TCR_EL1), tcr);
	vcpu_set_reg(g->vcpu, KVM_ARM64_SYS_REG(SYS_MAIR_EL1), DEFAULT_MAIR_EL1);
	vcpu_set_reg(g->vcpu, KVM_ARM64_SYS_REG(SYS_TTBR0_EL1), upper ? asid : ttbr);
	vcpu_set_reg(g->vcpu, KVM_ARM64_SYS_REG(SYS_TTBR1_EL1), upper ? ttbr : asid);
}

bool stack_arch_vcpu_setup(struct stack_guest *g, gva_t record, u64 locals)
{
	const struct stack_mode *mode = g->cfg.mode;
	gva_t sp = record + 2 * g->word_size;
	struct kvm_vcpu *vcpu = g->vcpu;
	u64 sctlr;

	vm_ioctl(g->vm, KVM_ARM_PREFERRED_TARGET, &vcpu->init);
	if (mode->flags & PAC)
		vcpu->init.features[0] |= BIT(KVM_ARM_VCPU_PTRAUTH_ADDRESS) |
					  BIT(KVM_ARM_VCPU_PTRAUTH_GENERIC);
	vcpu_ioctl(vcpu, KVM_ARM_VCPU_INIT, &vcpu->init);
	if (!vcpu_has_mode(vcpu, mode))
		return false;

	/* Records need only be aligned to 8 bytes, and here so is the stack. */
	sctlr = vcpu_get_reg(vcpu, KVM_ARM64_SYS_REG(SYS_SCTLR_EL1));
	sctlr &= ~(SCTLR_EL1_SA | SCTLR_EL1_SA0);
	if (mode->va_bits) {
		setup_paging(g);
		sctlr |= SCTLR_ELx_M | SCTLR_ELx_C | SCTLR_ELx_I;
	}
	if (mode->flags & PAC)
		sctlr |= SCTLR_ELx_ENIA;
	vcpu_set_reg(vcpu, KVM_ARM64_SYS_REG(SYS_SCTLR_EL1), sctlr);

	if (mode->flags & STACK_MODE_32BIT) {
		vcpu_set_reg(vcpu, ARM64_CORE_REG(regs.pstate), PSR_MODE32_BIT);
		vcpu_set_reg(vcpu, ARM64_CORE_REG(regs.regs[13]), sp);
	} else if (g->cfg.user) {
		vcpu_set_reg(vcpu, ARM64_CORE_REG(regs.pstate), PSR_MODE_EL0t);
		vcpu_set_reg(vcpu, ARM64_CORE_REG(regs.sp), sp);
	} else {
		vcpu_set_reg(vcpu, ARM64_CORE_REG(sp_el1), sp);
	}

	vcpu_args_set(vcpu, 3, 0UL, locals, mode->flags & TAGGED ? 0x5aUL << 56 : 0UL);
	return true;
}

gva_t stack_arch_get_pc(struct stack_guest *g)
{
	return vcpu_get_reg(g->vcpu, ARM64_CORE_REG(regs.pc));
}

void stack_arch_set_pc(struct stack_guest *g, gva_t pc)
{
	vcpu_arch_set_entry_point(g->vcpu, (void *)pc);
}

u64 stack_arch_spins(struct stack_guest *g)
{
	return vcpu_get_reg(g->vcpu, ARM64_CORE_REG(regs.regs[19]));
}
