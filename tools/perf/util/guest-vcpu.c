// SPDX-License-Identifier: GPL-2.0
/* The table of vCPUs: who runs each, and how its counter follows the host's. */
#include "guest-vcpu.h"

#include <errno.h>
#include <stdlib.h>
#include <linux/zalloc.h>

#include "../perf.h"
#include "debug.h"
#include "event.h"
#include "intlist.h"
#include "machine.h"
#include "partition-point.h"
#include "session.h"
#include "thread.h"
#include "util.h"

struct vcpu_table {
	struct list_head vms;
	struct intlist *by_pid;		/* the VM that was announced last */
	struct intlist *by_tid;
	struct vcpu_info **by_cpu;
	size_t nr_cpus;
};

static void *lookup(struct intlist *list, pid_t key)
{
	struct int_node *node = intlist__find(list, key);

	return node ? node->priv : NULL;
}

void machines__free_vcpus(struct machines *machines)
{
	struct vcpu_table *table = machines->vcpus;
	struct vm_info *vm, *next;

	if (!table)
		return;

	list_for_each_entry_safe(vm, next, &table->vms, node) {
		for (size_t i = 0; i < vm->nr_vcpus; i++) {
			if (!vm->vcpus[i])
				continue;
			thread__put(vm->vcpus[i]->standin);
			free(vm->vcpus[i]->clocks);
			free(vm->vcpus[i]);
		}
		free(vm->vcpus);
		free(vm);
	}
	intlist__delete(table->by_pid);
	intlist__delete(table->by_tid);
	free(table->by_cpu);
	zfree(&machines->vcpus);
}

static struct vcpu_table *machines__vcpu_table(struct machines *machines)
{
	struct vcpu_table *table = machines->vcpus;

	if (table)
		return table;

	table = zalloc(sizeof(*table));
	if (!table)
		return NULL;

	INIT_LIST_HEAD(&table->vms);
	table->by_pid = intlist__new(NULL);
	table->by_tid = intlist__new(NULL);
	machines->vcpus = table;
	if (!table->by_pid || !table->by_tid)
		machines__free_vcpus(machines);
	return machines->vcpus;
}

/* An @id of zero stands for whichever VM the process ran last. */
static struct vm_info *findnew_vm(struct vcpu_table *table, pid_t pid, u64 id)
{
	struct int_node *process = intlist__findnew(table->by_pid, pid);
	struct vm_info *first, *vm, **link;

	if (!process)
		return NULL;

	first = process->priv;
	for (link = &first; (vm = *link); link = &vm->sibling) {
		if (!id || !vm->id || vm->id == id) {
			*link = vm->sibling;
			break;
		}
	}

	if (!vm) {
		vm = zalloc(sizeof(*vm));
		if (!vm)
			return NULL;
		vm->pid = pid;
		list_add_tail(&vm->node, &table->vms);
	}

	vm->id = id ?: vm->id;
	vm->sibling = first;
	process->priv = vm;
	return vm;
}

static struct vcpu_info *findnew_vcpu(struct machines *machines, pid_t pid, u64 vm_id, u32 idx,
				      pid_t tid)
{
	struct vcpu_table *table = machines__vcpu_table(machines);
	struct vm_info *vm = table ? findnew_vm(table, pid, vm_id) : NULL;
	struct int_node *thread;
	struct vcpu_info *vcpu;

	if (!vm || realloc_array_as_needed(vm->vcpus, vm->nr_vcpus, idx, NULL))
		return NULL;

	vcpu = vm->vcpus[idx];
	if (!vcpu) {
		vcpu = malloc(sizeof(*vcpu));
		if (!vcpu)
			return NULL;
		*vcpu = (struct vcpu_info){
			.vm = vm, .idx = idx, .tid = -1, .cpu = -1,
			.guest_pid = -1, .guest_tid = -1,
		};
		vm->vcpus[idx] = vcpu;
	}

	if (tid > 0) {
		thread = intlist__findnew(table->by_tid, tid);
		if (!thread)
			return NULL;
		thread->priv = vcpu;
		vcpu->tid = tid;
	}
	return vcpu;
}

/* For a vCPU that is known by other means than KVM's record. @tid may be -1. */
struct vcpu_info *machines__add_vcpu(struct machines *machines, pid_t vm_pid, u32 idx, pid_t tid)
{
	return idx <= VCPU_IDX_MAX ? findnew_vcpu(machines, vm_pid, 0, idx, tid) : NULL;
}

static int vcpu_info__add_clock(struct vcpu_info *vcpu, const struct perf_guest_vcpu *abi, u64 time)
{
	struct vcpu_clock clock = { .since = time };

	if (abi->mult && abi->shift < 64) {
		clock.offset = abi->offset;
		clock.mult = abi->mult;
		clock.shift = abi->shift;
	}

	if (vcpu->nr_clocks) {
		const struct vcpu_clock *last = &vcpu->clocks[vcpu->nr_clocks - 1];

		/* Only tools that have no use for clocks take records out of order. */
		if (time < last->since ||
		    (clock.offset == last->offset && clock.mult == last->mult &&
		     clock.shift == last->shift))
			return 0;
	}

	if (realloc_array_as_needed(vcpu->clocks, vcpu->max_clocks, vcpu->nr_clocks, NULL))
		return -ENOMEM;

	vcpu->clocks[vcpu->nr_clocks++] = clock;
	return 0;
}

int machines__announce_vcpu(struct machines *machines,
			    const struct perf_record_guest_vcpu *record, u64 time)
{
	const struct perf_guest_vcpu *abi = &record->vcpu;
	struct vcpu_info *vcpu;

	/* A VMM outside the recording's pid namespace has no pid. */
	if ((pid_t)record->pid <= 0 || abi->vcpu_idx > VCPU_IDX_MAX)
		return 0;

	vcpu = findnew_vcpu(machines, record->pid, abi->vm_id, abi->vcpu_idx, record->tid);
	if (!vcpu)
		return -ENOMEM;

	/* A live tool never looks back, and a guest can set its counter without end. */
	if (machines->session && !machines->session->data)
		vcpu->nr_clocks = 0;

	return vcpu_info__add_clock(vcpu, abi, time);
}

/* From now on the host's @cpu runs the thread of @vcpu, or if NULL, no vCPU's. */
int machines__place_vcpu(struct machines *machines, int cpu, struct vcpu_info *vcpu)
{
	struct vcpu_table *table = machines->vcpus;

	if (!table || cpu < 0 || cpu >= MAX_NR_CPUS)
		return 0;

	if (realloc_array_as_needed(table->by_cpu, table->nr_cpus, (size_t)cpu, NULL))
		return -ENOMEM;

	table->by_cpu[cpu] = vcpu;
	if (vcpu)
		vcpu->cpu = cpu;
	return 0;
}

void machines__end_vcpu_thread(struct machines *machines, pid_t tid)
{
	struct int_node *thread;

	thread = machines->vcpus ? intlist__find(machines->vcpus->by_tid, tid) : NULL;
	if (thread)
		intlist__remove(machines->vcpus->by_tid, thread);
}

/* The first VM if @prev is NULL. */
struct vm_info *machines__next_vm(struct machines *machines, struct vm_info *prev)
{
	struct vcpu_table *table = machines->vcpus;
	struct list_head *next;

	if (!table)
		return NULL;

	next = prev ? prev->node.next : table->vms.next;
	return next == &table->vms ? NULL : list_entry(next, struct vm_info, node);
}

struct vcpu_info *vm_info__vcpu(const struct vm_info *vm, u32 idx)
{
	return vm && idx < vm->nr_vcpus ? vm->vcpus[idx] : NULL;
}

struct vcpu_info *machines__find_vcpu(struct machines *machines, pid_t vm_pid, u32 idx)
{
	return machines->vcpus ? vm_info__vcpu(lookup(machines->vcpus->by_pid, vm_pid), idx) : NULL;
}

/* The vCPU that the host's thread @tid ran last, unless another took it over. */
struct vcpu_info *machines__thread_vcpu(struct machines *machines, pid_t tid)
{
	struct vcpu_info *vcpu = machines->vcpus ? lookup(machines->vcpus->by_tid, tid) : NULL;

	return vcpu && vcpu->tid == tid ? vcpu : NULL;
}

/* The vCPU whose thread is on the host's @cpu. This takes context switch records. */
struct vcpu_info *machines__cpu_vcpu(struct machines *machines, int cpu)
{
	struct vcpu_table *table = machines->vcpus;
	struct vcpu_info *vcpu;

	if (!table || cpu < 0 || (size_t)cpu >= table->nr_cpus)
		return NULL;

	vcpu = table->by_cpu[cpu];
	return vcpu && vcpu->cpu == cpu ? vcpu : NULL;
}

/* The clock in force at @time, or NULL if that is unknown. */
const struct vcpu_clock *vcpu_info__clock(const struct vcpu_info *vcpu, u64 time)
{
	size_t nr = partition_point(i, vcpu->nr_clocks, vcpu->clocks[i].since <= time);

	return nr && vcpu->clocks[nr - 1].mult ? &vcpu->clocks[nr - 1] : NULL;
}

static bool vcpu_clock__is_scaled(const struct vcpu_clock *clock)
{
	return clock->mult != 1ULL << clock->shift;
}

/* The product has 128 bits, for which a 32-bit perf has no type. */
u64 vcpu_clock__to_guest(const struct vcpu_clock *clock, u64 host_ticks)
{
	u64 a_low = (u32)host_ticks, a_high = host_ticks >> 32;
	u64 b_low = (u32)clock->mult, b_high = clock->mult >> 32;
	u64 cross = a_high * b_low + (a_low * b_low >> 32);
	u64 carry = a_low * b_high + (u32)cross;
	u64 high = a_high * b_high + (cross >> 32) + (carry >> 32);
	u64 scaled = host_ticks * clock->mult >> clock->shift;

	if (clock->shift)
		scaled |= high << (64 - clock->shift);
	return scaled + clock->offset;
}

/* The first tick of the host at which the guest's counter has reached @guest_ticks. */
u64 vcpu_clock__to_host(const struct vcpu_clock *clock, u64 guest_ticks)
{
	u64 scaled = guest_ticks - clock->offset, quot, rem;

	if (!vcpu_clock__is_scaled(clock))
		return scaled;

	/* (scaled << shift) / mult by long division, rounded up. */
	quot = scaled / clock->mult;
	rem = scaled % clock->mult;
	for (u32 i = 0; i < clock->shift; i++) {
		bool fits = rem >= clock->mult - rem;

		quot = quot << 1 | fits;
		rem = (rem << 1) - (fits ? clock->mult : 0);
	}
	return quot + !!rem;
}
