/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_VCPU_H
#define __PERF_GUEST_VCPU_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/list.h>
#include <linux/types.h>

struct machines;
struct perf_record_guest_vcpu;
struct thread;

/* What a struct perf_cpu holds. KVM has a few thousand at most. */
#define VCPU_IDX_MAX	32767

/* guest = ((host * mult) >> shift) + offset, or unknown if @mult is zero. */
struct vcpu_clock {
	u64 since;	/* as perf_sample::time */
	u64 offset;
	u64 mult;
	u32 shift;
};

/* All but the clocks is as of the last record that was delivered. -1 is unknown. */
struct vcpu_info {
	struct vm_info *vm;
	u32 idx;
	pid_t tid;			/* of the host's thread that runs it */
	int cpu;			/* of the host, where it ran last */
	pid_t guest_pid, guest_tid;	/* of the guest's current task */
	struct thread *standin;		/* for when that is unknown */
	void *priv;			/* for the tool */

	/* In order of time, each different from the one before. */
	struct vcpu_clock *clocks;
	size_t nr_clocks, max_clocks;
};

struct vm_info {
	struct list_head node;
	u64 id;				/* zero until KVM announces the VM */
	pid_t pid;
	struct vm_info *sibling;	/* the next VM of the same process */
	struct vcpu_info **vcpus;	/* by index, with holes */
	size_t nr_vcpus;
	bool merged;			/* the recording has the guest's side band */
};

struct vcpu_info *machines__add_vcpu(struct machines *machines, pid_t vm_pid, u32 idx, pid_t tid);
int machines__announce_vcpu(struct machines *machines,
			    const struct perf_record_guest_vcpu *record, u64 time);
int machines__place_vcpu(struct machines *machines, int cpu, struct vcpu_info *vcpu);
void machines__end_vcpu_thread(struct machines *machines, pid_t tid);
void machines__free_vcpus(struct machines *machines);

struct vm_info *machines__next_vm(struct machines *machines, struct vm_info *prev);
struct vcpu_info *vm_info__vcpu(const struct vm_info *vm, u32 idx);
struct vcpu_info *machines__find_vcpu(struct machines *machines, pid_t vm_pid, u32 idx);
struct vcpu_info *machines__thread_vcpu(struct machines *machines, pid_t tid);
struct vcpu_info *machines__cpu_vcpu(struct machines *machines, int cpu);

#define machines__for_each_vm(machines, vm) \
	for (vm = machines__next_vm(machines, NULL); vm; vm = machines__next_vm(machines, vm))

const struct vcpu_clock *vcpu_info__clock(const struct vcpu_info *vcpu, u64 time);
u64 vcpu_clock__to_guest(const struct vcpu_clock *clock, u64 host_ticks);
u64 vcpu_clock__to_host(const struct vcpu_clock *clock, u64 guest_ticks);

#endif /* __PERF_GUEST_VCPU_H */
