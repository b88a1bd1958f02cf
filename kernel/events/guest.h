/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_EVENTS_GUEST_H
#define _KERNEL_EVENTS_GUEST_H

#include <linux/perf_event.h>
#include <linux/perf_guest_events.h>

/* The sample fields that show what a guest holds, and not just where it is. */
#define PERF_SAMPLE_GUEST_STATE	(PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK | \
				 PERF_SAMPLE_GUEST_READS)
#define PERF_SAMPLE_GUEST_ALL	(PERF_SAMPLE_GUEST_INFO | PERF_SAMPLE_GUEST_STATE)

static inline bool has_guest_attr(const struct perf_event_attr *attr)
{
	return attr->guest_callchain ||
	       has_guest_sideband(attr) ||
	       (attr->sample_type & PERF_SAMPLE_GUEST_ALL) ||
	       attr->sample_stack_guest;
}

#ifdef CONFIG_GUEST_PERF_EVENTS

int perf_guest_check_attr(const struct perf_event_attr *attr);
void perf_guest_account_event(struct perf_event *event);
void perf_guest_unaccount_event(struct perf_event *event);

struct perf_callchain_entry *perf_guest_callchain(struct perf_sample_data *data,
						  struct perf_event *event,
						  unsigned long ip);
void perf_guest_prepare_sample(struct perf_sample_data *data, struct perf_event *event);
void perf_guest_output_sample(struct perf_output_handle *handle,
			      struct perf_sample_data *data);

int perf_guest_set_reads(struct perf_event *event, const void __user *arg);
const struct perf_guest_reads *perf_guest_find_reads(struct perf_event *event);
void perf_guest_free_reads(struct perf_event *event);

#else /* !CONFIG_GUEST_PERF_EVENTS */

static inline int perf_guest_check_attr(const struct perf_event_attr *attr)
{
	return has_guest_attr(attr) ? -EINVAL : 0;
}

static inline void perf_guest_account_event(struct perf_event *event) { }
static inline void perf_guest_unaccount_event(struct perf_event *event) { }

static inline struct perf_callchain_entry *
perf_guest_callchain(struct perf_sample_data *data, struct perf_event *event,
		     unsigned long ip)
{
	return NULL;
}

static inline void perf_guest_prepare_sample(struct perf_sample_data *data,
					     struct perf_event *event) { }
static inline void perf_guest_output_sample(struct perf_output_handle *handle,
					    struct perf_sample_data *data) { }

static inline int perf_guest_set_reads(struct perf_event *event, const void __user *arg)
{
	return -ENOTTY;
}

static inline void perf_guest_free_reads(struct perf_event *event) { }

#endif /* !CONFIG_GUEST_PERF_EVENTS */

#endif /* _KERNEL_EVENTS_GUEST_H */
