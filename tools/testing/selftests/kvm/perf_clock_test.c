// SPDX-License-Identifier: GPL-2.0-only
/* Check that CLOCK_PERF_HW_CLOCK is the CPU's counter, and of no other use. */
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "perf_hw_clock.h"

#define NR_ROUNDS	200
#define NR_SAMPLES	100
#define DEFAULT_CLOCK	-1

static struct perf_event_attr attr_with_clock(clockid_t clock)
{
	struct perf_event_attr attr = hw_clock_dummy_attr();

	attr.use_clockid = clock != DEFAULT_CLOCK;
	attr.clockid = attr.use_clockid ? clock : 0;
	return attr;
}

/* Drain the buffer of records made since @before.  Returns how many are of @type. */
static int check_times(struct perf_sampler *sampler, u64 before, u32 type)
{
	/* Reading the records can fault, and so make more. */
	u64 head = READ_ONCE(sampler->page->data_head);
	u64 after = read_counter();
	struct perf_sample id;
	int nr = 0;

	while (sampler->page->data_tail < head) {
		const struct perf_event_header *header = perf_sampler_read(sampler);

		perf_sampler_parse(sampler, &id);
		TEST_ASSERT(ticks_between(before, id.time, after),
			    "Record type %u at %lu, not in [%lu, %lu]",
			    header->type, id.time, before, after);

		/* These have a time of their own, after the four ids. */
		if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
			TEST_ASSERT(ticks_between(before, sampler->record[3], after),
				    "A task came or went at %lu", sampler->record[3]);
		nr += header->type == type;
	}
	return nr;
}

static void test_page_faults(const void *arg)
{
	struct perf_event_attr attr = hw_clock_dummy_attr();
	char *pages = kvm_mmap(NR_ROUNDS * getpagesize(), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct perf_sampler *sampler;
	cpu_set_t cpus;
	int i;

	require_stable_counter();
	kvm_sched_getaffinity(0, sizeof(cpus), &cpus);
	madvise(pages, NR_ROUNDS * getpagesize(), MADV_NOHUGEPAGE);
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	attr.sample_period = 1;
	sampler = perf_sampler_open(&attr);

	for (i = 0; i < NR_ROUNDS; i++) {
		u64 before;

		pin_task_to_random_cpu(pthread_self(), &cpus);
		perf_sampler_drain(sampler);
		before = read_counter();
		WRITE_ONCE(pages[i * getpagesize()], 1);
		TEST_ASSERT(check_times(sampler, before, PERF_RECORD_SAMPLE), "No fault was seen");
	}
}

/* Sample the guest if there is one, else this thread. */
static void test_interrupts(const void *in_guest)
{
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sampler *sampler;
	struct stack_guest *g = NULL;
	int i, nr = 0;

	require_stable_counter();
	if (in_guest)
		g = stack_guest_create(&(struct stack_config) { .depth = 1 });
	use_hw_clock(&attr);
	sampler = perf_sampler_open(&attr);

	for (i = 0; nr < NR_SAMPLES; i++) {
		u64 before = read_counter();
		int spins;

		TEST_ASSERT(i < 100 * NR_SAMPLES, "Only %d samples", nr);
		perf_sampler_enable(sampler);
		if (g)
			vcpu_run_for(g->vcpu, 2000);
		for (spins = 0; !g && spins < 1000000; spins++)
			barrier();
		perf_sampler_disable(sampler);
		nr += check_times(sampler, before, PERF_RECORD_SAMPLE);
	}
}

static void test_side_band(const void *arg)
{
	struct perf_event_attr attr = hw_clock_dummy_attr();
	struct perf_sampler *sampler;
	u64 before;

	require_stable_counter();
	attr.comm = 1;
	attr.task = 1;
	attr.inherit = 1;
	sampler = __perf_sampler_open(&attr, 0, pin_self_to_any_cpu(), -1, SZ_64K);
	TEST_ASSERT(sampler, __KVM_SYSCALL_ERROR("perf_event_open()", -1));

	before = read_counter();
	prctl(PR_SET_NAME, "renamed");
	TEST_ASSERT_EQ(check_times(sampler, before, PERF_RECORD_COMM), 1);

	/* The exit is written by the child's copy of the event. */
	before = read_counter();
	if (!fork())
		_exit(0);
	wait(NULL);
	TEST_ASSERT_EQ(check_times(sampler, before, PERF_RECORD_EXIT), 1);
}

static struct perf_sampler *open_clock(clockid_t clock)
{
	struct perf_event_attr attr = attr_with_clock(clock);

	return perf_sampler_open(&attr);
}

static void check_pair(clockid_t first, clockid_t second)
{
	struct perf_event_attr attr = attr_with_clock(second);
	struct perf_sampler *leader = open_clock(first);
	int error = first == second ? 0 : EINVAL;
	int fd;

	fd = syscall(__NR_perf_event_open, &attr, 0, -1, leader->fd, 0);
	TEST_ASSERT_EQ(fd < 0 ? errno : 0, error);

	fd = syscall(__NR_perf_event_open, &attr, 0, -1, leader->fd,
		     PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP);
	TEST_ASSERT_EQ(fd < 0 ? errno : 0, error);

	fd = syscall(__NR_perf_event_open, &attr, 0, -1, -1, 0);
	TEST_ASSERT(fd >= 0, __KVM_SYSCALL_ERROR("perf_event_open()", fd));
	TEST_ASSERT_EQ(ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, leader->fd) ? errno : 0, error);
	perf_sampler_close(leader);
}

static void test_mixed_clocks(const void *arg)
{
	static const clockid_t others[] = { DEFAULT_CLOCK, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW };
	int i;

	require_stable_counter();
	check_pair(CLOCK_PERF_HW_CLOCK, CLOCK_PERF_HW_CLOCK);
	for (i = 0; i < ARRAY_SIZE(others); i++) {
		check_pair(CLOCK_PERF_HW_CLOCK, others[i]);
		check_pair(others[i], CLOCK_PERF_HW_CLOCK);
	}
}

#define assert_einval(call)	TEST_ASSERT((call) == -1 && errno == EINVAL, #call)

static void test_no_posix_clock(const void *arg)
{
	struct perf_event_attr attr = attr_with_clock(CLOCK_PERF_HW_CLOCK + 1);
	struct timespec time = {};
	timer_t timer;

	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);
	attr.clockid = CLOCK_PERF_HW_CLOCK - 1;
	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);

	assert_einval(clock_gettime(CLOCK_PERF_HW_CLOCK, &time));
	assert_einval(clock_getres(CLOCK_PERF_HW_CLOCK, &time));
	assert_einval(timer_create(CLOCK_PERF_HW_CLOCK, NULL, &timer));
	assert_einval(timerfd_create(CLOCK_PERF_HW_CLOCK, 0));
	TEST_ASSERT_EQ(clock_nanosleep(CLOCK_PERF_HW_CLOCK, 0, &time, NULL), EINVAL);
}

/* The kernel withdraws the TSC as a clocksource for the same reason. */
static bool tsc_is_unstable(void)
{
#ifdef __x86_64__
	return system("grep -q tsc /sys/devices/system/clocksource/*/available_clocksource");
#else
	return false;
#endif
}

static void test_unstable(const void *arg)
{
	struct perf_event_attr attr = attr_with_clock(CLOCK_PERF_HW_CLOCK);

	TEST_ASSERT_EQ(perf_open_errno(&attr), EOPNOTSUPP);
	attr = attr_with_clock(DEFAULT_CLOCK);
	TEST_ASSERT_EQ(perf_open_errno(&attr), 0);
}

static void test_capabilities(const void *arg)
{
	struct perf_event_mmap_page *page;

	require_stable_counter();
	page = open_clock(CLOCK_PERF_HW_CLOCK)->page;
	TEST_ASSERT(page->cap_user_time_freq && !page->cap_user_time_zero,
		    "The hardware clock has capabilities %#llx", page->capabilities);
	TEST_ASSERT(page->size > offsetof(typeof(*page), time_freq), "Size %u", page->size);

	page = open_clock(CLOCK_MONOTONIC)->page;
	TEST_ASSERT(!page->cap_user_time_freq && !page->cap_user_time_zero,
		    "CLOCK_MONOTONIC has capabilities %#llx", page->capabilities);

	page = open_clock(DEFAULT_CLOCK)->page;
	TEST_ASSERT(!page->cap_user_time_freq && page->cap_user_time_zero == page->cap_user_time,
		    "The default clock has capabilities %#llx", page->capabilities);
}

static u64 raw_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return timespec_to_ns(now);
}

static void test_frequency(const void *arg)
{
	u64 outer_ns, inner_ns, ticks;
	double ns;

	require_stable_counter();
	outer_ns = -raw_ns();
	ticks = -read_counter();
	inner_ns = -raw_ns();
	usleep(100000);
	inner_ns += raw_ns();
	ticks += read_counter();
	outer_ns += raw_ns();

	ns = ticks * 1e9 / open_clock(CLOCK_PERF_HW_CLOCK)->page->time_freq;
	TEST_ASSERT(ns > 0.99 * inner_ns && ns < 1.01 * outer_ns,
		    "%lu ticks make %.0f ns, but took %lu to %lu", ticks, ns, inner_ns, outer_ns);
}

static u64 read_time_enabled(struct perf_sampler *sampler)
{
	u64 values[2];

	test_read(sampler->fd, values, sizeof(values));
	return values[1];
}

/* The recipe of <linux/perf_event.h>. */
static u64 extrapolate_time_enabled(struct perf_event_mmap_page *page)
{
	u64 enabled, ticks;
	u32 seq;

	do {
		seq = READ_ONCE(page->lock);
		barrier();
		ticks = read_counter();
		if (page->cap_user_time_short)
			ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
		enabled = page->time_enabled + page->time_offset +
			  ((__uint128_t)ticks * page->time_mult >> page->time_shift);
		barrier();
	} while (READ_ONCE(page->lock) != seq);

	return enabled;
}

static void test_self_monitoring(const void *arg)
{
	struct perf_event_attr attr = hw_clock_dummy_attr();
	struct perf_sampler *sampler;
	const u64 rounding = 1000;
	int i;

	require_stable_counter();
	perf_test_require(open_clock(DEFAULT_CLOCK)->page->cap_user_time, "cap_user_time");
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	sampler = perf_sampler_open(&attr);
	TEST_ASSERT(sampler->page->cap_user_time, "The hardware clock has no cap_user_time");

	for (i = 0; i < NR_ROUNDS; i++) {
		u64 before = read_time_enabled(sampler);
		u64 enabled = extrapolate_time_enabled(sampler->page);
		u64 after = read_time_enabled(sampler);

		TEST_ASSERT(enabled + rounding >= before && enabled <= after + rounding,
			    "Enabled for %lu ns, not in [%lu, %lu]", enabled, before, after);
	}
}

static void cases(void)
{
	if (tsc_is_unstable()) {
		perf_test_case(test_unstable, NULL, "an unstable TSC is refused");
		return;
	}

	perf_test_case(test_interrupts, NULL, "samples of the host");
	perf_test_case(test_interrupts, "guest", "samples of a guest");
	if (!perf_test_event_is_clock())
		return;

	perf_test_case(test_page_faults, NULL, "page faults on every CPU");
	perf_test_case(test_side_band, NULL, "side band and inherited events");
	perf_test_case(test_mixed_clocks, NULL, "mixed clocks in a group or buffer");
	perf_test_case(test_no_posix_clock, NULL, "not a POSIX clock");
	perf_test_case(test_capabilities, NULL, "mmap page: capabilities");
	perf_test_case(test_frequency, NULL, "mmap page: frequency");
	perf_test_case(test_self_monitoring, NULL, "mmap page: self-monitoring");
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
