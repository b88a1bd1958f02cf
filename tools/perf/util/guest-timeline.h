/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_TIMELINE_H
#define __PERF_GUEST_TIMELINE_H

#include <stdbool.h>
#include <linux/types.h>

#include "data.h"
#include "tool.h"
#include "tsc.h"

struct guest_recording;
struct vcpu_clock;
struct vcpu_info;
struct vm_info;

/**
 * struct guest_timeline - When and where the vCPUs of a host's recording ran.
 * @data: The host's file.
 * @tool: Reads it.
 * @session: Stays open for its table of vCPUs.
 * @tc: Between its times and the host's counter, if @converts.
 * @converts: See @tc.
 * @switches_complete: It misses no context switch of a thread that it follows.
 * @end: The time of its last record.
 * @rounds: For each PERF_RECORD_FINISHED_ROUND, the latest time before it.
 * @nr_rounds: How many.
 * @max_rounds: The room in @rounds.
 */
struct guest_timeline {
	struct perf_data data;
	struct perf_tool tool;
	struct perf_session *session;
	struct perf_tsc_conversion tc;
	bool converts;
	bool switches_complete;
	u64 end;
	u64 *rounds;
	size_t nr_rounds, max_rounds;
};

enum guest_fit {
	GUEST_FIT_OK,
	GUEST_FIT_NO_CLOCK,	/* the VM's counter is unknown */
	GUEST_FIT_NO_OVERLAP,	/* it never had the file's values */
	GUEST_FIT_NOT_RUNNING,	/* it had them, but the vCPU was not running */
	GUEST_FIT_TWICE,	/* it had them more than once */
};

int guest_timeline__read(struct guest_timeline *timeline);
void guest_timeline__exit(struct guest_timeline *timeline);
int guest_timeline__place(struct guest_timeline *timeline, struct vm_info *vm,
			  struct guest_recording *rec);
void guest_timeline__place_by(struct guest_timeline *timeline, const struct vcpu_clock *clock,
			      struct guest_recording *rec);
int guest_timeline__host_cpu(const struct vcpu_info *vcpu, u64 time);

#endif /* __PERF_GUEST_TIMELINE_H */
