/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_TASK_H
#define __PERF_GUEST_TASK_H

#include <sys/types.h>

struct machines;
struct perf_sample;
union perf_event;

int machines__track_guests(struct machines *machines, const union perf_event *event,
			   const struct perf_sample *sample);
void machines__attribute_sample(struct machines *machines, struct perf_sample *sample);
void perf_sample__set_guest_task(struct machines *machines, struct perf_sample *sample,
				 pid_t pid, pid_t tid);

#endif /* __PERF_GUEST_TASK_H */
