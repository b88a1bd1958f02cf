/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What an architecture provides to select KVM_GUEST_PROFILING. Unless noted, it
 * runs in the interrupt that made the guest exit, which may be an NMI.
 *
 * <asm/kvm_perf_arch.h> has the part that is inlined into the loops:
 *
 * struct kvm_arch_perf_cpu	what else a walk needs of the vCPU
 * kvm_arch_perf_record()	where the frame record of a frame pointer is; a
 *				record is the caller's frame pointer, then the
 *				return address
 * kvm_arch_perf_return()	the linear address that a return address means
 * KVM_PERF_HAS_32BIT_FRAMES	whether a word can be smaller than a long
 *
 * struct kvm_arch_perf_paging	the format of a page table entry, for these:
 * kvm_arch_perf_pte_valid()	whether it maps anything
 * kvm_arch_perf_pte_leaf()	whether it maps a page, and not a table
 * kvm_arch_perf_pte_user()	whether it lets user mode read
 * kvm_arch_perf_pte_table()	the table that it points to
 * kvm_arch_perf_pte_page()	the page that it points to; generic code ignores
 *				the bits below the entry's level
 */
#ifndef __LINUX_KVM_PERF_ARCH_H
#define __LINUX_KVM_PERF_ARCH_H

#include <linux/kvm_host.h>
#include <linux/perf_event.h>

#include <asm/kvm_perf_arch.h>

/* A vCPU at the time of a sample. */
struct kvm_perf_cpu {
	/* In the order of PERF_SAMPLE_GUEST_REGS. */
	u64 regs[PERF_ARCH_GUEST_REGS];
	u64 ip, fp;
	/* A linear address. */
	gva_t sp;
	/* The size of a stack slot, or 0 if this mode has no frame layout. */
	u8 word;
	bool is_32bit;
	bool user;
	struct kvm_arch_perf_cpu arch;
};

/* One half of a guest's address space, or all of it if it has no halves. */
struct kvm_perf_paging {
	gva_t base;
	/* The highest offset from @base. */
	gva_t last;
	/* The entry that maps @base in the top table, and its level. */
	gpa_t root;
	u8 root_shift;
	u8 page_shift;
	/* Address bits for each level, or 0 with paging off. */
	u8 stride;
	u8 pte_size;
	struct kvm_arch_perf_paging arch;
};

struct kvm_perf_reader;

/*
 * PERF_GUEST_PROTECTED and PERF_GUEST_NESTED, either of which keeps a sample to
 * its IP. Also called before entry.
 */
unsigned int kvm_arch_perf_flags(struct kvm_vcpu *vcpu);

/*
 * Fill in @cpu, whose @user is set, with as few @regs as a walk needs. Returns
 * false, having set just @is_32bit, for a mode in which nothing can be read.
 */
bool kvm_arch_perf_snapshot(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu);

/* Add the other @regs to a snapshot. */
void kvm_arch_perf_regs(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu);

/*
 * Describe the half that holds @gva, or return false if that maps nothing.
 * @root, unless zero, stands in for the register that points to its tables.
 */
bool kvm_arch_perf_paging(const struct kvm_perf_cpu *cpu, gva_t gva, u64 root,
			  struct kvm_perf_paging *paging);

/*
 * With __KVM_HAVE_ARCH_PERF_LEAF: if the innermost function has a frame without
 * a return address, step out of it by setting *@fp and *@ra. Returns nonzero to
 * end the chain for that reason.
 */
int kvm_arch_perf_leaf(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		       u64 *fp, u64 *ra);

/* Set @record's offset, mult and shift, if they are known. Called before entry. */
void kvm_arch_perf_counter(struct kvm_vcpu *vcpu, struct perf_guest_vcpu *record);

/* Strip the bits of a data address that translation ignores. */
#ifndef kvm_arch_perf_untag
#define kvm_arch_perf_untag(gva)	(gva)
#endif

/*
 * Read an aligned word of @size bytes. Returns 0, or the
 * enum perf_guest_chain_end that says why not.
 */
int kvm_perf_read(struct kvm_perf_reader *reader, gva_t gva, unsigned int size, u64 *val);

/* Cover the half that holds @gva, where both are sign-extended under one root. */
static inline void kvm_perf_select_half(struct kvm_perf_paging *paging, gva_t gva)
{
	paging->last = BIT(paging->root_shift + paging->stride - 1) - 1;
	paging->base = 0;

	if ((long)gva < 0) {
		paging->base = ~paging->last;
		paging->root += paging->pte_size << (paging->stride - 1);
	}
}

#endif /* __LINUX_KVM_PERF_ARCH_H */
