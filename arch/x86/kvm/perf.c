// SPDX-License-Identifier: GPL-2.0-only
/* Guest profiling on x86. See <linux/kvm_perf_arch.h>. */
#include <linux/kvm_perf_arch.h>

#include "regs.h"
#include "smm.h"
#include "x86.h"

unsigned int kvm_arch_perf_flags(struct kvm_vcpu *vcpu)
{
	const struct kvm_arch *vm = &vcpu->kvm->arch;

	if (vcpu->arch.guest_state_protected || vm->has_private_mem || vm->has_encrypted_mem)
		return PERF_GUEST_PROTECTED;

	return is_guest_mode(vcpu) ? PERF_GUEST_NESTED : 0;
}

bool kvm_arch_perf_snapshot(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu)
{
	u64 *regs = cpu->regs;
	int db, l;

	kvm_x86_call(get_cs_db_l_bits)(vcpu, &db, &l);
	cpu->is_32bit = !l || !is_long_mode(vcpu);

	/* SMM has memslots of its own. */
	if (is_smm(vcpu))
		return false;

	regs[PERF_GUEST_X86_CR0] = kvm_read_cr0(vcpu);
	regs[PERF_GUEST_X86_CR3] = kvm_read_cr3(vcpu);
	regs[PERF_GUEST_X86_CR4] = kvm_read_cr4(vcpu);
	regs[PERF_GUEST_X86_EFER] = vcpu->arch.efer;
	cpu->ip = kvm_rip_read(vcpu);
	cpu->sp = kvm_rsp_read(vcpu);
	cpu->fp = kvm_rbp_read_raw(vcpu);
	cpu->word = sizeof(u64);

	if (cpu->is_32bit) {
		cpu->arch.cs_base = kvm_get_segment_base(vcpu, VCPU_SREG_CS);
		cpu->arch.ss_base = kvm_get_segment_base(vcpu, VCPU_SREG_SS);
		cpu->ip = (u32)(cpu->arch.cs_base + cpu->ip);
		cpu->sp = (u32)(cpu->arch.ss_base + cpu->sp);
		cpu->fp = (u32)cpu->fp;
		/* A 16-bit frame does not say whether its call was near or far. */
		cpu->word = db && regs[PERF_GUEST_X86_CR0] & X86_CR0_PE ? sizeof(u32) : 0;
	}

	return true;
}

void kvm_arch_perf_regs(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu)
{
	struct msr_data msr = { .index = MSR_KERNEL_GS_BASE, .host_initiated = true };
	u64 *regs = cpu->regs;

	/* Only RSP is loaded lazily, and the snapshot has done that. */
	for (int i = 0; i < min(NR_VCPU_GENERAL_PURPOSE_REGS, PERF_GUEST_X86_IP); i++)
		regs[PERF_GUEST_X86_AX + i] = vcpu->arch.regs[i];

	if (IS_ENABLED(CONFIG_X86_64))
		kvm_x86_call(get_msr)(vcpu, &msr);

	regs[PERF_GUEST_X86_IP] = kvm_rip_read(vcpu);
	regs[PERF_GUEST_X86_GS_BASE] = kvm_get_segment_base(vcpu, VCPU_SREG_GS);
	regs[PERF_GUEST_X86_KERNEL_GS_BASE] = msr.data;
}

bool kvm_arch_perf_paging(const struct kvm_perf_cpu *cpu, gva_t gva, u64 root,
			  struct kvm_perf_paging *paging)
{
	u64 cr3 = root ?: cpu->regs[PERF_GUEST_X86_CR3];
	u64 cr4 = cpu->regs[PERF_GUEST_X86_CR4];

	*paging = (struct kvm_perf_paging){ .last = U32_MAX, .page_shift = PAGE_SHIFT };

	if (!(cpu->regs[PERF_GUEST_X86_CR0] & X86_CR0_PG))
		return true;

	if (IS_ENABLED(CONFIG_X86_64) && cpu->regs[PERF_GUEST_X86_EFER] & EFER_LMA) {
		paging->root = cr3 & GENMASK_ULL(51, PAGE_SHIFT);
		paging->root_shift = cr4 & X86_CR4_LA57 ? 48 : 39;
		paging->stride = 9;
		paging->pte_size = sizeof(u64);
		paging->arch.large_shift = 30;
		kvm_perf_select_half(paging, gva);
	} else if (cr4 & X86_CR4_PAE) {
		/* The CPU's copy of the PDPTEs cannot be had without sleeping. */
		paging->root = cr3 & GENMASK(31, 5);
		paging->root_shift = 30;
		paging->stride = 9;
		paging->pte_size = sizeof(u64);
		paging->arch.large_shift = 21;
		paging->arch.open_shift = 30;
	} else {
		paging->root = cr3 & GENMASK(31, PAGE_SHIFT);
		paging->root_shift = 22;
		paging->stride = 10;
		paging->pte_size = sizeof(u32);
		paging->arch.large_shift = cr4 & X86_CR4_PSE ? 22 : 0;
		paging->arch.legacy = true;
	}

	return true;
}

void kvm_arch_perf_counter(struct kvm_vcpu *vcpu, struct perf_guest_vcpu *record)
{
	if (vcpu->arch.guest_tsc_protected)
		return;

	record->offset = vcpu->arch.l1_tsc_offset;
	record->mult = vcpu->arch.l1_tsc_scaling_ratio;
	record->shift = kvm_caps.tsc_scaling_ratio_frac_bits;
}
