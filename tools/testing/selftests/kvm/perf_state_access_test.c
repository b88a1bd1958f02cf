// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check who gets a guest's registers, memory and side band, and that no event
 * gets them once the guest is off limits.
 */
#include <linux/capability.h>

#include "perf_test.h"

#define LOCKDOWN	"/sys/kernel/security/lockdown"
#define NR_SAMPLES	10

static const struct feature {
	const char *name;
	struct perf_event_attr attr;
	/* Needs CAP_PERFMON and no lockdown, not just leave to profile a kernel. */
	bool secret;
} features[] = {
	{ "callchain", { .sample_type = PERF_SAMPLE_CALLCHAIN, .guest_callchain = 1 } },
	{ "info", { .sample_type = PERF_SAMPLE_GUEST_INFO } },
	{ "vCPU records", { .guest_vcpu = 1 } },
	{ "registers", { .sample_type = PERF_SAMPLE_GUEST_REGS }, true },
	{ "stack", { .sample_type = PERF_SAMPLE_GUEST_STACK, .sample_stack_guest = 8 }, true },
	{ "reads", { .sample_type = PERF_SAMPLE_GUEST_READS }, true },
	{ "memslot records", { .guest_memslots = 1 }, true },
};

static int open_feature(const struct feature *feature)
{
	struct perf_event_attr attr = feature->attr;

	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	/* Leave out the host's kernel, so that only the guest can be the reason. */
	attr.exclude_kernel = 1;
	attr.exclude_callchain_kernel = 1;
	return perf_open_errno(&attr);
}

static int open_as(const struct feature *feature, int paranoid, u64 capabilities)
{
	perf_set_capabilities(-1);
	perf_test_require(perf_set_sysctl("perf_event_paranoid", paranoid), "root");
	perf_set_capabilities(capabilities);
	return open_feature(feature);
}

static void test_privilege(const void *arg)
{
	const struct feature *feature = arg;

	TEST_ASSERT_EQ(open_as(&(struct feature) {}, 2, 0), 0);
	TEST_ASSERT_EQ(open_as(feature, 2, 0), EACCES);
	TEST_ASSERT_EQ(open_as(feature, 2, BIT_ULL(CAP_SYS_PTRACE)), EACCES);
	TEST_ASSERT_EQ(open_as(feature, 1, 0), feature->secret ? EACCES : 0);
	TEST_ASSERT_EQ(open_as(feature, -1, 0), feature->secret ? EACCES : 0);
	TEST_ASSERT_EQ(open_as(feature, 2, BIT_ULL(CAP_PERFMON)), 0);
}

static void test_lockdown(const void *arg)
{
	const struct feature *feature = arg;

	TEST_ASSERT_EQ(open_feature(feature), feature->secret ? EPERM : 0);
}

/* Lockdown cannot be undone, so this test does not start it. */
static bool locked_down(void)
{
	char text[64] = "";
	int fd = open(LOCKDOWN, O_RDONLY);
	bool locked = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 &&
		      strstr(text, "[confidentiality]");

	close(fd);
	errno = 0;
	return locked;
}

static struct stack_guest *create_guest(bool user)
{
	perf_test_require(perf_test_host_sees_frames(), "a host that sees guest state");
	return stack_guest_create(&(struct stack_config) { .depth = 2, .user = user });
}

static struct perf_sampler *open_everything(struct perf_event_attr attr, struct stack_guest *g)
{
	const struct perf_guest_read read = { .offset = stack_guest_record(g, 0) };
	struct perf_guest_reads reads = {
		.pid = getpid(), .nr_kernel = 1, .nr_user = 1, .kernel = { read }, .user = { read },
	};
	struct perf_sampler *sampler;

	attr.sample_type |= PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK |
			    PERF_SAMPLE_GUEST_READS;
	attr.sample_stack_guest = 64;
	attr.guest_vcpu = 1;
	attr.guest_memslots = 1;
	attr.disabled = 0;
	sampler = perf_sampler_open(&attr);
	TEST_ASSERT_EQ(ioctl(sampler->fd, PERF_EVENT_IOC_SET_GUEST_READS, &reads), 0);
	return sampler;
}

static void assert_no_state(const struct perf_sample *sample)
{
	TEST_ASSERT(!sample->nr_regs && !sample->stack_size && !sample->nr_reads,
		    "%lu registers, %lu bytes of stack and %lu reads in mode %u", sample->nr_regs,
		    sample->stack_size, sample->nr_reads, perf_sample_mode(sample));
}

static void check_guest_sample(const struct perf_sample *sample, bool refused)
{
	TEST_ASSERT_EQ(sample->info.flags, PERF_GUEST_VALID | (refused ? PERF_GUEST_REFUSED : 0));
	if (refused)
		assert_no_state(sample);
	else
		TEST_ASSERT(sample->nr_regs && sample->stack_size && sample->nr_reads == 2,
			    "Some state is missing");
}

/* The event stays enabled, so only a switch can make the vCPU announce itself anew. */
static void expect(struct perf_sampler *sampler, struct stack_guest *g, bool refused)
{
	const struct perf_guest_record *record;
	int samples = 0, vcpus = 0, memslots = 0, i;
	struct perf_sample sample;

	for (i = 0; samples < NR_SAMPLES; i++) {
		TEST_ASSERT(i < 1000, "Only %d samples", samples);
		vcpu_run_for(g->vcpu, sampler->slice_us);

		while ((record = (const void *)perf_sampler_read(sampler))) {
			switch (record->header.type) {
			case PERF_RECORD_SAMPLE:
				perf_sampler_parse(sampler, &sample);
				if (perf_sample_is_guest(&sample)) {
					check_guest_sample(&sample, refused);
					samples++;
				}
				break;
			case PERF_RECORD_GUEST_VCPU:
				TEST_ASSERT_EQ(record->vcpu.flags,
					       refused ? PERF_GUEST_REFUSED : 0);
				TEST_ASSERT_EQ(!record->vcpu.mult, refused);
				TEST_ASSERT(!refused || !record->vcpu.offset, "The offset shows");
				vcpus++;
				break;
			case PERF_RECORD_GUEST_MEMSLOTS:
				memslots++;
				break;
			}
		}
	}
	TEST_ASSERT(vcpus, "The vCPU was not announced");
	TEST_ASSERT_EQ(!memslots, refused);
}

static void test_switch(const void *host_wide)
{
	struct stack_guest *g = create_guest(false);
	struct perf_sampler *sampler = open_everything(perf_test_attr(), g);

	pin_self_to_any_cpu();
	expect(sampler, g, false);

	if (host_wide)
		perf_test_require(perf_set_sysctl(HOST_SWITCH, 0), "root");
	else
		test_write(open_path_or_exit("/proc/self/guest_introspection", O_WRONLY), "0", 1);

	expect(sampler, g, true);
	expect(open_everything(perf_test_attr(), g), g, true);

	if (host_wide) {
		perf_sampler_drain(sampler);
		perf_set_sysctl(HOST_SWITCH, 1);
		expect(sampler, g, false);
	}
}

static void test_excluded_mode(const void *user)
{
	struct perf_event_attr attr = perf_test_attr();
	struct stack_guest *g = create_guest(user);
	struct perf_sampler *control = perf_sampler_open(&attr), *sampler;
	struct perf_sample sample;
	int i;

	attr.exclude_user = !!user;
	attr.exclude_kernel = !user;
	sampler = open_everything(attr, g);

	for (i = 0; i < 3 * NR_SAMPLES; i++) {
		perf_sampler_next_guest(control, g->vcpu, &sample);
		while (perf_sampler_read_sample(sampler, &sample))
			assert_no_state(&sample);
	}
}

/* Nothing of a guest's sample may be left over in the host's next. */
static void test_host_samples(const void *arg)
{
	struct stack_guest *g = create_guest(false);
	struct perf_sampler *sampler = open_everything(perf_test_attr(), g);
	int host = 0, guest = 0, i, spins;
	struct perf_sample sample;

	for (i = 0; host < NR_SAMPLES || guest < NR_SAMPLES; i++) {
		TEST_ASSERT(i < 10000, "%d host and %d guest samples", host, guest);
		vcpu_run_for(g->vcpu, 2000);
		for (spins = 0; spins < 1000000; spins++)
			barrier();

		perf_sampler_disable(sampler);
		while (perf_sampler_read_sample(sampler, &sample)) {
			if (perf_sample_is_guest(&sample)) {
				check_guest_sample(&sample, false);
				guest++;
			} else {
				TEST_ASSERT_EQ(*(u64 *)&sample.info, 0);
				assert_no_state(&sample);
				host++;
			}
		}
		perf_sampler_enable(sampler);
	}
}

static void cases(void)
{
	const struct feature *feature;
	bool locked = locked_down();

	for (feature = features; feature < features + ARRAY_SIZE(features); feature++) {
		if (perf_test_event_is_clock())
			perf_test_case(locked ? test_lockdown : test_privilege, feature, "%s: %s",
				       locked ? "lockdown" : "privilege", feature->name);
	}
	if (locked)
		return;

	perf_test_case(test_switch, NULL, "the owner's switch");
	perf_test_case(test_switch, "host", "the host's switch");
	perf_test_case(test_excluded_mode, NULL, "exclude_kernel");
	perf_test_case(test_excluded_mode, "user", "exclude_user");
	perf_test_case(test_host_samples, NULL, "host samples are empty");
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
