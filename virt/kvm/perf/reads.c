// SPDX-License-Identifier: GPL-2.0-only
/* PERF_SAMPLE_GUEST_READS. perf has checked the lists and their indexes. */
#include <linux/percpu.h>

#include "state.h"

static DEFINE_PER_CPU(u64 [1 + PERF_GUEST_READS_MAX], sampled_values);

/* Aligned reads neither cross a page nor trap on any host. */
static int read_unaligned(struct kvm_perf_reader *reader, gva_t gva, u64 *val)
{
	unsigned int skip = gva % sizeof(u64);
	u64 words[2];
	int err;

	if (!skip)
		return kvm_perf_read(reader, gva, sizeof(u64), val);

	err = kvm_perf_read(reader, gva - skip, sizeof(u64), &words[0]) ?:
	      kvm_perf_read(reader, gva - skip + sizeof(u64), sizeof(u64), &words[1]);
	if (!err)
		memcpy(val, (u8 *)words + skip, sizeof(*val));
	return err;
}

/* Returns how many succeeded. */
static unsigned int read_list(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
			      const struct perf_guest_read *reads, unsigned int nr,
			      u64 root, u64 *values)
{
	unsigned int i;

	for (i = 0; i < nr; i++) {
		gva_t gva = reads[i].offset;

		if (reads[i].base == PERF_GUEST_BASE_REG)
			gva += cpu->regs[reads[i].index];
		else if (reads[i].base == PERF_GUEST_BASE_READ)
			gva += values[reads[i].index];
		gva = kvm_arch_perf_untag(gva);

		if ((!i || gva - reader->paging.base > reader->paging.last) &&
		    kvm_perf_open(reader, cpu, gva, root))
			break;

		reader->pages = KVM_PERF_USER_PAGES | KVM_PERF_KERNEL_PAGES;
		if (read_unaligned(reader, gva, &values[i]))
			break;
	}

	return i;
}

void kvm_perf_do_reads(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		       struct perf_guest_sample *sample)
{
	const struct perf_guest_reads *reads = sample->reads;
	u64 *values = *this_cpu_ptr(&sampled_values);
	unsigned int nr = 0;

	if (!cpu->user)
		nr = read_list(reader, cpu, reads->kernel, reads->nr_kernel, 0, values + 1);

	/* A kernel's entry code still has the registers and tables of user mode. */
	if (cpu->user || (nr < reads->nr_kernel && reads->nr_user))
		nr = read_list(reader, cpu, reads->user, reads->nr_user, reads->root, values + 1);

	values[0] = reads->cookie;
	sample->values = values;
	sample->nr_values = 1 + nr;
}
