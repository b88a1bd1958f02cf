// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf's callback, in the interrupt that made a guest exit. No other mm can be
 * loaded there, so the VMM's addresses are safe to use even from an NMI.
 */
#include <linux/kvm_host.h>
#include <linux/percpu.h>

#include "reader.h"
#include "state.h"

/* One is enough: an interrupt that interrupts a guest's sample is the host's. */
static DEFINE_PER_CPU(struct kvm_perf_cpu, sampled_cpu);

static void read_memory(struct kvm_vcpu *vcpu, struct kvm_perf_cpu *cpu,
			struct perf_guest_sample *sample)
{
	const struct kvm_perf_ram *ram = kvm_perf_get_ram(vcpu);
	struct kvm_perf_reader reader;

	if (ram) {
		pagefault_disable();
		kvm_perf_reader_init(&reader, ram);
		if (sample->chain)
			sample->info.chain_end = kvm_perf_unwind(&reader, cpu, sample->chain);
		if (sample->want_stack)
			kvm_perf_find_stack(&reader, cpu, sample);
		if (sample->reads)
			kvm_perf_do_reads(&reader, cpu, sample);
		pagefault_enable();
	} else if (sample->chain) {
		sample->info.chain_end = PERF_GUEST_END_FAULT;
	}

	kvm_perf_put_ram(vcpu);
}

void kvm_perf_sample(struct perf_guest_sample *sample)
{
	struct kvm_perf_cpu *cpu = this_cpu_ptr(&sampled_cpu);
	struct kvm_vcpu *vcpu = kvm_get_running_vcpu();
	struct perf_guest_info *info = &sample->info;
	bool readable;

	info->vcpu_idx = vcpu->vcpu_idx;
	if (info->flags & PERF_GUEST_REFUSED)
		return;

	info->flags |= kvm_arch_perf_flags(vcpu);
	if (info->flags & (PERF_GUEST_PROTECTED | PERF_GUEST_NESTED))
		return;

	cpu->user = sample->user;
	readable = kvm_arch_perf_snapshot(vcpu, cpu);
	if (cpu->is_32bit)
		info->flags |= PERF_GUEST_32BIT;

	if (!readable) {
		if (sample->chain)
			info->chain_end = PERF_GUEST_END_UNSUPPORTED;
		return;
	}

	if (sample->want_regs || sample->reads)
		kvm_arch_perf_regs(vcpu, cpu);

	if (sample->want_regs) {
		sample->regs = cpu->regs;
		sample->nr_regs = ARRAY_SIZE(cpu->regs);
	}

	if (sample->chain || sample->want_stack || sample->reads)
		read_memory(vcpu, cpu, sample);
}
