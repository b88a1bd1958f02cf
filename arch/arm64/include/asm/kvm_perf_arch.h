/* SPDX-License-Identifier: GPL-2.0-only */
/* See <linux/kvm_perf_arch.h>. */
#ifndef __ARM64_KVM_PERF_ARCH_H__
#define __ARM64_KVM_PERF_ARCH_H__

#include <linux/bitfield.h>
#include <linux/bitops.h>
#include <linux/kvm_types.h>

#include <asm/kvm_pgtable.h>
#include <asm/pgtable-prot.h>

#define KVM_PERF_HAS_32BIT_FRAMES	false

/* The values of a PIRE0_EL1 field that allow reads. */
#define KVM_PERF_PIE_READABLE	(BIT(PIE_R_O) | BIT(PIE_RX_O) | BIT(PIE_RW_O) | \
				 BIT(PIE_RWnX_O) | BIT(PIE_RWX_O) | BIT(PIE_R) | \
				 BIT(PIE_GCS) | BIT(PIE_RX) | BIT(PIE_RW) | BIT(PIE_RWX))

/* Bit 0 of a PIIndex is where AP[1] would be: let every odd one read. */
#define KVM_PERF_AP_PIRE0	0x1010101010101010

#define kvm_arch_perf_untag(gva)	sign_extend64(gva, 55)

struct kvm_arch_perf_cpu {
	/* The bits above an address in each half: its PAC and tag. */
	u64 lower_extra, upper_extra;
	/* PIRE0_EL1, or what stands for AP[1] without permission indirection. */
	u64 pire0;
	bool pie;
};

static __always_inline gva_t kvm_arch_perf_record(const struct kvm_arch_perf_cpu *cpu,
						  u64 fp, unsigned int word)
{
	return kvm_arch_perf_untag(fp);
}

/* XPACLRI would strip by the host's address size. */
static __always_inline u64 kvm_arch_perf_return(const struct kvm_arch_perf_cpu *cpu,
						u64 ra, unsigned int word)
{
	return ra & BIT(55) ? ra | cpu->upper_extra : ra & ~cpu->lower_extra;
}

struct kvm_arch_perf_paging {
	/* An entry's address bits that are in place, and those that move up. */
	u64 addr_low, addr_high;
	u8 addr_high_shift;
	u8 page_shift;
	/* The highest level that can hold a block. */
	u8 block_shift;
	u64 pire0;
	/* The bit by which a table shuts EL0 out, unless those are disabled. */
	u64 table_no_user;
};

static __always_inline bool kvm_arch_perf_pte_valid(const struct kvm_arch_perf_paging *paging,
						    u64 pte, unsigned int shift)
{
	if (likely((pte & PTE_TYPE_MASK) == PTE_TYPE_PAGE))
		return true;

	return pte & PTE_VALID && shift > paging->page_shift && shift <= paging->block_shift;
}

static __always_inline bool kvm_arch_perf_pte_leaf(const struct kvm_arch_perf_paging *paging,
						   u64 pte, unsigned int shift)
{
	return shift == paging->page_shift || (pte & PMD_TYPE_MASK) == PMD_TYPE_SECT;
}

static __always_inline bool kvm_arch_perf_pte_user(const struct kvm_arch_perf_paging *paging,
						   u64 pte, unsigned int shift, bool leaf)
{
	if (!leaf)
		return !(pte & paging->table_no_user);

	return KVM_PERF_PIE_READABLE & BIT((paging->pire0 >> (4 * pte_pi_index(pte))) & PIE_MASK);
}

static __always_inline gpa_t kvm_arch_perf_pte_table(const struct kvm_arch_perf_paging *paging,
						     u64 pte)
{
	return (pte & paging->addr_low) | (pte & paging->addr_high) << paging->addr_high_shift;
}

static __always_inline gpa_t kvm_arch_perf_pte_page(const struct kvm_arch_perf_paging *paging,
						    u64 pte, unsigned int shift, gva_t gva)
{
	return kvm_arch_perf_pte_table(paging, pte);
}

#endif /* __ARM64_KVM_PERF_ARCH_H__ */
