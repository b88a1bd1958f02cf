// SPDX-License-Identifier: GPL-2.0
/*
 * CLOCK_PERF_HW_CLOCK stamps records in ticks of the CPU's counter. A file
 * keeps the ticks and their rate. They turn into nanoseconds when a record is
 * parsed, so no tool has to know about them.
 */
#include "hw-clock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/time64.h>

#include "../perf-sys.h"
#include "debug.h"
#include "dwarf-regs.h"
#include "env.h"
#include "evlist.h"
#include "evsel.h"
#include "record.h"
#include "session.h"
#include "tool.h"
#include "tsc.h"

/* The nanoseconds for a @time as the file holds it. */
u64 perf_env__time_to_ns(const struct perf_env *env, u64 time)
{
	struct perf_tsc_conversion tc = { .time_freq = env->clock.hw_rate };

	/* Zero stands for no time. So do the highest values, as in off-CPU samples. */
	if (!tc.time_freq || !time || time >= ~0ULL << 32)
		return time;
	return tsc_to_perf_time(time, &tc) ?: 1;
}

static bool perf_session__keeps_ticks(const struct perf_session *session)
{
	return session->tool && session->tool->verbatim;
}

/* What perf_sample::time is for a record of @evsel that holds @time. */
u64 evsel__sample_time(const struct evsel *evsel, u64 time)
{
	struct perf_session *session;

	if (!evsel || !attr__has_hw_clock(&evsel->core.attr) || !evsel->evlist)
		return time;

	session = evlist__session(evsel->evlist);
	if (!session || perf_session__keeps_ticks(session))
		return time;

	if (!perf_session__env(session)->clock.hw_rate)
		pr_warning_once("The recording lacks the rate of its clock, so a tick is shown as a nanosecond.\n");
	return perf_env__time_to_ns(perf_session__env(session), time);
}

/*
 * Get the conversion between the CPU's counter and perf_sample::time, if there
 * is one. With the default clock, that takes the PERF_RECORD_TIME_CONV.
 */
bool perf_session__counter_conv(struct perf_session *session, struct perf_tsc_conversion *tc)
{
	const struct perf_record_time_conv *conv = &session->time_conv;
	const struct perf_event_attr *attr;

	*tc = (struct perf_tsc_conversion){};
	if (!session->evlist || !evlist__nr_entries(session->evlist))
		return false;

	attr = &evlist__first(session->evlist)->core.attr;
	if (attr__has_hw_clock(attr)) {
		u64 rate = perf_session__env(session)->clock.hw_rate;

		tc->time_freq = rate && !perf_session__keeps_ticks(session) ? rate : NSEC_PER_SEC;
		tc->cap_user_time_zero = true;
		return true;
	}

	/* Some kernels offer the default clock's conversion with any clock. */
	if (attr->use_clockid || !(u32)conv->time_mult || conv->time_shift >= 64)
		return false;

	tc->time_shift = conv->time_shift;
	tc->time_mult = conv->time_mult;
	tc->time_zero = conv->time_zero;
	tc->cap_user_time_zero = true;
	if (event_contains(*conv, cap_user_time_short)) {
		tc->time_cycles = conv->time_cycles;
		tc->time_mask = conv->time_mask;
		tc->cap_user_time_short = conv->cap_user_time_short;
	}
	return true;
}

struct reading {
	u64 rate, ticks;
	struct timespec tod;	/* at the same moment */
};

/* Only perf events can read the clock, so have the kernel stamp a record. */
static int read_ring(int fd, struct reading *now)
{
	struct perf_event_mmap_page *page;
	char comm[16];
	int err = -EIO;

	page = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;

	if (!prctl(PR_GET_NAME, comm) && !prctl(PR_SET_NAME, comm) &&
	    !clock_gettime(CLOCK_REALTIME, &now->tod) && page->data_head &&
	    page->cap_user_time_freq && page->time_freq && page->time_freq <= HW_CLOCK_RATE_MAX) {
		const struct perf_event_header *record = (void *)page + page_size;

		memcpy(&now->ticks, (void *)record + record->size - sizeof(u64), sizeof(u64));
		now->rate = page->time_freq;
		err = 0;
	}

	munmap(page, 2 * page_size);
	return err;
}

static int read_clock(struct reading *now)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.comm = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_PERF_HW_CLOCK,
	};
	int fd = sys_perf_event_open(&attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	int err = fd < 0 ? -errno : read_ring(fd, now);

	if (fd >= 0)
		close(fd);

	if (err == -EINVAL)
		pr_err("This kernel has no perf_hw_clock. Leave the clock option out: in a guest, the\n"
		       "default clock also merges, on x86 if the guest is booted with no-kvmclock.\n");
	else if (err == -EOPNOTSUPP && (EM_HOST == EM_X86_64 || EM_HOST == EM_386))
		pr_err("perf_hw_clock needs a stable TSC, and the kernel found it unstable (see dmesg).\n"
		       "Give a guest an invariant TSC (QEMU: -cpu host,+invtsc). If the TSC is known to\n"
		       "be in step on all CPUs, boot with tsc=reliable. Otherwise use another clock.\n");
	else if (err == -EOPNOTSUPP)
		pr_err("This machine has no counter for perf_hw_clock. Use another clock.\n");
	else if (err)
		pr_err("Cannot read perf_hw_clock: %s%s\n", strerror(-err),
		       err == -EACCES ? ". See /proc/sys/kernel/perf_event_paranoid." : "");
	return err;
}

bool record_opts__has_hw_clock(const struct record_opts *opts)
{
	return opts->use_clockid && opts->clockid == CLOCK_PERF_HW_CLOCK;
}

/* Can this process use the clock? If not, says why. */
int hw_clock__check(void)
{
	struct reading now;

	return read_clock(&now);
}

/* Give @env the rate of this machine's clock, and how it relates to the time of day. */
int perf_env__use_hw_clock(struct perf_env *env)
{
	struct reading now = {};
	int err = read_clock(&now);

	if (err)
		return err;

	env->clock.hw_rate = now.rate;
	env->clock.clockid_ns = perf_env__time_to_ns(env, now.ticks);
	env->clock.tod_ns = (u64)now.tod.tv_sec * NSEC_PER_SEC + now.tod.tv_nsec;
	return 0;
}
