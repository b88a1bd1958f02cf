// SPDX-License-Identifier: GPL-2.0-only
/*
 * Announce a vCPU to perf before it enters the guest, whenever a listener may
 * not know how things stand. A listener may watch one thread or one CPU, so a
 * move to another of either counts as a change.
 */
#include <linux/kvm_host.h>
#include <linux/kvm_perf_arch.h>

#include "ram.h"

/* Not at once: a buffer that nobody reads would flood all the others. */
#define RETRY_DELAY		(HZ / 10)

/* A record has to fit the smallest buffer. */
#define SLOTS_PER_RECORD	128U

static void retry_later(struct kvm_vcpu_perf *told)
{
	if (!told->retry)
		told->retry = get_jiffies_64() + RETRY_DELAY;
}

static void announce_vcpu(struct kvm_vcpu *vcpu, unsigned int flags, int cpu)
{
	struct kvm_vcpu_perf *told = &vcpu->perf;
	struct perf_guest_vcpu record = { .flags = flags };

	kvm_arch_perf_counter(vcpu, &record);
	if (likely(cpu == told->cpu && record.offset == told->record.offset &&
		   record.mult == told->record.mult))
		return;

	record.vm_id = vcpu->kvm->perf.vm_id;
	record.vcpu_idx = vcpu->vcpu_idx;
	record.vcpu_id = vcpu->vcpu_id;
	told->record = record;
	told->cpu = cpu;

	if (!perf_event_guest_vcpu(&record))
		retry_later(told);
}

static void output_memslots(struct kvm_vcpu *vcpu, const struct kvm_perf_ram *ram, int cpu)
{
	struct kvm_vcpu_perf *told = &vcpu->perf;
	struct perf_guest_memslots record = {
		.vm_id		= vcpu->kvm->perf.vm_id,
		.generation	= ram->generation,
		.total		= ram->nr,
	};
	bool lost = false;

	/* Resume, so that a table larger than the buffer gets through in time. */
	if (cpu == told->lost_cpu) {
		record.first = told->lost_slot;
		told->lost_slot = 0;
	}

	do {
		record.nr = min(ram->nr - record.first, SLOTS_PER_RECORD);
		if (!perf_event_guest_memslots(&record, ram->ranges + record.first) && !lost) {
			lost = true;
			told->lost_cpu = cpu;
			told->lost_slot = record.first;
			retry_later(told);
		}
		record.first += record.nr;
	} while (record.first < ram->nr);
}

static void announce_memslots(struct kvm_vcpu *vcpu, int cpu)
{
	const struct kvm_perf_ram *ram = rcu_dereference_sched(vcpu->kvm->perf.ram);
	struct kvm_vcpu_perf *told = &vcpu->perf;

	if (!ram)
		return;

	if (unlikely(ram->generation != told->ram_generation)) {
		told->ram_generation = ram->generation;
		told->lost_slot = 0;
		cpumask_clear(&told->ram_cpus);
	}

	if (unlikely(!cpumask_test_cpu(cpu, &told->ram_cpus))) {
		__cpumask_set_cpu(cpu, &told->ram_cpus);
		output_memslots(vcpu, ram, cpu);
	}
}

void __kvm_perf_announce(struct kvm_vcpu *vcpu)
{
	/* Pairs with the release in perf_guest_reannounce(). */
	int generation = atomic_read_acquire(&perf_guest_generation);
	struct kvm_vcpu_perf *told = &vcpu->perf;
	unsigned int flags = kvm_arch_perf_flags(vcpu) & PERF_GUEST_PROTECTED;
	int cpu = smp_processor_id();

	if (!perf_guest_introspection_allowed())
		flags |= PERF_GUEST_REFUSED;

	if (unlikely(generation != told->generation || task_pid_nr(current) != told->tid ||
		     flags != told->record.flags)) {
		told->generation = generation;
		told->tid = task_pid_nr(current);
		told->cpu = -1;
		told->ram_generation = 0;
	}

	if (unlikely(told->retry) && time_after_eq64(get_jiffies_64(), told->retry)) {
		told->retry = 0;
		told->cpu = -1;
		cpumask_clear(&told->ram_cpus);
	}

	announce_vcpu(vcpu, flags, cpu);
	if (!flags)
		announce_memslots(vcpu, cpu);
}
