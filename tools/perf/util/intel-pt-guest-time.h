/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_INTEL_PT_GUEST_TIME_H
#define __PERF_INTEL_PT_GUEST_TIME_H

#include <stdbool.h>
#include <linux/types.h>

struct intel_pt_guest_time;
struct perf_session;
struct perf_tsc_conversion;

struct intel_pt_guest_time *intel_pt_guest_time__new(struct perf_session *session,
						     struct perf_tsc_conversion *tc, bool per_cpu);
void intel_pt_guest_time__delete(struct intel_pt_guest_time *gt);
bool intel_pt_guest_time__to_host(struct intel_pt_guest_time *gt, int place, u64 *tsc,
				  u64 min, u64 max);

#endif /* __PERF_INTEL_PT_GUEST_TIME_H */
