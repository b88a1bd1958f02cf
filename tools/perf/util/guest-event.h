/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_EVENT_H
#define __PERF_GUEST_EVENT_H

#include <stdbool.h>
#include <stdio.h>
#include <linux/types.h>

struct machine;
struct perf_sample;
struct perf_tool;
union perf_event;

int guest_fields__parse(struct perf_sample *sample, u64 type, const void *pos, const void *end,
			bool swapped);
size_t guest_fields__size(const struct perf_sample *sample, u64 type);
void guest_fields__synthesize(const struct perf_sample *sample, u64 type, void *pos);
void guest_fields__fprintf(const struct perf_sample *sample, u64 type, FILE *fp);

bool guest_memslots__fit(const union perf_event *event);
size_t perf_event__fprintf_guest_record(const union perf_event *event, FILE *fp);
int perf_event__process_guest_record(const struct perf_tool *tool, union perf_event *event,
				     struct perf_sample *sample, struct machine *machine);

#endif /* __PERF_GUEST_EVENT_H */
