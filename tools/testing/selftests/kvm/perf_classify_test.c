// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check that a sample is the guest's if, and only if, its interrupt arrived
 * while the guest ran.  No event here uses more than perf's original ABI.
 */
#include "perf_test.h"

#define NR_SAMPLES	200
/* Long enough for a slow host to be back in the guest before the next sample. */
#define PERIOD		2000000
#define SLICE_US	100000

#define MODE(name)	BIT(PERF_RECORD_MISC_##name)
#define HOST		(MODE(KERNEL) | MODE(USER))
#define GUEST		(MODE(GUEST_KERNEL) | MODE(GUEST_USER))

struct tally {
	unsigned int modes[PERF_RECORD_MISC_CPUMODE_MASK + 1];
	/* Samples in the host's kernel that have the kernel's callchain. */
	unsigned int unwound;
};

static unsigned int count(const struct tally *tally, unsigned int modes)
{
	unsigned int mode, sum = 0;

	for (mode = 0; mode < ARRAY_SIZE(tally->modes); mode++)
		sum += modes & BIT(mode) ? tally->modes[mode] : 0;
	return sum;
}

static bool has_host_frames(const struct perf_sample *sample)
{
	/* KVM_RUN is at least a system call, an ioctl and the run loop deep. */
	return sample->nr_ips > 3 && sample->ips[0] == PERF_CONTEXT_KERNEL &&
	       sample->ips[1] < PERF_CONTEXT_MAX && sample->ips[2] < PERF_CONTEXT_MAX &&
	       sample->ips[3] < PERF_CONTEXT_MAX;
}

static void drain(struct perf_sampler *sampler, struct stack_guest *g, struct tally *tally)
{
	struct perf_sample sample;

	while (perf_sampler_read_sample(sampler, &sample)) {
		TEST_ASSERT(perf_sample_is_guest(&sample) == stack_guest_in_loop(g, sample.ip),
			    "IP %#lx in mode %u; the guest is at %#lx",
			    sample.ip, perf_sample_mode(&sample), g->loop);
		tally->modes[perf_sample_mode(&sample)]++;
		tally->unwound += has_host_frames(&sample);
	}
}

static struct perf_event_attr plain_attr(void)
{
	struct perf_event_attr attr = perf_test_attr();

	attr.guest_callchain = 0;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
	/* Without frame pointers, that walk can outlast the period on a slow host. */
	attr.exclude_callchain_user = 1;
	attr.sample_period = PERIOD;
	return attr;
}

static struct stack_guest *create_guest(const struct stack_code *loop, bool user)
{
	struct stack_guest *g = stack_guest_create(&(struct stack_config) { .user = user });

	stack_guest_jump(g, loop);
	return g;
}

static void profile(struct stack_guest *g, const struct perf_event_attr *attr,
		    struct tally *tally)
{
	struct perf_sampler *sampler = perf_sampler_open(attr);
	unsigned int slices = 0;

	sampler->slice_us = SLICE_US;
	while (count(tally, HOST | GUEST) < NR_SAMPLES) {
		TEST_ASSERT(slices++ < NR_SAMPLES, "The event yields too few samples");
		perf_sampler_run(sampler, g->vcpu);
		drain(sampler, g, tally);
	}
	perf_sampler_close(sampler);
}

static double guest_percent(const struct tally *tally, const char *what)
{
	unsigned int total = count(tally, HOST | GUEST);
	double percent = 100.0 * count(tally, GUEST) / total;

	ksft_print_msg("A guest that %s gets %.1f%% of %u samples\n", what, percent, total);
	return percent;
}

static void assert_host_is_unwound(const struct tally *tally)
{
	/* The rest is the way in and out of the kernel. */
	TEST_ASSERT(tally->unwound >= count(tally, MODE(KERNEL)) * 9 / 10,
		    "Only %u of %u samples in the host's kernel have its callchain",
		    tally->unwound, count(tally, MODE(KERNEL)));
}

static void require_guest_samples(void)
{
	perf_test_require(perf_test_event_is_clock() || perf_test_host_sees_frames(),
			  "a hypervisor that lets the PMU count guests");
}

static void test_spinning(const void *arg)
{
	struct stack_guest *g = create_guest(&stack_spin, false);
	struct perf_event_attr attr = plain_attr();
	struct tally tally = {};

	require_guest_samples();
	profile(g, &attr, &tally);
	TEST_ASSERT(guest_percent(&tally, "spins") >= 95, "Too few samples are the guest's");
}

/* KVM polls for a wakeup with the vCPU loaded, and that is the host's work. */
static void test_halting(const void *exclude_guest)
{
	struct stack_guest *g = create_guest(&stack_halt, false);
	struct perf_event_attr attr = plain_attr();
	struct tally tally = {};
	unsigned int us;

	/* KVM doubles the time that it polls for after each halt that outlasts it. */
	vm_enable_cap(g->vm, KVM_CAP_HALT_POLL, NSEC_PER_SEC);
	for (us = 10; us < 2 * SLICE_US; us *= 2)
		vcpu_run_for(g->vcpu, us + 1000);

	attr.exclude_guest = !!exclude_guest;
	profile(g, &attr, &tally);
	TEST_ASSERT(vcpu_get_stat(g->vcpu, halt_attempted_poll), "KVM never polled");
	TEST_ASSERT(guest_percent(&tally, "halts") <= 2, "Too many samples are the guest's");
	assert_host_is_unwound(&tally);
}

/*
 * An interrupt that arrives during the world switch is taken once the guest has
 * been entered, and so cannot be told from one that arrived in the guest.  How
 * much that amounts to is up to the CPU, but it cannot be everything.
 */
static void test_exiting(const void *arg)
{
	struct stack_guest *g = create_guest(&stack_exit, false);
	struct perf_event_attr attr = plain_attr();
	struct tally tally = {};

	profile(g, &attr, &tally);
	TEST_ASSERT(guest_percent(&tally, "only exits") <= 90, "Exits are charged to the guest");
	assert_host_is_unwound(&tally);
}

static void test_tracepoint(const void *name)
{
	struct stack_guest *g = create_guest(&stack_spin, false);
	struct perf_event_attr attr = plain_attr();
	struct tally ticks = {}, hits = {};
	struct perf_sampler *tracepoint;
	struct perf_event_attr tp = attr;
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/%s/id", (const char *)name);
	file = fopen(path, "r");
	perf_test_require(file, "tracefs");
	TEST_ASSERT_EQ(fscanf(file, "%llu", &tp.config), 1);
	tp.type = PERF_TYPE_TRACEPOINT;
	tp.sample_period = 1;
	tp.disabled = 0;
	tracepoint = perf_sampler_open(&tp);

	/* Each of the clock's guest samples is an exit, and a timer that expires. */
	attr.sample_period = PERIOD / 2;
	profile(g, &attr, &ticks);
	perf_sampler_disable(tracepoint);
	drain(tracepoint, g, &hits);

	TEST_ASSERT(count(&ticks, GUEST) >= NR_SAMPLES / 4, "The guest hardly ran");
	TEST_ASSERT_EQ(count(&hits, GUEST), 0);
	TEST_ASSERT(count(&hits, HOST) >= count(&ticks, GUEST) / 2, "Hits are missing");
	assert_host_is_unwound(&hits);
}

struct exclude_case {
	const char *name;
	struct perf_event_attr attr;
	unsigned int modes;
};

static const struct exclude_case exclude_cases[] = {
	{ "host", { .exclude_host = 1 }, GUEST },
	{ "user", { .exclude_user = 1 }, MODE(KERNEL) | MODE(GUEST_KERNEL) },
	{ "kernel", { .exclude_kernel = 1 }, MODE(USER) | MODE(GUEST_USER) },
	{ "host and user", { .exclude_host = 1, .exclude_user = 1 }, MODE(GUEST_KERNEL) },
	{ "host and kernel", { .exclude_host = 1, .exclude_kernel = 1 }, MODE(GUEST_USER) },
	/* Older tools set this unasked, so the time in a guest stays in KVM_RUN. */
	{ "guest", { .exclude_guest = 1 }, HOST },
	{ "guest and user", { .exclude_guest = 1, .exclude_user = 1 }, MODE(KERNEL) },
	{ "guest and kernel", { .exclude_guest = 1, .exclude_kernel = 1 }, MODE(USER) },
};

static void work_in_host(void)
{
	static char buffer[SZ_256K];
	int fd = open_path_or_exit("/dev/zero", O_RDONLY);
	unsigned int i;

	test_read(fd, buffer, sizeof(buffer));
	kvm_close(fd);
	for (i = 0; i < 1000000; i++)
		barrier();
}

static bool has_all(const struct tally *tally, unsigned int modes, unsigned int enough)
{
	unsigned int mode;

	for (mode = 0; mode < ARRAY_SIZE(tally->modes); mode++) {
		if ((modes & BIT(mode)) && tally->modes[mode] < enough)
			return false;
	}
	return true;
}

static void check_exclusion(const struct exclude_case *test, u64 clock,
			    struct stack_guest *guests[2])
{
	struct perf_event_attr attr = plain_attr();
	struct perf_sampler *control, *subject;
	struct tally all = {}, kept = {};
	struct { u64 count, running; } value;
	unsigned int i;

	attr.config = clock;
	attr.sample_type = PERF_SAMPLE_IP;
	attr.sample_period = PERIOD / 2;
	attr.disabled = 0;
	control = perf_sampler_open(&attr);

	attr.exclude_host = test->attr.exclude_host;
	attr.exclude_guest = test->attr.exclude_guest;
	attr.exclude_user = test->attr.exclude_user;
	attr.exclude_kernel = test->attr.exclude_kernel;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	subject = perf_sampler_open(&attr);

	for (i = 0; !has_all(&all, HOST | GUEST, 10) || !has_all(&kept, test->modes, 1); i++) {
		struct stack_guest *g = guests[i % 2];

		TEST_ASSERT(i < 500, "A mode that is not excluded has no samples");
		vcpu_run_for(g->vcpu, 10000);
		work_in_host();
		drain(control, g, &all);
		drain(subject, g, &kept);
	}

	TEST_ASSERT_EQ(count(&kept, ~test->modes), 0);
	if (attr.exclude_guest && !attr.exclude_kernel)
		TEST_ASSERT(count(&kept, MODE(KERNEL)) >=
			    count(&all, MODE(KERNEL)) / 2 + count(&all, GUEST) / 2,
			    "The time in the guest has vanished");

	test_read(subject->fd, &value, sizeof(value));
	TEST_ASSERT(value.count >= value.running * 9 / 10,
		    "The clock counted %lu of %lu ns", value.count, value.running);

	perf_sampler_close(subject);
	perf_sampler_close(control);
}

static void test_exclusion(const void *arg)
{
	struct stack_guest *guests[] = {
		create_guest(&stack_spin, false),
		create_guest(&stack_spin, true),
	};

	check_exclusion(arg, PERF_COUNT_SW_CPU_CLOCK, guests);
	check_exclusion(arg, PERF_COUNT_SW_TASK_CLOCK, guests);
}

static void cases(void)
{
	unsigned int i;

	perf_test_case(test_spinning, NULL, "a guest that spins");
	perf_test_case(test_halting, NULL, "a guest that halts");
	perf_test_case(test_exiting, NULL, "a guest that only exits");

	if (!perf_test_event_is_clock())
		return;

	perf_test_case(test_halting, "yes", "host callchains under exclude_guest");
	perf_test_case(test_tracepoint, "timer/hrtimer_expire_entry", "a timer's tracepoint");
	perf_test_case(test_tracepoint, "kvm/kvm_exit", "KVM's tracepoint");
	for (i = 0; i < ARRAY_SIZE(exclude_cases); i++)
		perf_test_case(test_exclusion, &exclude_cases[i], "exclude %s",
			       exclude_cases[i].name);
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
