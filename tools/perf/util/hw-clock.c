// SPDX-License-Identifier: GPL-2.0
/*
 * CLOCK_PERF_HW_CLOCK stamps records in ticks of the CPU's counter. A file
 * keeps the ticks and their rate. They turn into nanoseconds when a record is
 * parsed, so no tool has to know about them.
 */
#include "hw-clock.h"

#include <linux/time64.h>

#include "debug.h"
#include "env.h"
#include "evlist.h"
#include "evsel.h"
#include "session.h"
#include "tool.h"
#include "tsc.h"

/* The nanoseconds for a @time as the file holds it. */
u64 perf_env__time_to_ns(const struct perf_env *env, u64 time)
{
	struct perf_tsc_conversion tc = { .time_freq = env->clock.hw_rate };

	/* Zero and all ones stand for no time. */
	if (!tc.time_freq || !time || time == -1ULL)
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

	if (!attr__has_hw_clock(&evsel->core.attr) || !evsel->evlist)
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
