/* SPDX-License-Identifier: GPL-2.0 */
/* What perf offers a hypervisor outside of samples. */
#ifndef _LINUX_PERF_GUEST_EVENTS_H
#define _LINUX_PERF_GUEST_EVENTS_H

#include <linux/atomic.h>
#include <linux/jump_label.h>
#include <uapi/linux/perf_event.h>

static inline bool has_guest_sideband(const struct perf_event_attr *attr)
{
	return attr->guest_vcpu || attr->guest_memslots;
}

/* On while any event asks for more of guests than their IP. */
DECLARE_STATIC_KEY_FALSE(perf_guest_events);

struct mm_struct;

int perf_guest_set_introspection(struct mm_struct *mm, bool allow);
bool perf_guest_introspection_allowed(void);

/*
 * Moves when a listener may lack what was announced so far, so that the
 * hypervisor has to announce everything again.
 */
extern atomic_t perf_guest_generation;

static inline void perf_guest_reannounce(void)
{
	/* Whoever sees the new value also sees the listener. */
	if (IS_ENABLED(CONFIG_GUEST_PERF_EVENTS))
		atomic_inc_return_release(&perf_guest_generation);
}

u64 perf_guest_new_vm_id(void);

/* Call from the vCPU's thread. False if a listener's buffer was full. */
bool perf_event_guest_vcpu(const struct perf_guest_vcpu *vcpu);
bool perf_event_guest_memslots(const struct perf_guest_memslots *memslots,
			       const struct perf_guest_memslot *slots);

#endif /* _LINUX_PERF_GUEST_EVENTS_H */
