// SPDX-License-Identifier: GPL-2.0
/*
 * A TSC packet that is written in guest mode holds the guest's counter, and the
 * trace does not say whose. The side band says when each vCPU was where, and
 * thus which counter values can turn up in each trace.
 */
#include "intel-pt-guest-time.h"

#include <errno.h>
#include <stdlib.h>
#include <linux/bits.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "data.h"
#include "event.h"
#include "guest-vcpu.h"
#include "intlist.h"
#include "machine.h"
#include "partition-point.h"
#include "sample.h"
#include "session.h"
#include "tool.h"
#include "tsc.h"
#include "util.h"

#define TSC_PACKET_MASK	GENMASK_ULL(55, 0)

/* The length of a stay that has no end: weeks, yet far from a packet's wrap. */
#define OPEN_STAY	BIT_ULL(52)

/* More than fit in a trace buffer, as each adds a context switch to it. */
#define MAX_STAYS_BACK	65536

/* A time that a vCPU's thread spent on a CPU, with one clock. */
struct stay {
	u64 start, end;
	u64 guest_start, guest_length;
	struct vcpu_clock clock;
};

/* Of one trace: a CPU's or a thread's. They are in order and do not overlap. */
struct stays {
	struct stay *list;
	size_t nr, max;
};

struct intel_pt_guest_time {
	struct perf_tool tool;
	struct perf_tsc_conversion *tc;
	struct intlist *places;
	bool per_cpu;
};

static void stay__set_end(struct stay *stay, u64 end)
{
	stay->end = end;
	stay->guest_length = vcpu_clock__to_guest(&stay->clock, end) - stay->guest_start;
}

/* End the last stay at @time, and begin one with @clock unless that is NULL. */
static int stays__change(struct stays *stays, u64 time, const struct vcpu_clock *clock)
{
	struct stay *stay = stays->nr ? &stays->list[stays->nr - 1] : NULL;

	if (stay && time < stay->start)
		return 0;
	if (stay && time < stay->end)
		stay__set_end(stay, time);
	if (!clock)
		return 0;

	if (realloc_array_as_needed(stays->list, stays->max, stays->nr, NULL))
		return -ENOMEM;

	stay = &stays->list[stays->nr++];
	stay->clock = *clock;
	stay->start = time;
	stay->guest_start = vcpu_clock__to_guest(clock, time);
	stay__set_end(stay, time + OPEN_STAY);
	return 0;
}

/* For a vCPU's announcement or a context switch, which are both about the current thread. */
static int process_record(const struct perf_tool *tool, union perf_event *event,
			  struct perf_sample *sample, struct machine *machine)
{
	struct intel_pt_guest_time *gt = container_of(tool, struct intel_pt_guest_time, tool);
	const struct vcpu_clock *clock = NULL;
	struct vcpu_info *vcpu;
	struct int_node *place;

	if (perf_event__is_guest(event) || !sample->time || sample->time == -1ULL)
		return 0;

	vcpu = machines__thread_vcpu(machine->machines, sample->tid);
	if (!vcpu)
		return 0;

	if (event->header.type == PERF_RECORD_GUEST_VCPU ||
	    !(event->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		clock = vcpu_info__clock(vcpu, sample->time);

	place = intlist__findnew(gt->places, gt->per_cpu ? sample->cpu : sample->tid);
	if (place && !place->priv)
		place->priv = zalloc(sizeof(struct stays));
	if (!place || !place->priv)
		return -ENOMEM;

	return stays__change(place->priv, perf_time_to_tsc(sample->time, gt->tc), clock);
}

void intel_pt_guest_time__delete(struct intel_pt_guest_time *gt)
{
	struct int_node *place;

	if (!gt)
		return;

	intlist__for_each_entry(place, gt->places) {
		struct stays *stays = place->priv;

		if (stays)
			free(stays->list);
		free(stays);
	}
	intlist__delete(gt->places);
	free(gt);
}

/* The decoder runs ahead of the side band, so read all of that first, in another session. */
static int read_stays(struct intel_pt_guest_time *gt, struct perf_session *session)
{
	struct perf_data data = {
		.path = session->data->path,
		.mode = PERF_DATA_MODE_READ,
		.force = true,
	};
	struct perf_session *ahead;
	int err;

	perf_tool__init(&gt->tool, /*ordered_events=*/true);
	gt->tool.verbatim = session->tool->verbatim;
	gt->tool.no_warn = true;
	/* This tells the records of merged guests from the host's. */
	gt->tool.id_index = perf_event__process_id_index;
	gt->tool.guest_vcpu = process_record;
	gt->tool.context_switch = process_record;

	ahead = perf_session__new(&data, &gt->tool);
	if (IS_ERR(ahead))
		return PTR_ERR(ahead);

	err = perf_session__process_events(ahead);
	perf_session__delete(ahead);
	return err;
}

/* A pipe cannot be read twice, so the timestamps of its guests stay unknown. */
struct intel_pt_guest_time *intel_pt_guest_time__new(struct perf_session *session,
						     struct perf_tsc_conversion *tc, bool per_cpu)
{
	struct intel_pt_guest_time *gt = zalloc(sizeof(*gt));
	int err;

	if (gt)
		gt->places = intlist__new(NULL);
	if (!gt || !gt->places) {
		free(gt);
		return ERR_PTR(-ENOMEM);
	}

	gt->tc = tc;
	gt->per_cpu = per_cpu;

	err = perf_data__is_pipe(session->data) ? 0 : read_stays(gt, session);
	if (err) {
		intel_pt_guest_time__delete(gt);
		return ERR_PTR(err);
	}
	return gt;
}

/* The first stay that ends after @time. */
static size_t stays__find(const struct stays *stays, u64 time)
{
	return partition_point(i, stays->nr, stays->list[i].end <= time);
}

/* The host's time at which the guest's counter read @packet in @stay, or zero. */
static u64 stay__time(const struct stay *stay, u64 packet)
{
	u64 ticks = (packet - stay->guest_start) & TSC_PACKET_MASK;

	if (ticks > stay->guest_length)
		return 0;
	return vcpu_clock__to_host(&stay->clock, stay->guest_start + ticks);
}

/**
 * intel_pt_guest_time__to_host - Convert a guest's TSC packet.
 * @gt: the stays of the recording
 * @place: the CPU or the thread whose trace it is
 * @tsc: the packet's 56 bits, and on success the host's TSC
 * @min: the trace's last time, or zero if there is none
 * @max: a time by which the packet was written, or zero if there is none
 *
 * VMs with nearly the same counter may each fit. The trace goes on from @min,
 * so the earliest is right. Without @min there is no telling.
 *
 * Return: whether the time is known.
 */
bool intel_pt_guest_time__to_host(struct intel_pt_guest_time *gt, int place, u64 *tsc,
				  u64 min, u64 max)
{
	struct int_node *node = intlist__find(gt->places, (u32)place);
	struct stays *stays = node ? node->priv : NULL;
	u64 found = 0;
	size_t i;

	if (!stays)
		return false;

	max = max ?: -1ULL;
	i = stays__find(stays, min ?: max);
	if (!min)
		i = i > MAX_STAYS_BACK ? i - MAX_STAYS_BACK : 0;

	for (; i < stays->nr && stays->list[i].start <= max && !(found && min); i++) {
		u64 time = stay__time(&stays->list[i], *tsc);

		if (!time || time < min || time > max || time == found)
			continue;
		if (found)
			return false;
		found = time;
	}

	if (found)
		*tsc = found;
	return found;
}
