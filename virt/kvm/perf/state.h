/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_PERF_STATE_H
#define __KVM_PERF_STATE_H

#include "reader.h"

void kvm_perf_find_stack(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
			 struct perf_guest_sample *sample);
void kvm_perf_do_reads(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		       struct perf_guest_sample *sample);

#endif /* __KVM_PERF_STATE_H */
