/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef __KVM_PERF_TEST_H
#define __KVM_PERF_TEST_H

#include <kunit/test.h>

#include "reader.h"

/* The guest of each test has this much RAM, at address 0. */
#define KVM_PERF_TEST_RAM	SZ_512K

/* A page walk, with each entry spelled out as the architecture's manual has it. */
struct kvm_perf_walk_case {
	const char *name;
	struct kvm_perf_cpu cpu;
	struct {
		gpa_t gpa;
		u64 value;
	} entries[5];
	bool narrow_entries;
	u64 gva;
	/* What the walk is to find. */
	gpa_t gpa;
	int end;
};

int kvm_perf_test_init(struct kunit *test);
void kvm_perf_test_poke(struct kunit *test, gpa_t gpa, u64 value, unsigned int size);
void kvm_perf_test_walk(struct kunit *test);

/* Unwind @cpu, and expect @end after the @nr callers in @ips. */
void kvm_perf_test_unwind(struct kunit *test, const struct kvm_perf_cpu *cpu, int end,
			  const u64 *ips, unsigned int nr);

#endif /* __KVM_PERF_TEST_H */
