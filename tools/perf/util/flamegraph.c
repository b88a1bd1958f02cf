// SPDX-License-Identifier: GPL-2.0
/*
 * A flame graph is a callchain tree whose entries go by name. Each entry's ip
 * is a struct flame_frame, so one function merges across addresses and DSOs,
 * and VMs and threads can be entries too.
 */
#include "flamegraph.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/kernel.h>
#include <linux/rbtree.h>
#include <linux/zalloc.h>
#include <stdlib.h>
#include <string.h>

#include "callchain.h"
#include "hashmap.h"
#include "printable.h"
#include "util.h"

struct flamegraph {
	struct callchain_root root;
	struct hashmap frames;
	/* The stack that is being pushed, innermost first. */
	const struct flame_frame **stack;
	size_t depth, room;
	struct callchain_cursor cursor;
};

static size_t frame_hash(long key, void *ctx __maybe_unused)
{
	const struct flame_frame *frame = (void *)key;

	return str_hash(frame->name) + frame->kind;
}

static int frame_cmp(const struct flame_frame *a, const struct flame_frame *b)
{
	return strcmp(a->name, b->name) ?: (int)a->kind - (int)b->kind;
}

static bool frame_equal(long a, long b, void *ctx __maybe_unused)
{
	return !frame_cmp((void *)a, (void *)b);
}

struct flamegraph *flamegraph__new(void)
{
	struct flamegraph *fg = zalloc(sizeof(*fg));

	if (fg) {
		callchain_init(&fg->root);
		hashmap__init(&fg->frames, frame_hash, frame_equal, NULL);
	}
	return fg;
}

void flamegraph__delete(struct flamegraph *fg)
{
	struct hashmap_entry *entry;
	size_t bucket;

	if (!fg)
		return;

	hashmap__for_each_entry(&fg->frames, entry, bucket)
		free(entry->pvalue);
	hashmap__clear(&fg->frames);
	free_callchain(&fg->root);
	callchain_cursor_cleanup(&fg->cursor);
	free(fg->stack);
	free(fg);
}

static const struct flame_frame *findnew_frame(struct flamegraph *fg, enum flame_kind kind,
					       const char *name)
{
	struct flame_frame key = { kind, name }, *frame, *known;

	if (hashmap__find(&fg->frames, &key, &known))
		return known;

	frame = malloc(sizeof(*frame) + strlen(name) + 1);
	if (!frame)
		return NULL;

	frame->kind = kind;
	frame->name = make_printable(strcpy((char *)(frame + 1), name));
	if (!hashmap__add(&fg->frames, frame, frame))
		return frame;

	/* It may be known by its printable name. */
	if (!hashmap__find(&fg->frames, frame, &known))
		known = NULL;
	free(frame);
	return known;
}

/* Add the caller of the frame pushed last. */
int flamegraph__push(struct flamegraph *fg, enum flame_kind kind, const char *name)
{
	const struct flame_frame *frame = findnew_frame(fg, kind, name);

	if (!frame || realloc_array_as_needed(fg->stack, fg->room, fg->depth, NULL))
		return -ENOMEM;

	fg->stack[fg->depth++] = frame;
	return 0;
}

/* Count the frames that were pushed as one sample. */
int flamegraph__commit(struct flamegraph *fg, u64 weight)
{
	struct map_symbol none = {};
	int err = 0;

	callchain_cursor_reset(&fg->cursor);
	while (fg->depth && !err) {
		err = callchain_cursor_append(&fg->cursor, (uintptr_t)fg->stack[--fg->depth], &none,
					      /*branch=*/false, NULL, 0, 0, 0, NULL);
	}
	return err ?: callchain_append(&fg->root, &fg->cursor, weight);
}

u64 flamegraph__weight(struct flamegraph *fg)
{
	return callchain_cumul_hits(&fg->root.node);
}

struct walk {
	u64 min_weight;
	flame_box_fn fn;
	void *data;
};

static const struct flame_frame *frame_of(const struct callchain_list *entry)
{
	return (void *)(uintptr_t)entry->ip;
}

static struct callchain_list *first_entry(const struct callchain_node *node)
{
	return list_first_entry(&node->val, struct callchain_list, list);
}

static bool node_less(struct rb_node *a, const struct rb_node *b)
{
	return frame_cmp(frame_of(first_entry(rb_entry(a, struct callchain_node, rb_node))),
			 frame_of(first_entry(rb_entry(b, struct callchain_node, rb_node)))) < 0;
}

static void walk_children(struct walk *walk, struct callchain_node *node,
			  const struct flame_box *parent);

/* A node holds a run of entries, of which only the last has weight of its own. */
static void walk_entry(struct walk *walk, struct callchain_node *node, struct callchain_list *entry,
		       const struct flame_box *parent, u64 start)
{
	bool last = list_is_last(&entry->list, &node->val);
	struct flame_box box = {
		.frame = frame_of(entry),
		.parent = parent,
		.depth = parent->depth + 1,
		.start = start,
		.weight = callchain_cumul_hits(node),
		.self = last ? node->hit : 0,
		.samples = callchain_cumul_counts(node),
	};

	walk->fn(&box, walk->data);
	if (last)
		walk_children(walk, node, &box);
	else
		walk_entry(walk, node, list_next_entry(entry, list), &box, start);
}

static void walk_children(struct walk *walk, struct callchain_node *node,
			  const struct flame_box *parent)
{
	struct callchain_node *child;
	u64 start = parent->start;
	struct rb_node *rb;

	node->rb_root = RB_ROOT;
	for (rb = rb_first(&node->rb_root_in); rb; rb = rb_next(rb)) {
		child = rb_entry(rb, struct callchain_node, rb_node_in);
		rb_add(&child->rb_node, &node->rb_root, node_less);
	}

	for (rb = rb_first(&node->rb_root); rb; rb = rb_next(rb)) {
		child = rb_entry(rb, struct callchain_node, rb_node);
		if (callchain_cumul_hits(child) >= walk->min_weight)
			walk_entry(walk, child, first_entry(child), parent, start);
		start += callchain_cumul_hits(child);
	}
}

/* Visit the boxes of at least @min_weight: callers first, and callees by name. */
void flamegraph__walk(struct flamegraph *fg, u64 min_weight, flame_box_fn fn, void *data)
{
	static const struct flame_frame all = { FLAME_GROUP, "all" };
	struct walk walk = { min_weight, fn, data };
	struct flame_box box = {
		.frame = &all,
		.weight = flamegraph__weight(fg),
		.samples = callchain_cumul_counts(&fg->root.node),
	};

	fn(&box, data);
	walk_children(&walk, &fg->root.node, &box);
}

static void fold_frames(const struct flame_box *box, FILE *fp)
{
	if (box->depth > 1) {
		fold_frames(box->parent, fp);
		fputc(';', fp);
	}

	for (const char *c = box->frame->name; *c; c++)
		fputc(*c == ';' ? ':' : *c, fp);

	/* Or else the host's functions would merge with their namesakes in the guest. */
	if (box->frame->kind == FLAME_HOST_KERNEL || box->frame->kind == FLAME_HOST_USER)
		fputs("_[host]", fp);
}

static void fold_stack(const struct flame_box *box, void *fp)
{
	if (box->self) {
		fold_frames(box, fp);
		fprintf(fp, " %" PRIu64 "\n", box->self);
	}
}

/* One line for each stack: "outermost;...;innermost WEIGHT". */
void flamegraph__fprintf_folded(struct flamegraph *fg, FILE *fp)
{
	flamegraph__walk(fg, 0, fold_stack, fp);
}
