// SPDX-License-Identifier: GPL-2.0-only
/* Guest profiling on arm64. See <linux/kvm_perf_arch.h>. */
#include <linux/kvm_perf_arch.h>

#include <asm/kvm_emulate.h>
#include <asm/kvm_nested.h>

/* APTable[0] */
#define TABLE_NO_USER		BIT(61)

unsigned int kvm_arch_perf_flags(struct kvm_vcpu *vcpu)
{
	/* After an interrupt pKVM syncs just PC and PSTATE, or else keeps secrets. */
	if (is_protected_kvm_enabled())
		return PERF_GUEST_PROTECTED;

	return is_nested_ctxt(vcpu) ? PERF_GUEST_NESTED : 0;
}

/*
 * The registers that the guest ran with are in one known place, and those of a
 * virtual EL2 are there in their EL1 format. That saves vcpu_read_sys_reg()'s
 * search, which would cost more than the walk.
 */
#define read_el1(vcpu, reg, sysreg) \
	(has_vhe() ? read_sysreg_s(sysreg) : ctxt_sys_reg(&(vcpu)->arch.ctxt, reg))

/* A TxSZ that is out of range may fault or be clamped; clamp it. */
static unsigned int va_bits(u64 tcr, bool upper)
{
	unsigned int txsz = upper ? FIELD_GET(TCR_T1SZ_MASK, tcr) : FIELD_GET(TCR_T0SZ_MASK, tcr);

	return 64 - clamp(txsz, 12, 47);
}

static u64 stack_pointer(struct kvm_vcpu *vcpu)
{
	if (vcpu_mode_is_32bit(vcpu) || !(*vcpu_cpsr(vcpu) & PSR_MODE_THREAD_BIT))
		return vcpu_gp_regs(vcpu)->sp;

	return read_el1(vcpu, SP_EL1, SYS_SP_EL1);
}

bool kvm_arch_perf_snapshot(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu)
{
	u64 *regs = cpu->regs;
	u64 sctlr, tcr;

	cpu->is_32bit = vcpu_mode_is_32bit(vcpu);
	if (vcpu_el1_is_32bit(vcpu))
		return false;

	sctlr = read_el1(vcpu, SCTLR_EL1, SYS_SCTLR_EL12);
	if (sctlr & (SCTLR_ELx_EE | (cpu->user ? SCTLR_EL1_E0E : 0)))
		return false;

	tcr = read_el1(vcpu, TCR_EL1, SYS_TCR_EL12);
	regs[PERF_GUEST_ARM64_SCTLR_EL1] = sctlr;
	regs[PERF_GUEST_ARM64_TCR_EL1] = tcr;
	regs[PERF_GUEST_ARM64_TTBR0_EL1] = read_el1(vcpu, TTBR0_EL1, SYS_TTBR0_EL12);
	regs[PERF_GUEST_ARM64_TTBR1_EL1] = read_el1(vcpu, TTBR1_EL1, SYS_TTBR1_EL12);
	regs[PERF_GUEST_ARM64_SP] = stack_pointer(vcpu);

	cpu->ip = *vcpu_pc(vcpu);
	cpu->sp = kvm_arch_perf_untag(regs[PERF_GUEST_ARM64_SP]);
	cpu->fp = vcpu_gp_regs(vcpu)->regs[29];
	/* AArch32's frames differ between A32 and T32, and between compilers. */
	cpu->word = cpu->is_32bit ? 0 : sizeof(u64);

	/* With the MMU off, TCR_EL1 may hold anything. */
	if (!(sctlr & SCTLR_ELx_M))
		tcr = 0;
	cpu->arch.lower_extra = ~0UL << va_bits(tcr, false);
	cpu->arch.upper_extra = ~0UL << va_bits(tcr, true);

	cpu->arch.pie = cpus_have_final_cap(ARM64_HAS_S1PIE) && kvm_has_s1pie(vcpu->kvm) &&
			read_el1(vcpu, TCR2_EL1, SYS_TCR2_EL12) & TCR2_EL1_PIE;
	cpu->arch.pire0 = cpu->arch.pie ? read_el1(vcpu, PIRE0_EL1, SYS_PIRE0_EL12) :
					  KVM_PERF_AP_PIRE0;

	return true;
}

void kvm_arch_perf_regs(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu)
{
	const struct user_pt_regs *gprs = vcpu_gp_regs(vcpu);
	u64 *regs = cpu->regs;

	memcpy(&regs[PERF_GUEST_ARM64_X0], gprs->regs, sizeof(gprs->regs));
	regs[PERF_GUEST_ARM64_PC] = gprs->pc;
	regs[PERF_GUEST_ARM64_PSTATE] = gprs->pstate;
	regs[PERF_GUEST_ARM64_SP_EL0] = gprs->sp;
	regs[PERF_GUEST_ARM64_TPIDR_EL1] = read_el1(vcpu, TPIDR_EL1, SYS_TPIDR_EL1);
	regs[PERF_GUEST_ARM64_VBAR_EL1] = read_el1(vcpu, VBAR_EL1, SYS_VBAR_EL12);
}

/* Returns whether output addresses have 52 bits. */
static bool set_entry_format(struct kvm_arch_perf_paging *format, u64 tcr,
			     unsigned int page_shift)
{
	unsigned int stride = page_shift - 3;

	format->page_shift = page_shift;
	format->block_shift = page_shift + (page_shift == 12 ? 2 : 1) * stride;
	format->addr_low = GENMASK(47, page_shift);
	format->addr_high = 0;
	format->addr_high_shift = 0;

	if (page_shift == 16) {
		if (FIELD_GET(TCR_IPS_MASK, tcr) != ID_AA64MMFR0_EL1_PARANGE_52)
			return false;
		format->addr_high = KVM_PTE_ADDR_51_48;
		format->addr_high_shift = 48 - __bf_shf(KVM_PTE_ADDR_51_48);
	} else {
		if (!(tcr & TCR_DS))
			return false;
		format->addr_low = GENMASK(49, page_shift);
		format->addr_high = KVM_PTE_ADDR_51_50_LPA2;
		format->addr_high_shift = 50 - __bf_shf(KVM_PTE_ADDR_51_50_LPA2);
	}

	format->block_shift += stride;
	return true;
}

bool kvm_arch_perf_paging(const struct kvm_perf_cpu *cpu, gva_t gva, u64 root,
			  struct kvm_perf_paging *paging)
{
	u64 ttbr, tcr = cpu->regs[PERF_GUEST_ARM64_TCR_EL1];
	unsigned int page_shift, bits, align;
	bool upper = gva & BIT(55);

	if (!(cpu->regs[PERF_GUEST_ARM64_SCTLR_EL1] & SCTLR_ELx_M)) {
		*paging = (struct kvm_perf_paging){ .last = GENMASK(51, 0) };
		return true;
	}

	if (tcr & (upper ? TCR_EPD1_MASK : TCR_EPD0_MASK))
		return false;

	if (upper) {
		ttbr = root ?: cpu->regs[PERF_GUEST_ARM64_TTBR1_EL1];
		page_shift = tcr_to_tg1_pgshift(tcr);
	} else {
		ttbr = cpu->regs[PERF_GUEST_ARM64_TTBR0_EL1];
		page_shift = tcr_to_tg0_pgshift(tcr);
	}

	bits = va_bits(tcr, upper);
	paging->last = BIT(bits) - 1;
	paging->base = upper ? ~paging->last : 0;
	paging->page_shift = page_shift;
	paging->stride = page_shift - 3;
	paging->pte_size = sizeof(u64);
	paging->root_shift = page_shift + rounddown(bits - 1 - page_shift, paging->stride);

	/* The top table is aligned to its size. */
	align = bits - paging->root_shift + 3;
	if (set_entry_format(&paging->arch, tcr, page_shift))
		paging->root = (ttbr & GENMASK(47, 6) & (~0UL << align)) |
			       FIELD_GET(GENMASK(5, 2), ttbr) << 48;
	else
		paging->root = ttbr & GENMASK(47, 0) & (~0UL << align);

	paging->arch.pire0 = cpu->arch.pire0;
	paging->arch.table_no_user = TABLE_NO_USER;
	if (cpu->arch.pie || tcr & (upper ? TCR_HPD1 : TCR_HPD0))
		paging->arch.table_no_user = 0;

	return true;
}

void kvm_arch_perf_counter(struct kvm_vcpu *vcpu, struct perf_guest_vcpu *record)
{
	record->offset = vcpu->perf.counter_offset;
	record->mult = 1;
}
