/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_FLAMEGRAPH_H
#define __PERF_FLAMEGRAPH_H

#include <linux/types.h>
#include <stdio.h>

struct flamegraph;

enum flame_kind {
	FLAME_GROUP,		/* a VM or a thread, rather than code */
	FLAME_GUEST_KERNEL,
	FLAME_GUEST_USER,
	FLAME_HOST_KERNEL,
	FLAME_HOST_USER,

	FLAME_KIND_MAX,
};

/* There is one for each kind and name. @name is printable. */
struct flame_frame {
	enum flame_kind kind;
	const char *name;
};

/**
 * struct flame_box - A frame at one place in the graph.
 * @frame: What it shows.
 * @parent: Its caller. NULL for the one box at the bottom.
 * @depth: How many boxes are below it.
 * @start: The weight of all that lies to its left.
 * @weight: Its own and its callees'.
 * @self: Its own.
 * @samples: How many samples make up @weight.
 */
struct flame_box {
	const struct flame_frame *frame;
	const struct flame_box *parent;
	unsigned int depth;
	u64 start, weight, self, samples;
};

typedef void (*flame_box_fn)(const struct flame_box *box, void *data);

struct flamegraph *flamegraph__new(void);
void flamegraph__delete(struct flamegraph *fg);

int flamegraph__push(struct flamegraph *fg, enum flame_kind kind, const char *name);
int flamegraph__commit(struct flamegraph *fg, u64 weight);
u64 flamegraph__weight(struct flamegraph *fg);

void flamegraph__walk(struct flamegraph *fg, u64 min_weight, flame_box_fn fn, void *data);
void flamegraph__fprintf_folded(struct flamegraph *fg, FILE *fp);
void flamegraph__fprintf_svg(struct flamegraph *fg, const char *title, double min_percent,
			     FILE *fp);

#endif /* __PERF_FLAMEGRAPH_H */
