/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_PERF_READER_H
#define __KVM_PERF_READER_H

#include <linux/kvm_perf_arch.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "ram.h"

/* The unit of translation: no guest or host has smaller pages. */
#define KVM_PERF_PAGE_SIZE	SZ_4K
#define kvm_perf_offset(addr)	((unsigned int)(addr) & (KVM_PERF_PAGE_SIZE - 1))

/* Whose pages a reader may see. */
#define KVM_PERF_USER_PAGES	BIT(0)
#define KVM_PERF_KERNEL_PAGES	BIT(1)

/* A table on the way to an address. */
struct kvm_perf_level {
	gpa_t table;
	u8 shift;
	/* Whether the entries that lead here let user mode read. */
	bool user;
};

/*
 * Reads guest-virtual memory for one sample, so that what it remembers never
 * needs invalidating. Page faults must be disabled while it is in use.
 *
 * Its functions return 0, or the enum perf_guest_chain_end that says why not.
 */
struct kvm_perf_reader {
	const struct kvm_perf_ram *ram;
	struct kvm_perf_paging paging;
	u8 pages;

	/* The last range that was hit. */
	struct perf_guest_memslot range;
	/* The last table that was read, on the way to @offset from paging.base. */
	struct kvm_perf_level level;
	gva_t offset;
	/* The last page that was mapped, if @hva is set. */
	gva_t page;
	const void __user *hva;
};

static inline void kvm_perf_reader_init(struct kvm_perf_reader *reader,
					const struct kvm_perf_ram *ram)
{
	reader->ram = ram;
	reader->range.gpa = 0;
	reader->range.size = 0;
}

int kvm_perf_open(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		  gva_t gva, u64 root);
int kvm_perf_open_stack(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu);
int kvm_perf_translate(struct kvm_perf_reader *reader, gva_t gva, gpa_t *gpa);
const void __user *kvm_perf_gpa_to_hva(struct kvm_perf_reader *reader, gpa_t gpa);

/* Make reader->hva the start of the page that holds @gva. */
int kvm_perf_map(struct kvm_perf_reader *reader, gva_t gva);

#define kvm_perf_unsafe_get(val, hva, size, label)			\
do {									\
	if ((size) == sizeof(u32))					\
		unsafe_get_user(val, (const u32 __user *)(hva), label);	\
	else								\
		unsafe_get_user(val, (const u64 __user *)(hva), label);	\
} while (0)

static __always_inline int kvm_perf_read_hva(const void __user *hva, unsigned int size,
					     u64 *val)
{
	scoped_user_read_access_size(hva, size, fault)
		kvm_perf_unsafe_get(*val, hva, size, fault);
	return 0;
fault:
	return PERF_GUEST_END_FAULT;
}

/* Append the callers of cpu->ip. Returns an enum perf_guest_chain_end. */
int kvm_perf_unwind(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		    struct perf_callchain_entry_ctx *chain);

#endif /* __KVM_PERF_READER_H */
