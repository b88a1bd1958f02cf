// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <sys/wait.h>

#include "perf_test.h"

static const char *event_name = "cpu-clock";
static u32 event_type = PERF_TYPE_SOFTWARE;
static const char *filter = "";

/* The counts of kselftest.h are private to each file, so all reports are made here. */
void perf_test_case(void (*fn)(const void *), const void *arg, const char *name, ...)
{
	char text[160];
	int status, len;
	va_list args;
	pid_t pid;

	len = snprintf(text, sizeof(text), "%s: ", event_name);
	va_start(args, name);
	vsnprintf(text + len, sizeof(text) - len, name, args);
	va_end(args);
	if (!strstr(text, filter))
		return;

	pid = fork();
	TEST_ASSERT(pid >= 0, __KVM_SYSCALL_ERROR("fork()", pid));
	if (!pid) {
		fn(arg);
		exit(KSFT_PASS);
	}

	TEST_ASSERT_EQ(waitpid(pid, &status, 0), pid);
	if (WIFEXITED(status) && WEXITSTATUS(status) == KSFT_SKIP)
		ksft_test_result_skip("%s\n", text);
	else
		ksft_test_result(!status, "%s\n", text);
}

void perf_test_require(bool cond, const char *what)
{
	if (cond)
		return;

	ksft_print_msg("This needs %s\n", what);
	exit(KSFT_SKIP);
}

static void print_help(const char *name)
{
	printf("usage: %s [-e EVENT] [-t TEXT]\n"
	       " -e: sample with cpu-clock, cycles or a PMU in sysfs (default: the first two)\n"
	       " -t: run only the cases whose names contain TEXT\n", name);
}

static void no_event(const void *arg)
{
	perf_test_require(false, "a PMU that can sample");
}

static void run_with(const char *event, void (*cases)(void))
{
	struct perf_event_attr attr;

	perf_test_set_event(event);
	attr = perf_test_attr();
	/* Lacking the event is a reason to skip.  Lacking guest profiling is not. */
	attr.guest_callchain = 0;
	attr.sample_type = PERF_SAMPLE_IP;

	if (perf_open_errno(&attr))
		perf_test_case(no_event, NULL, "all cases");
	else
		cases();
}

void perf_test_main(int argc, char *argv[], void (*cases)(void))
{
	const char *event = NULL;
	int opt;

	while ((opt = getopt(argc, argv, "he:t:")) != -1) {
		switch (opt) {
		case 'e':
			event = optarg;
			break;
		case 't':
			filter = optarg;
			break;
		default:
			print_help(argv[0]);
			exit(opt == 'h' ? KSFT_PASS : KSFT_FAIL);
		}
	}

	ksft_print_header();
	/* A slow host would lower its sampling rate, and for good. */
	perf_set_sysctl("perf_cpu_time_max_percent", 0);

	run_with(event ?: "cpu-clock", cases);
	if (!event)
		run_with("cycles", cases);

	if (!ksft_test_num() && !*filter)
		ksft_exit_skip("No case uses this event\n");
	if (!ksft_test_num())
		ksft_exit_fail_msg("No case matches '%s'\n", filter);
	ksft_set_plan(ksft_test_num());
	ksft_finished();
}

static void read_line(const char *path, char *line, size_t size)
{
	FILE *file = fopen(path, "r");

	TEST_ASSERT(file && fgets(line, size, file), "Cannot read %s", path);
	fclose(file);
}

static int read_int(const char *path)
{
	char line[32];

	read_line(path, line, sizeof(line));
	return atoi(line);
}

void perf_test_set_event(const char *name)
{
	char path[PATH_MAX];

	event_name = name;
	if (!strcmp(name, "cpu-clock")) {
		event_type = PERF_TYPE_SOFTWARE;
	} else if (!strcmp(name, "cycles")) {
		event_type = PERF_TYPE_HARDWARE;
	} else {
		snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", name);
		event_type = read_int(path);
	}
}

bool perf_test_event_is_clock(void)
{
	return event_type == PERF_TYPE_SOFTWARE;
}

struct perf_event_attr perf_test_attr(void)
{
	struct perf_event_attr attr = perf_sampler_attr();

	kvm_static_assert(!PERF_COUNT_SW_CPU_CLOCK && !PERF_COUNT_HW_CPU_CYCLES);
	attr.type = event_type;
	return attr;
}

unsigned int perf_test_max_stack(void)
{
	return read_int("/proc/sys/kernel/perf_event_max_stack");
}

bool perf_test_host_sees_frames(void)
{
	char cmdline[4096];

	read_line("/proc/cmdline", cmdline, sizeof(cmdline));
	return !strstr(cmdline, "kvm-arm.mode=protected");
}

/*
 * perf maps its control page with remap_pfn_range(), as VFIO does a BAR, and
 * leaves the page alone for as long as the event is disabled.
 */
void perf_test_make_device(void *page)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
	};
	struct perf_sampler *sampler = __perf_sampler_open(&attr, 0, -1, -1, 0);
	size_t size = getpagesize();

	TEST_ASSERT(sampler, __KVM_SYSCALL_ERROR("perf_event_open()", -1));
	memcpy(sampler->page, page, size);
	TEST_ASSERT_EQ(mremap(sampler->page, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page),
		       page);

	/* Only VM_IO and VM_PFNMAP refuse this for a page that can be read. */
	TEST_ASSERT(madvise(page, size, MADV_POPULATE_READ) && errno == EINVAL,
		    "The mock device is ordinary memory");
	kvm_close(sampler->fd);
	free(sampler);
}

void perf_test_print_sample(const struct perf_sample *sample)
{
	u64 i;

	printf("# mode %u, IP %#lx, flags %#x, end %u, chain of %lu:", perf_sample_mode(sample),
	       sample->ip, sample->info.flags, sample->info.chain_end, sample->nr_ips);
	for (i = 0; i < sample->nr_ips; i++)
		printf(" %lx", sample->ips[i]);
	printf("\n");
}
