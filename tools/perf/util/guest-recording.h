/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_RECORDING_H
#define __PERF_GUEST_RECORDING_H

#include <stdbool.h>
#include <linux/types.h>

#include "data.h"
#include "tool.h"
#include "tsc.h"

struct evsel;
struct perf_sample;
union perf_event;

/* The sample type of a merged guest's side band. Its samples may have more. */
#define GUEST_SAMPLE_TYPE	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | \
				 PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/**
 * struct guest_record - One record that a guest wrote.
 * @event: As the host's file will have it, but for the id, time and CPU. Side
 *         band lacks its sample_id. NULL if only the record's task is of use.
 * @evsel: The guest's, for a sample.
 * @time: In the guest's clock, or zero if perf synthesized the record.
 * @host_time: Where guest_timeline__place() put it.
 * @seq: Its place in the guest's file.
 * @vcpu: The guest's CPU.
 * @pid: The guest's current process.
 * @tid: The guest's current thread.
 * @outside: The host was not recording at that time.
 */
struct guest_record {
	union perf_event *event;
	struct evsel *evsel;
	u64 time, host_time;
	size_t seq;
	u32 vcpu;
	u32 pid, tid;
	bool outside;
};

/**
 * struct guest_recording - A perf.data that was recorded inside a guest.
 * @data: The file.
 * @tool: Reads it.
 * @session: Stays open for its events' attributes and names.
 * @keep_samples: Whether more than the side band is wanted.
 * @tc: Between its times and the guest's counter, if @converts.
 * @converts: See @tc.
 * @has_switches: It has context switch records.
 * @switches_cpu_wide: Those are of all tasks.
 * @nr_vcpus: One more than its highest CPU.
 * @records: In the order of the file.
 * @nr: How many.
 * @max: The room in @records.
 */
struct guest_recording {
	struct perf_data data;
	struct perf_tool tool;
	struct perf_session *session;
	bool keep_samples;
	struct perf_tsc_conversion tc;
	bool converts;
	bool has_switches, switches_cpu_wide;
	u32 nr_vcpus;
	struct guest_record *records;
	size_t nr, max;
};

int guest_recording__read(struct guest_recording *rec);
int guest_recording__add(struct guest_recording *rec, const struct guest_record *record);
void guest_recording__exit(struct guest_recording *rec);
u64 guest_recording__sample_type(const struct evsel *evsel);

#endif /* __PERF_GUEST_RECORDING_H */
