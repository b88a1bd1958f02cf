// SPDX-License-Identifier: GPL-2.0
#include <stdint.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "debug.h"
#include "tests.h"
#include "util/env.h"
#include "util/guest-vcpu.h"
#include "util/hw-clock.h"

#define ROUNDS	100000

#ifdef __SIZEOF_INT128__
/* Of any magnitude, and the same in every run. */
static u64 random_u64(unsigned short seed[3], int max_bits)
{
	u64 value = (u64)jrand48(seed) << 32 | (u32)jrand48(seed);

	return value >> (64 - max_bits) >> nrand48(seed) % max_bits;
}

static int test__ticks(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	unsigned short seed[3] = { 1 };
	struct perf_env env = {};

	for (int i = 0; i < ROUNDS; i++) {
		u64 ticks = random_u64(seed, 63) + 1;
		__uint128_t ns;

		env.clock.hw_rate = random_u64(seed, 35) % HW_CLOCK_RATE_MAX + 1;
		ns = (__uint128_t)ticks * NSEC_PER_SEC / env.clock.hw_rate;
		if (ns && ns <= UINT64_MAX)
			TEST_ASSERT_VAL("inexact", perf_env__time_to_ns(&env, ticks) == ns);
	}

	TEST_ASSERT_VAL("no time became a time", perf_env__time_to_ns(&env, 0) == 0);
	TEST_ASSERT_VAL("no time became a time", perf_env__time_to_ns(&env, -1ULL) == -1ULL);
	return TEST_OK;
}

static int test__scaling(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	unsigned short seed[3] = { 2 };

	for (int i = 0; i < ROUNDS; i++) {
		/* The fractions of SVM and VMX, and factors from 1/16 to 16. */
		struct vcpu_clock clock = { .shift = i % 2 ? 32 : 48 };
		u64 host = random_u64(seed, 59), guest, back;

		clock.mult = random_u64(seed, clock.shift + 4) | 1ULL << (clock.shift - 4);
		clock.offset = i % 3 ? -random_u64(seed, 64) : random_u64(seed, 64);
		if (i % 5 == 0)
			clock.mult = 1ULL << clock.shift;

		guest = ((__uint128_t)host * clock.mult >> clock.shift) + clock.offset;
		TEST_ASSERT_VAL("wrong guest ticks", vcpu_clock__to_guest(&clock, host) == guest);

		back = vcpu_clock__to_host(&clock, guest);
		TEST_ASSERT_VAL("wrong host ticks",
				back <= host && vcpu_clock__to_guest(&clock, back) == guest);
		TEST_ASSERT_VAL("not the first host tick",
				!back || vcpu_clock__to_guest(&clock, back - 1) != guest);
	}
	return TEST_OK;
}
#else
static int test__ticks(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return TEST_SKIP;
}

#define test__scaling test__ticks
#endif

static struct test_case tests__guest_clock[] = {
	TEST_CASE_REASON("Ticks to nanoseconds", ticks, "no 128-bit type to compare with"),
	TEST_CASE_REASON("Offset and scale", scaling, "no 128-bit type to compare with"),
	{ .name = NULL, }
};

struct test_suite suite__guest_clock = {
	.desc = "Counters of hosts and guests",
	.test_cases = tests__guest_clock,
};
