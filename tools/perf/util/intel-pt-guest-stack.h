/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_INTEL_PT_GUEST_STACK_H
#define __PERF_INTEL_PT_GUEST_STACK_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

struct branch_stack;
struct intel_pt_guest_stacks;
struct intel_pt_state;
struct intel_pt_vcpu;
struct ip_callchain;
struct machine;
struct perf_sample;
struct thread;

struct intel_pt_guest_stacks *intel_pt_guest_stacks__new(unsigned int nr_branches,
							 bool mispred_all);
void intel_pt_guest_stacks__delete(struct intel_pt_guest_stacks *stacks);
void intel_pt_guest_stacks__forget(struct intel_pt_guest_stacks *stacks);
struct intel_pt_vcpu *intel_pt_guest_stacks__vcpu(struct intel_pt_guest_stacks *stacks, pid_t tid);
struct intel_pt_vcpu *intel_pt_guest_stacks__sampled(struct intel_pt_guest_stacks *stacks,
						     const struct perf_sample *sample);

void intel_pt_vcpu__set_task(struct intel_pt_vcpu *vcpu, struct thread *task, int idx);
void intel_pt_vcpu__branch(struct intel_pt_vcpu *vcpu, struct machine *guest,
			   const struct intel_pt_state *state, u32 flags, u16 insn_len);
void intel_pt_vcpu__lose_track(struct intel_pt_vcpu *vcpu);
void intel_pt_vcpu__callchain(struct intel_pt_vcpu *vcpu, struct ip_callchain *chain, size_t size,
			      u64 ip);
void intel_pt_vcpu__branches(struct intel_pt_vcpu *vcpu, struct branch_stack *branches);

#endif /* __PERF_INTEL_PT_GUEST_STACK_H */
