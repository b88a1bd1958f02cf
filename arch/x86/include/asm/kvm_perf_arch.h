/* SPDX-License-Identifier: GPL-2.0-only */
/* See <linux/kvm_perf_arch.h>. */
#ifndef _ASM_X86_KVM_PERF_ARCH_H
#define _ASM_X86_KVM_PERF_ARCH_H

#include <linux/bitfield.h>
#include <linux/kvm_types.h>

#include <asm/pgtable_types.h>

#define KVM_PERF_HAS_32BIT_FRAMES	IS_ENABLED(CONFIG_X86_64)

struct kvm_arch_perf_cpu {
	/* Outside 64-bit mode. */
	u32 cs_base, ss_base;
};

static __always_inline gva_t kvm_arch_perf_record(const struct kvm_arch_perf_cpu *cpu,
						  u64 fp, unsigned int word)
{
	return word == sizeof(u64) ? fp : (u32)(cpu->ss_base + fp);
}

static __always_inline u64 kvm_arch_perf_return(const struct kvm_arch_perf_cpu *cpu,
						u64 ra, unsigned int word)
{
	return word == sizeof(u64) || !ra ? ra : (u32)(cpu->cs_base + ra);
}

struct kvm_arch_perf_paging {
	/* The highest level at which PS makes a large page, or 0. */
	u8 large_shift;
	/* A level without a U/S bit: that of PAE's PDPTEs, or 0. */
	u8 open_shift;
	/* 32-bit paging, where PS is ignored unless CR4.PSE is set. */
	bool legacy;
};

static __always_inline bool kvm_arch_perf_pte_valid(const struct kvm_arch_perf_paging *paging,
						    u64 pte, unsigned int shift)
{
	if (unlikely(pte & _PAGE_PSE) && shift > paging->large_shift && !paging->legacy)
		return false;

	return pte & _PAGE_PRESENT;
}

static __always_inline bool kvm_arch_perf_pte_leaf(const struct kvm_arch_perf_paging *paging,
						   u64 pte, unsigned int shift)
{
	return shift == PAGE_SHIFT || (pte & _PAGE_PSE && paging->large_shift);
}

static __always_inline bool kvm_arch_perf_pte_user(const struct kvm_arch_perf_paging *paging,
						   u64 pte, unsigned int shift, bool leaf)
{
	return pte & _PAGE_USER || shift == paging->open_shift;
}

static __always_inline gpa_t kvm_arch_perf_pte_table(const struct kvm_arch_perf_paging *paging,
						     u64 pte)
{
	return pte & GENMASK_ULL(51, PAGE_SHIFT);
}

static __always_inline gpa_t kvm_arch_perf_pte_page(const struct kvm_arch_perf_paging *paging,
						    u64 pte, unsigned int shift, gva_t gva)
{
	gpa_t gpa = kvm_arch_perf_pte_table(paging, pte);

	/* PSE-36 keeps bits 39:32 of a 4 MiB page's address in its low bits. */
	if (paging->legacy && shift > PAGE_SHIFT)
		gpa |= FIELD_GET(GENMASK_ULL(20, 13), pte) << 32;

	return gpa;
}

#endif /* _ASM_X86_KVM_PERF_ARCH_H */
