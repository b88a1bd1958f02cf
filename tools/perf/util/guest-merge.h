/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_MERGE_H
#define __PERF_GUEST_MERGE_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/list.h>

#include "guest-recording.h"
#include "guest-timeline.h"
#include "guest-vcpu.h"
#include "synthetic-events.h"

/**
 * struct merged_guest - One --guest-data.
 * @node: In guest_merge::guests.
 * @path: Its file.
 * @pid: Of its VMM. Zero until it is found, unless the user gave it.
 * @clock: As the user gave it, if @clock.mult is not zero.
 * @rec: The file's records, by host time once they are placed.
 * @vm: The VM that wrote them.
 * @side_band: The event that its side band has in the output.
 * @next: The first record that is not written yet.
 */
struct merged_guest {
	struct list_head node;
	char *path;
	pid_t pid;
	struct vcpu_clock clock;
	struct guest_recording rec;
	struct vm_info *vm;
	struct evsel *side_band;
	size_t next;
};

/**
 * struct guest_merge - The merge of guests' recordings into a host's.
 * @guests: List of struct merged_guest.
 * @samples: Bring their samples as well as their side band.
 * @host: What the host's recording says of them.
 * @session: The one that is being written out.
 * @nr_host_evsels: How many of its events are the host's.
 * @write: Writes a record for that session's tool.
 * @announced: The guests' ids are written.
 * @round: How many of the host's rounds are.
 * @buf: Room for one record.
 */
struct guest_merge {
	struct list_head guests;
	bool samples;
	struct guest_timeline host;
	struct perf_session *session;
	size_t nr_host_evsels;
	perf_event__handler_t write;
	bool announced;
	size_t round;
	union perf_event *buf;
};

static inline bool guest_merge__wanted(const struct guest_merge *merge)
{
	return !list_empty(&merge->guests);
}

int guest_merge__add(struct guest_merge *merge, const char *arg);
int guest_merge__plan(struct guest_merge *merge, const char *input, const char *output,
		      bool force);
int guest_merge__attach(struct guest_merge *merge, struct perf_session *session,
			perf_event__handler_t write);
int guest_merge__write_until(struct guest_merge *merge, u64 time);
int guest_merge__end_round(struct guest_merge *merge);
void guest_merge__exit(struct guest_merge *merge);

#endif /* __PERF_GUEST_MERGE_H */
