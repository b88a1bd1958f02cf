/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_TASK_H
#define __PERF_GUEST_TASK_H

#include <sys/types.h>

struct machine;
struct machines;
struct perf_sample;
struct thread;
union perf_event;

int machines__merge_vcpu(struct machines *machines, pid_t vm_pid, int idx, pid_t tid);
int machines__track_guests(struct machines *machines, const union perf_event *event,
			   const struct perf_sample *sample);
void machines__attribute_sample(struct machines *machines, struct perf_sample *sample);
struct thread *machine__sample_thread(struct machine *machine, const struct perf_sample *sample);

#endif /* __PERF_GUEST_TASK_H */
