/* SPDX-License-Identifier: GPL-2.0-only */
/* Sample a vCPU thread with a perf event, and read back what was recorded. */
#ifndef SELFTEST_KVM_PERF_SAMPLER_H
#define SELFTEST_KVM_PERF_SAMPLER_H

#include <linux/perf_event.h>

#include "kvm_util.h"

struct perf_sampler {
	int fd;
	struct perf_event_attr attr;
	struct perf_event_mmap_page *page;
	/* How long the vCPU runs each time that the ring buffer is empty. */
	unsigned int slice_us;
	/* The current record, in one piece even if it wrapped. */
	u64 record[(UINT16_MAX + 1) / sizeof(u64)];
};

/* The pointers are valid until the sampler's next record is read. */
struct perf_sample {
	u16 misc;
	u64 ip;
	u32 pid, tid;
	u64 time;
	u32 cpu;
	u64 period;
	u64 nr_ips;
	const u64 *ips;
	struct perf_guest_info info;
	u64 nr_regs;
	const u64 *regs;
	u64 stack_size;
	const u64 *stack;
	u64 nr_reads;
	const u64 *reads;
};

/* How PERF_RECORD_GUEST_VCPU and PERF_RECORD_GUEST_MEMSLOTS begin. */
struct perf_guest_record {
	struct perf_event_header header;
	u32 pid, tid;
	union {
		struct perf_guest_vcpu vcpu;
		struct perf_guest_memslots memslots;
	};
};

static inline u16 perf_sample_mode(const struct perf_sample *sample)
{
	return sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool perf_sample_is_guest(const struct perf_sample *sample)
{
	return perf_sample_mode(sample) == PERF_RECORD_MISC_GUEST_KERNEL ||
	       perf_sample_mode(sample) == PERF_RECORD_MISC_GUEST_USER;
}

/* A disabled cpu-clock event that records IPs, guest callchains and their ends. */
struct perf_event_attr perf_sampler_attr(void);

/* As perf_event_open(), with a ring buffer.  Returns NULL and sets errno. */
struct perf_sampler *__perf_sampler_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
					 int group_fd, size_t ring_size);

/* The error of opening @attr for the calling thread, or 0. */
int perf_open_errno(const struct perf_event_attr *attr);

/* Open @attr for the calling thread. */
struct perf_sampler *perf_sampler_open(const struct perf_event_attr *attr);
void perf_sampler_close(struct perf_sampler *sampler);

void perf_sampler_enable(struct perf_sampler *sampler);
void perf_sampler_disable(struct perf_sampler *sampler);

/* The next record of any type, or NULL if the ring buffer is empty. */
const struct perf_event_header *perf_sampler_read(struct perf_sampler *sampler);

/* Discard the records so far. */
void perf_sampler_drain(struct perf_sampler *sampler);

/* Parse the current record: a sample, or the sample_id of any other. */
void perf_sampler_parse(struct perf_sampler *sampler, struct perf_sample *sample);

/* The next sample, skipping other records.  False if there is none. */
bool perf_sampler_read_sample(struct perf_sampler *sampler, struct perf_sample *sample);

/* Run @vcpu for one slice, with the event enabled for just that long. */
void perf_sampler_run(struct perf_sampler *sampler, struct kvm_vcpu *vcpu);

/* The next sample, or the next in the guest, running @vcpu until there is one. */
void perf_sampler_next(struct perf_sampler *sampler, struct kvm_vcpu *vcpu,
		       struct perf_sample *sample);
void perf_sampler_next_guest(struct perf_sampler *sampler, struct kvm_vcpu *vcpu,
			     struct perf_sample *sample);

/* Run a vCPU that never exits to userspace, and interrupt it after @usecs. */
void vcpu_run_for(struct kvm_vcpu *vcpu, unsigned int usecs);

/* Limit the thread's effective capabilities to a mask.  -1 brings all back. */
void perf_set_capabilities(u64 mask);

/* Set /proc/sys/kernel/@name until the process exits.  False if it may not. */
bool perf_set_sysctl(const char *name, int value);

#endif /* SELFTEST_KVM_PERF_SAMPLER_H */
