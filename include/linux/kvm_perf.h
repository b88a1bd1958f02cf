/* SPDX-License-Identifier: GPL-2.0-only */
/* Profiling of guests by the host's perf: the hooks in the rest of KVM. */
#ifndef __LINUX_KVM_PERF_H
#define __LINUX_KVM_PERF_H

#include <linux/cpumask_types.h>
#include <linux/kvm_types.h>
#include <linux/perf_guest_events.h>

#ifdef CONFIG_KVM_GUEST_PROFILING

struct perf_guest_sample;

struct kvm_perf {
	struct kvm_perf_ram __rcu *ram;
	/* In jiffies_64. */
	u64 ram_expires;
	u64 ram_generation;
	/* Serializes changes to the above. Nests inside mmap_lock. */
	spinlock_t ram_lock;
	/* Keeps vCPUs from all building the same table. */
	struct mutex build_lock;
	u64 vm_id;
};

/* Only the vCPU's thread uses this. */
struct kvm_vcpu_perf {
	/* See kvm_perf_load_counter_offset(). */
	u64 counter_offset;

	/* What perf was last told. */
	int generation;
	pid_t tid;
	int cpu;
	struct perf_guest_vcpu record;
	/* When to repeat what a full buffer lost, in jiffies_64, or 0. */
	u64 retry;

	u64 ram_generation;
	/* The CPUs on which that generation was announced. */
	cpumask_t ram_cpus;
	/* The first memslot that was lost on @lost_cpu. */
	u32 lost_slot;
	int lost_cpu;
};

void kvm_perf_init_vm(struct kvm *kvm);
void kvm_perf_destroy_vm(struct kvm *kvm);
void kvm_perf_invalidate_ram(struct kvm *kvm);
void __kvm_perf_prepare_entry(struct kvm_vcpu *vcpu);
void __kvm_perf_announce(struct kvm_vcpu *vcpu);
void kvm_perf_sample(struct perf_guest_sample *sample);

/* Call before each entry, after handling requests. May sleep. */
static __always_inline void kvm_perf_prepare_entry(struct kvm_vcpu *vcpu)
{
	if (static_branch_unlikely(&perf_guest_events))
		__kvm_perf_prepare_entry(vcpu);
}

/* Call before each entry, once the vCPU can no longer be preempted. */
static __always_inline void kvm_perf_announce(struct kvm_vcpu *vcpu)
{
	if (static_branch_unlikely(&perf_guest_events))
		__kvm_perf_announce(vcpu);
}

#else

static inline void kvm_perf_init_vm(struct kvm *kvm) { }
static inline void kvm_perf_destroy_vm(struct kvm *kvm) { }
static inline void kvm_perf_invalidate_ram(struct kvm *kvm) { }
static inline void kvm_perf_prepare_entry(struct kvm_vcpu *vcpu) { }
static inline void kvm_perf_announce(struct kvm_vcpu *vcpu) { }

#endif /* CONFIG_KVM_GUEST_PROFILING */

#endif /* __LINUX_KVM_PERF_H */
