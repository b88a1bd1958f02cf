/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_SCOUT_H
#define __PERF_GUEST_SCOUT_H

#include <stdbool.h>

struct evlist;
struct target;
union perf_event;

typedef void (*guest_scout_see_fn)(struct evlist *scout, union perf_event *event, void *data);

void guest_scout__run(struct target *target, guest_scout_see_fn see, bool (*done)(void *data),
		      void *data);

#endif /* __PERF_GUEST_SCOUT_H */
