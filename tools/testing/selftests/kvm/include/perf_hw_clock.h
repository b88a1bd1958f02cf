/* SPDX-License-Identifier: GPL-2.0-only */
/* The counter behind CLOCK_PERF_HW_CLOCK, for hosts and guests alike. */
#ifndef SELFTEST_KVM_PERF_HW_CLOCK_H
#define SELFTEST_KVM_PERF_HW_CLOCK_H

#include "perf_test.h"
#include "processor.h"

/* <linux/time.h> cannot be included together with the C library's <time.h>. */
#ifndef CLOCK_PERF_HW_CLOCK
#define CLOCK_PERF_HW_CLOCK	0x10000000
#endif

/* Ordered against the instructions on both sides. */
static inline u64 read_counter(void)
{
	u64 ticks;

#if defined(__x86_64__)
	ticks = rdtsc();
#elif defined(__aarch64__)
	asm volatile("isb\nmrs %0, cntvct_el0\nisb" : "=r" (ticks) : : "memory");
#else
	asm volatile("fence\nrdtime %0\nfence" : "=r" (ticks) : : "memory");
#endif
	return ticks;
}

/* Counters wrap, and a guest's may well start just before it does. */
static inline bool ticks_between(u64 before, u64 ticks, u64 after)
{
	return ticks - before <= after - before;
}

/* Have @attr stamp every kind of record with the counter. */
static inline void use_hw_clock(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_PERF_HW_CLOCK;
}

/* An enabled event that takes no samples. */
static inline struct perf_event_attr hw_clock_dummy_attr(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
	};

	use_hw_clock(&attr);
	return attr;
}

static inline void require_stable_counter(void)
{
	struct perf_event_attr attr = hw_clock_dummy_attr();

	perf_test_require(perf_open_errno(&attr) != EOPNOTSUPP, "a stable TSC");
}

#endif /* SELFTEST_KVM_PERF_HW_CLOCK_H */
