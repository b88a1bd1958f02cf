/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_PERF_SIDEBAND_H
#define __KVM_PERF_SIDEBAND_H

struct kvm_vcpu;

void kvm_perf_announce(struct kvm_vcpu *vcpu, unsigned int flags);

#endif /* __KVM_PERF_SIDEBAND_H */
