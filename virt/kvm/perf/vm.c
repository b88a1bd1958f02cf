// SPDX-License-Identifier: GPL-2.0-only
/* The work that profiling does outside of samples. */
#include <linux/kvm_host.h>
#include <linux/kvm_perf_arch.h>

#include "ram.h"

void kvm_perf_init_vm(struct kvm *kvm)
{
	spin_lock_init(&kvm->perf.ram_lock);
	mutex_init(&kvm->perf.build_lock);
	kvm->perf.vm_id = perf_guest_new_vm_id();
}

/* No vCPU runs any more, and the MMU notifier is gone. */
void kvm_perf_destroy_vm(struct kvm *kvm)
{
	kvfree(rcu_replace_pointer(kvm->perf.ram, NULL, true));
}

void __kvm_perf_prepare_entry(struct kvm_vcpu *vcpu)
{
	if (unlikely(kvm_perf_ram_expired(vcpu->kvm)) && perf_guest_introspection_allowed() &&
	    !(kvm_arch_perf_flags(vcpu) & PERF_GUEST_PROTECTED))
		kvm_perf_build_ram(vcpu->kvm);
}
