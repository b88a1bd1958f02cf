/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_INSPECT_H
#define __PERF_GUEST_INSPECT_H

#include <stdbool.h>
#include <stddef.h>

struct evlist;
struct guest_inspect;
struct mmap;
struct perf_env;
struct record_opts;
struct target;
union perf_event;

/* How long samples may wait in a buffer. The guest changes meanwhile. */
#define GUEST_INSPECT_POLL_MS	100

struct guest_inspect_opts {
	bool enabled;
	/* Keep registers and stack bytes in the samples. */
	bool raw;
	/* The output has no header to come back to. */
	bool pipe;
	/* The user is watching, so a VM's trouble is told at once. */
	bool live;
};

#define OPT_GUEST_INSPECT(opts)							\
	OPT_BOOLEAN(0, "guest-inspect", &(opts)->enabled,			\
		    "read symbols, kernel stacks and tasks from guests' memory (default)")

typedef int (*mmap_push_fn)(struct mmap *map, void *to, void *buf, size_t size);

int guest_inspect__new(struct guest_inspect **inspect, const struct guest_inspect_opts *opts,
		       struct evlist *evlist, struct record_opts *record_opts,
		       struct perf_env *env);
void guest_inspect__delete(struct guest_inspect *inspect);
void guest_inspect__warm_up(struct guest_inspect *inspect, struct target *target);
int guest_inspect__push(struct guest_inspect *inspect, struct mmap *map, void *to,
			mmap_push_fn push);
union perf_event *guest_inspect__filter(struct guest_inspect *inspect, union perf_event *event);
void guest_inspect__explain(struct guest_inspect *inspect);

#endif /* __PERF_GUEST_INSPECT_H */
