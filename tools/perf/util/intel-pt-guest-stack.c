// SPDX-License-Identifier: GPL-2.0
/*
 * The call stacks and last branches of guest tasks, from an Intel PT trace.
 *
 * To a guest, a VM exit and the entry after it are no branches at all, unless
 * KVM injects an event, which then looks like an interrupt. That entry may be
 * in the trace of another CPU, so the state is kept by vCPU.
 */
#include "intel-pt-guest-stack.h"

#include <stdlib.h>
#include <linux/bits.h>
#include <linux/zalloc.h>

#include "branch.h"
#include "event.h"
#include "intel-pt-decoder/intel-pt-decoder.h"
#include "intlist.h"
#include "machine.h"
#include "map.h"
#include "sample.h"
#include "symbol.h"
#include "thread-stack.h"
#include "thread.h"

/* As in the rest of the decoder, a guest's kernel is taken to have 64 bits. */
#define GUEST_KERNEL_START	BIT_ULL(63)

struct intel_pt_guest_stacks {
	struct intlist *vcpus;		/* by the host's tid */
	u64 trace_nr;			/* grows with each gap in any trace */
	unsigned int nr_branches;
	bool mispred_all;
};

struct intel_pt_vcpu {
	struct intel_pt_guest_stacks *stacks;
	u64 trace_nr;			/* for which the next two hold */
	bool in_guest;
	u64 exit_ip;			/* while in the host; zero if unknown */

	struct thread *task;		/* the owner of the current stack */
	struct thread *unknown_task;
	int idx;
	bool have_switch_ip;
	u64 switch_ip;
};

struct intel_pt_guest_stacks *intel_pt_guest_stacks__new(unsigned int nr_branches,
							 bool mispred_all)
{
	struct intel_pt_guest_stacks *stacks = zalloc(sizeof(*stacks));

	if (!stacks)
		return NULL;

	stacks->trace_nr = 1;
	stacks->nr_branches = nr_branches;
	stacks->mispred_all = mispred_all;
	stacks->vcpus = intlist__new(NULL);
	if (!stacks->vcpus)
		zfree(&stacks);
	return stacks;
}

void intel_pt_guest_stacks__delete(struct intel_pt_guest_stacks *stacks)
{
	struct int_node *node;

	if (!stacks)
		return;

	intlist__for_each_entry(node, stacks->vcpus) {
		struct intel_pt_vcpu *vcpu = node->priv;

		if (vcpu) {
			thread__put(vcpu->task);
			thread__put(vcpu->unknown_task);
		}
		free(vcpu);
	}
	intlist__delete(stacks->vcpus);
	free(stacks);
}

/* A trace has a gap, in which any task of any guest may have run. */
void intel_pt_guest_stacks__forget(struct intel_pt_guest_stacks *stacks)
{
	if (stacks)
		stacks->trace_nr++;
}

static struct intel_pt_vcpu *intel_pt_vcpu__new(struct intel_pt_guest_stacks *stacks)
{
	struct intel_pt_vcpu *vcpu = zalloc(sizeof(*vcpu));

	if (!vcpu)
		return NULL;

	vcpu->stacks = stacks;
	vcpu->unknown_task = thread__new(-1, -1);
	vcpu->task = thread__get(vcpu->unknown_task);
	if (!vcpu->task)
		zfree(&vcpu);
	return vcpu;
}

/* The vCPU that the host's thread @tid runs, or NULL if memory is short. */
struct intel_pt_vcpu *intel_pt_guest_stacks__vcpu(struct intel_pt_guest_stacks *stacks, pid_t tid)
{
	struct int_node *node = intlist__findnew(stacks->vcpus, tid);
	struct intel_pt_vcpu *vcpu;

	if (!node)
		return NULL;
	if (!node->priv)
		node->priv = intel_pt_vcpu__new(stacks);

	vcpu = node->priv;
	if (vcpu && vcpu->trace_nr != stacks->trace_nr) {
		vcpu->trace_nr = stacks->trace_nr;
		intel_pt_vcpu__lose_track(vcpu);
	}
	return vcpu;
}

/*
 * The host takes a guest's sample after a VM exit at the sampled IP. Return its
 * vCPU if that exit is the last that the trace has of it, and otherwise NULL.
 */
struct intel_pt_vcpu *intel_pt_guest_stacks__sampled(struct intel_pt_guest_stacks *stacks,
						     const struct perf_sample *sample)
{
	struct intel_pt_vcpu *vcpu;

	/* The guest took this one itself, some time after the event. */
	if (sample->machine_pid)
		return NULL;

	vcpu = intel_pt_guest_stacks__vcpu(stacks, sample->tid);
	return vcpu && vcpu->exit_ip && vcpu->exit_ip == sample->ip ? vcpu : NULL;
}

static void intel_pt_vcpu__flush(struct intel_pt_vcpu *vcpu)
{
	/* Any other number empties it. */
	thread_stack__set_trace_nr(vcpu->task, vcpu->idx, -1ULL);
}

/* The trace misses some of what the vCPU did just now. */
void intel_pt_vcpu__lose_track(struct intel_pt_vcpu *vcpu)
{
	if (!vcpu)
		return;

	intel_pt_vcpu__flush(vcpu);
	vcpu->in_guest = false;
	vcpu->exit_ip = 0;
}

/* @task is NULL if it is unknown. @idx tells the idle tasks of the vCPUs apart. */
void intel_pt_vcpu__set_task(struct intel_pt_vcpu *vcpu, struct thread *task, int idx)
{
	struct thread *owner = task ?: vcpu->unknown_task;

	vcpu->idx = idx;
	if (RC_CHK_EQUAL(vcpu->task, owner))
		return;

	thread__put(vcpu->task);
	vcpu->task = thread__get(owner);
	if (!task)
		intel_pt_vcpu__flush(vcpu);
}

static void intel_pt_vcpu__record(struct intel_pt_vcpu *vcpu, u32 flags, u64 from, u64 to,
				  u16 insn_len)
{
	struct intel_pt_guest_stacks *stacks = vcpu->stacks;

	thread_stack__event(vcpu->task, vcpu->idx, flags, from, to, insn_len, stacks->trace_nr,
			    /*callstack=*/true, stacks->nr_branches, stacks->mispred_all);
}

/* The guest goes on at @ip. @seen tells whether the trace has the VM entry itself. */
static void intel_pt_vcpu__enter(struct intel_pt_vcpu *vcpu, u64 ip, bool seen)
{
	/* KVM skips an instruction that it has emulated. */
	bool resumed = vcpu->exit_ip && ip - vcpu->exit_ip <= THREAD_STACK_MAX_SKIP;
	bool injected = vcpu->exit_ip && !resumed && seen && ip >= GUEST_KERNEL_START;

	if (injected)
		intel_pt_vcpu__record(vcpu, PERF_IP_FLAG_BRANCH | PERF_IP_FLAG_CALL |
				      PERF_IP_FLAG_ASYNC | PERF_IP_FLAG_VMENTRY,
				      vcpu->exit_ip, ip, /*insn_len=*/0);
	else if (!resumed)
		intel_pt_vcpu__flush(vcpu);

	vcpu->in_guest = true;
	vcpu->exit_ip = 0;
}

/* Without the guest's side band, only this shows that its kernel changes stacks. */
static bool intel_pt_vcpu__switches_task(struct intel_pt_vcpu *vcpu, struct machine *guest, u64 ip)
{
	if (!vcpu->have_switch_ip && guest && ip >= GUEST_KERNEL_START) {
		struct map *map = NULL;
		struct symbol *sym;

		sym = machine__find_kernel_symbol_by_name(guest, "__switch_to", &map);
		if (sym)
			vcpu->switch_ip = map__unmap_ip(map, sym->start);
		map__put(map);
		vcpu->have_switch_ip = true;
	}
	return ip && ip == vcpu->switch_ip;
}

/* Follow a branch that has at least one end in the machine @guest. */
void intel_pt_vcpu__branch(struct intel_pt_vcpu *vcpu, struct machine *guest,
			   const struct intel_pt_state *state, u32 flags, u16 insn_len)
{
	if (!state->to_nr) {
		if (!vcpu->in_guest)
			intel_pt_vcpu__flush(vcpu);
		vcpu->in_guest = false;
		vcpu->exit_ip = state->from_ip;
		return;
	}

	if (!state->from_nr) {
		intel_pt_vcpu__enter(vcpu, state->to_ip, /*seen=*/state->from_ip);
		return;
	}

	if (!vcpu->in_guest) {
		intel_pt_vcpu__enter(vcpu, state->from_ip ? 0 : state->to_ip, /*seen=*/false);
		if (!state->from_ip)
			return;
	}

	intel_pt_vcpu__record(vcpu, flags, state->from_ip, state->to_ip, insn_len);

	if (RC_CHK_EQUAL(vcpu->task, vcpu->unknown_task) &&
	    intel_pt_vcpu__switches_task(vcpu, guest, state->to_ip))
		intel_pt_vcpu__flush(vcpu);
}

/* Fill @chain, of @size entries, for a guest that is at @ip. Without @vcpu, that is all. */
void intel_pt_vcpu__callchain(struct intel_pt_vcpu *vcpu, struct ip_callchain *chain, size_t size,
			      u64 ip)
{
	bool in_user = false;
	size_t nr = 0;

	if (vcpu)
		thread_stack__set_trace_nr(vcpu->task, vcpu->idx, vcpu->stacks->trace_nr);
	thread_stack__sample(vcpu ? vcpu->task : NULL, vcpu ? vcpu->idx : 0, chain, size, ip,
			     GUEST_KERNEL_START);

	/* Kernel frames below user mode are calls that never returned. */
	for (size_t i = 0; i < chain->nr; i++) {
		u64 entry = chain->ips[i];

		if (in_user && entry >= GUEST_KERNEL_START)
			continue;

		if (entry == PERF_CONTEXT_USER) {
			entry = PERF_CONTEXT_GUEST_USER;
			in_user = true;
		} else if (entry == PERF_CONTEXT_KERNEL) {
			entry = PERF_CONTEXT_GUEST_KERNEL;
		}
		chain->ips[nr++] = entry;
	}
	chain->nr = nr;
}

/* Fill @branches with the last ones of the guest's task. Without @vcpu there are none. */
void intel_pt_vcpu__branches(struct intel_pt_vcpu *vcpu, struct branch_stack *branches)
{
	branches->nr = 0;
	if (!vcpu)
		return;

	thread_stack__set_trace_nr(vcpu->task, vcpu->idx, vcpu->stacks->trace_nr);
	thread_stack__br_sample(vcpu->task, vcpu->idx, branches, vcpu->stacks->nr_branches);
}
