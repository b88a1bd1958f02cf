/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_HW_CLOCK_H
#define __PERF_HW_CLOCK_H

#include <stdbool.h>
#include <time.h>
#include <linux/perf_event.h>
#include <linux/types.h>

#ifndef CLOCK_PERF_HW_CLOCK
#define CLOCK_PERF_HW_CLOCK	0x10000000
#endif

/* Rates above this would overflow the conversion. */
#define HW_CLOCK_RATE_MAX	18000000000ULL

struct evsel;
struct perf_env;
struct perf_session;
struct perf_tsc_conversion;
struct record_opts;

static inline bool attr__has_hw_clock(const struct perf_event_attr *attr)
{
	return attr->use_clockid && attr->clockid == CLOCK_PERF_HW_CLOCK;
}

bool record_opts__has_hw_clock(const struct record_opts *opts);
int hw_clock__check(void);
int perf_env__use_hw_clock(struct perf_env *env);
u64 perf_env__time_to_ns(const struct perf_env *env, u64 time);
u64 evsel__sample_time(const struct evsel *evsel, u64 time);
bool perf_session__counter_conv(struct perf_session *session, struct perf_tsc_conversion *tc);

#endif /* __PERF_HW_CLOCK_H */
