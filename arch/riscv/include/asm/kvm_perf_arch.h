/* SPDX-License-Identifier: GPL-2.0-only */
/* See <linux/kvm_perf_arch.h>. */
#ifndef __RISCV_KVM_PERF_ARCH_H__
#define __RISCV_KVM_PERF_ARCH_H__

#include <linux/kvm_types.h>
#include <linux/pgtable.h>

#define KVM_PERF_HAS_32BIT_FRAMES	false
#define __KVM_HAVE_ARCH_PERF_LEAF

struct kvm_arch_perf_cpu {
};

/* The frame pointer is the stack pointer at the call: the record is below. */
static __always_inline gva_t kvm_arch_perf_record(const struct kvm_arch_perf_cpu *cpu,
						  u64 fp, unsigned int word)
{
	return fp - 2 * word;
}

static __always_inline u64 kvm_arch_perf_return(const struct kvm_arch_perf_cpu *cpu,
						u64 ra, unsigned int word)
{
	return ra;
}

struct kvm_arch_perf_paging {
};

static __always_inline bool kvm_arch_perf_pte_valid(const struct kvm_arch_perf_paging *paging,
						    u64 pte, unsigned int shift)
{
	return pte & _PAGE_PRESENT;
}

static __always_inline bool kvm_arch_perf_pte_leaf(const struct kvm_arch_perf_paging *paging,
						   u64 pte, unsigned int shift)
{
	return pte & _PAGE_LEAF;
}

static __always_inline bool kvm_arch_perf_pte_user(const struct kvm_arch_perf_paging *paging,
						   u64 pte, unsigned int shift, bool leaf)
{
	return !leaf || pte & _PAGE_USER;
}

static __always_inline gpa_t kvm_arch_perf_pte_table(const struct kvm_arch_perf_paging *paging,
						     u64 pte)
{
	return (pte & _PAGE_PFN_MASK) << (PAGE_SHIFT - _PAGE_PFN_SHIFT);
}

static __always_inline gpa_t kvm_arch_perf_pte_page(const struct kvm_arch_perf_paging *paging,
						    u64 pte, unsigned int shift, gva_t gva)
{
	gpa_t gpa = kvm_arch_perf_pte_table(paging, pte);

#ifdef CONFIG_64BIT
	/* Svnapot has one size, and spends the low bits of the PPN on naming it. */
	if (pte & _PAGE_NAPOT) {
		gpa_t within = napot_cont_size(NAPOT_CONT64KB_ORDER) - 1;

		gpa = (gpa & ~within) | (gva & within);
	}
#endif
	return gpa;
}

#endif /* __RISCV_KVM_PERF_ARCH_H__ */
