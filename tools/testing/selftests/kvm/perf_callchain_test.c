// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check that the samples of a guest hold exactly its call stack, in each of the
 * modes that it can run in.
 */
#include "perf_test.h"

#define NR_SAMPLES	100
#define USUAL_DEPTH	20

struct chain_case {
	struct stack_config guest;
	unsigned int nr_samples;
	u16 sample_max_stack;
};

static bool is_exact(struct stack_guest *g, const struct perf_sample *sample,
		     unsigned int max_callers)
{
	u16 mode = g->cfg.user ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_GUEST_KERNEL;
	u32 flags = g->cfg.mode->flags;
	u8 end = sample->info.chain_end;
	u16 info = PERF_GUEST_VALID;

	if (!max_callers)
		info |= PERF_GUEST_PROTECTED;
	else if (flags & STACK_MODE_32BIT)
		info |= PERF_GUEST_32BIT;

	if (perf_sample_mode(sample) != mode || sample->info.vcpu_idx || sample->info.flags != info)
		return false;

	if (!max_callers || (flags & STACK_MODE_IP_ONLY))
		return stack_guest_chain_is(g, sample, 0) && end != PERF_GUEST_END_ROOT;

	if (!stack_guest_chain_is(g, sample, min(g->cfg.depth, max_callers)))
		return false;

	/* A chain that is just full may or may not know that it is complete. */
	return (end == PERF_GUEST_END_ROOT && g->cfg.depth <= max_callers) ||
	       (end == PERF_GUEST_END_DEPTH && g->cfg.depth >= max_callers);
}

static void test_chain(const void *arg)
{
	const struct chain_case *test = arg;
	struct stack_guest *g = stack_guest_create(&test->guest);
	struct perf_event_attr attr = perf_test_attr();
	unsigned int max_callers = 0, i, wrong = 0;
	struct perf_sampler *sampler;
	struct perf_sample sample;

	perf_test_require(g, "a host that offers the mode");

	if (perf_test_host_sees_frames())
		max_callers = (test->sample_max_stack ?: perf_test_max_stack()) - 1;
	attr.sample_max_stack = test->sample_max_stack;
	sampler = perf_sampler_open(&attr);

	/* The guest is in its loop and nothing moves, so no sample is excused. */
	for (i = 0; i < test->nr_samples; i++) {
		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		if (stack_guest_in_loop(g, sample.ip) && is_exact(g, &sample, max_callers))
			continue;
		if (!wrong++)
			perf_test_print_sample(&sample);
	}

	TEST_ASSERT(!wrong, "%u of %u samples are wrong; loop at %#lx, first caller at %#lx",
		    wrong, test->nr_samples, g->loop, stack_guest_caller(g, 0));
}

static void test_opt_in(const void *arg)
{
	struct stack_guest *g = stack_guest_create(arg);
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sampler *sampler;
	struct perf_sample sample;
	unsigned int i, j;

	attr.guest_callchain = 0;
	sampler = perf_sampler_open(&attr);

	for (i = 0; i < 10; i++) {
		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		TEST_ASSERT(stack_guest_in_loop(g, sample.ip), "IP %#lx", sample.ip);
		TEST_ASSERT_EQ(sample.info.chain_end, PERF_GUEST_END_NONE);

		/* Older tools discard a chain that has so much as a guest's marker. */
		for (j = 0; j < sample.nr_ips; j++)
			TEST_ASSERT(sample.ips[j] == PERF_CONTEXT_KERNEL ||
				    sample.ips[j] == PERF_CONTEXT_USER,
				    "%#lx in a chain that nobody asked for", sample.ips[j]);
	}
}

static void cases_at_level(bool user)
{
	unsigned int max = perf_test_max_stack();
	const unsigned int depths[] = { 1, USUAL_DEPTH, max - 1, max + 10 };
	struct chain_case test = { .guest.user = user, .nr_samples = NR_SAMPLES };
	const char *level = user ? "user" : "kernel";
	const struct stack_mode *mode;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(depths); i++) {
		test.guest.depth = depths[i];
		perf_test_case(test_chain, &test, "%s, depth %u", level, depths[i]);
	}

	test.nr_samples = 10;
	test.guest.depth = USUAL_DEPTH;
	perf_test_case(test_opt_in, &test.guest, "%s, no frames unless asked for", level);

	test.sample_max_stack = 5;
	perf_test_case(test_chain, &test, "%s, sample_max_stack", level);
	test.sample_max_stack = 0;

	for (mode = stack_modes; mode->name; mode++) {
		if (mode->flags & (user ? STACK_MODE_KERNEL_ONLY : STACK_MODE_USER_ONLY))
			continue;
		test.guest.mode = mode;
		perf_test_case(test_chain, &test, "%s, mode %s", level, mode->name);
	}
}

static void cases(void)
{
	cases_at_level(false);
	cases_at_level(true);
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
