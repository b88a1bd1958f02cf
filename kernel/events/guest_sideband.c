// SPDX-License-Identifier: GPL-2.0
/* The side-band records in which a hypervisor describes its VMs. */
#include <linux/kvm_types.h>
#include <linux/perf_event.h>

#include "guest.h"
#include "internal.h"

atomic_t perf_guest_generation;
EXPORT_SYMBOL_FOR_KVM(perf_guest_generation);

/* Kept here so that reloading the hypervisor's module reuses no id. */
u64 perf_guest_new_vm_id(void)
{
	static atomic64_t last_id;

	return atomic64_inc_return(&last_id);
}
EXPORT_SYMBOL_FOR_KVM(perf_guest_new_vm_id);

struct guest_record {
	u32 type;
	const void *body;
	size_t body_size;
	const void *array;
	size_t array_size;
	bool lost;
};

static bool wants_record(struct perf_event *event, u32 type)
{
	/* An event without a buffer hears everything once it gets one. */
	if (!READ_ONCE((event->parent ?: event)->rb))
		return false;

	if (type == PERF_RECORD_GUEST_MEMSLOTS)
		return event->attr.guest_memslots;

	return event->attr.guest_vcpu;
}

static void output_record(struct perf_event *event, void *data)
{
	struct guest_record *record = data;
	struct perf_output_handle handle;
	struct perf_sample_data sample;
	struct {
		struct perf_event_header header;
		u32 pid, tid;
	} head;
	size_t size = sizeof(head) + record->body_size;

	if (!wants_record(event, record->type))
		return;

	size += record->array_size;
	perf_event_header__init(&head.header, &sample, record->type, 0, size, event);
	head.pid = perf_event_pid(event, current);
	head.tid = perf_event_tid(event, current);

	if (perf_output_begin(&handle, &sample, event, head.header.size)) {
		record->lost = true;
		return;
	}

	perf_output_put(&handle, head);
	__output_copy(&handle, record->body, record->body_size);
	if (record->array_size)
		__output_copy(&handle, record->array, record->array_size);
	perf_event__output_id_sample(event, &handle, &sample);
	perf_output_end(&handle);
}

bool perf_event_guest_vcpu(const struct perf_guest_vcpu *vcpu)
{
	struct perf_guest_vcpu body = *vcpu;
	struct guest_record record = {
		.type		= PERF_RECORD_GUEST_VCPU,
		.body		= &body,
		.body_size	= sizeof(body),
	};

	if (!perf_guest_introspection_allowed()) {
		body.flags |= PERF_GUEST_REFUSED;
		body.offset = 0;
		body.mult = 0;
		body.shift = 0;
	}

	perf_iterate_sb(output_record, &record, NULL);
	return !record.lost;
}
EXPORT_SYMBOL_FOR_KVM(perf_event_guest_vcpu);

bool perf_event_guest_memslots(const struct perf_guest_memslots *memslots,
			       const struct perf_guest_memslot *slots)
{
	struct guest_record record = {
		.type		= PERF_RECORD_GUEST_MEMSLOTS,
		.body		= memslots,
		.body_size	= sizeof(*memslots),
		.array		= slots,
		.array_size	= memslots->nr * sizeof(*slots),
	};

	if (perf_guest_introspection_allowed())
		perf_iterate_sb(output_record, &record, NULL);
	return !record.lost;
}
EXPORT_SYMBOL_FOR_KVM(perf_event_guest_memslots);
