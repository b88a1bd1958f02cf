/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_RESOLVE_H
#define __PERF_GUEST_RESOLVE_H

#include <stdbool.h>
#include <linux/perf_event.h>
#include <linux/types.h>

struct addr_location;
struct evsel;
struct machine;
struct perf_sample;
struct thread;

static inline bool cpumode__is_guest(u8 cpumode)
{
	return cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
	       cpumode == PERF_RECORD_MISC_GUEST_USER;
}

int callchain_context__cpumode(u64 context, u8 *cpumode);
bool guest_sample__is_nested(const struct perf_sample *sample);
int guest_sample__drop_host_state(struct perf_sample *sample);
int guest_thread__name_after_vcpu(struct thread *thread, struct machine *machine,
				  const struct perf_sample *sample);
void guest_frame__set_level(struct addr_location *al, struct machine *machine);
bool evsel__is_synchronous(const struct evsel *evsel);
bool addr_location__other_side(const struct addr_location *al);

#endif /* __PERF_GUEST_RESOLVE_H */
