/* SPDX-License-Identifier: GPL-2.0-only */
/* Run the cases of a guest profiling test, each in its own process. */
#ifndef SELFTEST_KVM_PERF_TEST_H
#define SELFTEST_KVM_PERF_TEST_H

#include "perf_sampler.h"
#include "stack_guest.h"

/* The sysctl with which the administrator refuses introspection. */
#define HOST_SWITCH	"perf_event_guest_introspection"

/*
 * Parse the options, call @cases once for each event that is to be sampled
 * with, and exit with the overall result.
 */
void __noreturn perf_test_main(int argc, char *argv[], void (*cases)(void));

/* Run one case and report its result. */
void __printf(3, 4) perf_test_case(void (*fn)(const void *), const void *arg,
				   const char *name, ...);

/* End the running case as skipped, unless @cond holds. */
void perf_test_require(bool cond, const char *what);

/* Sample with "cpu-clock", "cycles", or event 0 of a PMU that sysfs lists. */
void perf_test_set_event(const char *name);
bool perf_test_event_is_clock(void);

/* perf_sampler_attr() for that event. */
struct perf_event_attr perf_test_attr(void);

/* The most entries in a callchain, not counting markers. */
unsigned int perf_test_max_stack(void);

/* Under pKVM the host sees no more of an interrupted guest than its PC. */
bool perf_test_host_sees_frames(void);

/* Turn a page into a mock of a device's BAR, with the same contents. */
void perf_test_make_device(void *page);

void perf_test_print_sample(const struct perf_sample *sample);

#endif /* SELFTEST_KVM_PERF_TEST_H */
