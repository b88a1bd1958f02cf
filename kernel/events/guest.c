// SPDX-License-Identifier: GPL-2.0
/*
 * A guest's part of a sample. perf never touches a guest itself: it says what
 * it wants in a struct perf_guest_sample, and the hypervisor fills that in.
 */
#include <linux/perf_event.h>
#include <linux/sizes.h>

#include "guest.h"
#include "internal.h"

static void request_state(struct perf_guest_sample *guest, struct perf_event *event)
{
	u64 type = event->attr.sample_type;

	guest->want_regs = type & PERF_SAMPLE_GUEST_REGS;

	if (!guest->user)
		guest->want_stack = event->attr.sample_stack_guest;

	if (type & PERF_SAMPLE_GUEST_READS)
		guest->reads = perf_guest_find_reads(event);
}

static void capture(struct perf_sample_data *data, struct perf_event *event,
		    struct perf_callchain_entry_ctx *chain)
{
	struct perf_guest_sample *guest = &data->guest;

	*guest = (struct perf_guest_sample){
		.chain		= chain,
		.user		= data->guest_state & PERF_GUEST_USER,
		.info.flags	= PERF_GUEST_VALID,
	};

	if (!perf_guest_introspection_allowed())
		guest->info.flags |= PERF_GUEST_REFUSED;
	else if (event->attr.sample_type & PERF_SAMPLE_GUEST_STATE &&
		 !perf_guest_mode_excluded(event, data->guest_state))
		request_state(guest, event);

	static_call_cond(__perf_guest_sample)(guest);
	data->sample_flags |= __PERF_SAMPLE_GUEST_CAPTURED;
}

struct perf_callchain_entry *perf_guest_callchain(struct perf_sample_data *data,
						  struct perf_event *event,
						  unsigned long ip)
{
	bool user = data->guest_state & PERF_GUEST_USER;
	struct perf_callchain_entry_ctx ctx;
	struct perf_callchain_entry *entry;
	int rctx;

	/*
	 * An IP of zero is one that the hypervisor does not know, and hardware
	 * skid can land a sample in a mode that the event excludes.
	 */
	if (!ip || perf_guest_mode_excluded(event, data->guest_state) ||
	    (user ? event->attr.exclude_callchain_user :
		    event->attr.exclude_callchain_kernel))
		return NULL;

	entry = get_callchain_entry(&rctx);
	if (!entry)
		return NULL;

	perf_callchain_start(&ctx, entry, event->attr.sample_max_stack);
	perf_callchain_store_context(&ctx, user ? PERF_CONTEXT_GUEST_USER :
						  PERF_CONTEXT_GUEST_KERNEL);

	if ((u64)ip >= PERF_CONTEXT_MAX) {
		capture(data, event, NULL);
		data->guest.info.chain_end = PERF_GUEST_END_MARKER;
	} else if (!perf_callchain_store(&ctx, ip)) {
		capture(data, event, &ctx);
	}

	put_callchain_entry(rctx);
	return entry;
}

void perf_guest_prepare_sample(struct perf_sample_data *data, struct perf_event *event)
{
	u64 type = event->attr.sample_type & PERF_SAMPLE_GUEST_ALL;
	struct perf_guest_sample *guest = &data->guest;

	if (!perf_sample_guest_state(data, event))
		*guest = (struct perf_guest_sample){};
	else if (!(data->sample_flags & __PERF_SAMPLE_GUEST_CAPTURED))
		capture(data, event, NULL);

	/* Each field starts with one word: the info itself, or a length. */
	data->dyn_size += (hweight32(type) + guest->nr_regs) * sizeof(u64);
	data->dyn_size += guest->nr_values * sizeof(u64);

	if (guest->stack_size) {
		/* Leave room in header.size for the fields that are sized later. */
		int room = SZ_64K - SZ_8K - perf_sample_data_size(data, event);

		guest->stack_size = clamp(room, 0, guest->stack_size);
		data->dyn_size += guest->stack_size;
	}

	data->sample_flags |= type;
}

static void output_array(struct perf_output_handle *handle, u64 nr, const u64 *array)
{
	perf_output_put(handle, nr);
	if (nr)
		__output_copy(handle, array, nr * sizeof(u64));
}

void perf_guest_output_sample(struct perf_output_handle *handle,
			      struct perf_sample_data *data)
{
	const struct perf_guest_sample *guest = &data->guest;

	if (data->type & PERF_SAMPLE_GUEST_INFO)
		perf_output_put(handle, guest->info);

	if (data->type & PERF_SAMPLE_GUEST_REGS)
		output_array(handle, guest->nr_regs, guest->regs);

	if (data->type & PERF_SAMPLE_GUEST_STACK) {
		u64 size = guest->stack_size;

		perf_output_put(handle, size);
		if (size)
			__output_custom(handle, guest->copy_stack, NULL, size);
	}

	if (data->type & PERF_SAMPLE_GUEST_READS)
		output_array(handle, guest->nr_values, guest->values);
}
