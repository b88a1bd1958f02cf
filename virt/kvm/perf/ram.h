/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_PERF_RAM_H
#define __KVM_PERF_RAM_H

#include <linux/kvm_host.h>

/* The parts of a VM's memslots that are plain RAM, sorted by gpa. */
struct kvm_perf_ram {
	struct rcu_head rcu;
	u64 generation;
	/* The only field that changes once the table is published. */
	bool stale;
	u32 nr;
	struct perf_guest_memslot ranges[];
};

void kvm_perf_build_ram(struct kvm *kvm);

static inline bool kvm_perf_ram_expired(struct kvm *kvm)
{
	return get_jiffies_64() >= READ_ONCE(kvm->perf.ram_expires);
}

/*
 * Returns the table or NULL. Either way, call kvm_perf_put_ram() after the last
 * read of guest memory. IRQs are off throughout, so an invalidation's IPI waits
 * for that.
 */
static inline const struct kvm_perf_ram *kvm_perf_get_ram(struct kvm_vcpu *vcpu)
{
	const struct kvm_perf_ram *ram;

	lockdep_assert_irqs_disabled();

	/*
	 * Have that IPI sent here. An NMI comes before the vCPU leaves
	 * IN_GUEST_MODE, which was set with the same barrier.
	 */
	if (READ_ONCE(vcpu->mode) == OUTSIDE_GUEST_MODE) {
		/* Pairs with the smp_mb() in kvm_perf_invalidate_ram(). */
		smp_store_mb(vcpu->mode, READING_SHADOW_PAGE_TABLES);
	}

	ram = rcu_dereference_sched(vcpu->kvm->perf.ram);
	return ram && !READ_ONCE(ram->stale) ? ram : NULL;
}

static inline void kvm_perf_put_ram(struct kvm_vcpu *vcpu)
{
	if (READ_ONCE(vcpu->mode) != READING_SHADOW_PAGE_TABLES)
		return;

	/* An invalidation that sees this sends no IPI: finish the reads first. */
	smp_store_release(&vcpu->mode, OUTSIDE_GUEST_MODE);
}

#endif /* __KVM_PERF_RAM_H */
