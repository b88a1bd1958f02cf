// SPDX-License-Identifier: GPL-2.0
/*
 * Put a guest's records into the host's time.
 *
 * Each clock that KVM announces for a vCPU holds for a stretch of host time, in
 * which the guest's counter passes through a range. A record belongs to the
 * stretch whose range has its ticks.
 */
#include "guest-timeline.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/err.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "cpumap.h"
#include "debug.h"
#include "event.h"
#include "evsel.h"
#include "guest-recording.h"
#include "guest-resolve.h"
#include "guest-vcpu.h"
#include "hw-clock.h"
#include "partition-point.h"
#include "sample.h"
#include "session.h"
#include "util.h"

/* The counters of two CPUs are never exactly in step. */
#define MISFITS_TOLERATED_PERCENT	1

/* From @time on the vCPU's thread is on @cpu, or was switched out there. */
struct move {
	u64 time;
	int cpu;
	bool out;
};

/* What the host saw of one vCPU. */
struct history {
	struct move *moves;
	size_t nr_moves, max_moves;
	u64 *last_in_guest;	/* a time for each of its clocks */
	size_t max_clocks;
};

static struct history *history_of(struct vcpu_info *vcpu)
{
	if (!vcpu->priv)
		vcpu->priv = zalloc(sizeof(struct history));
	return vcpu->priv;
}

static int note(struct vcpu_info *vcpu, const struct perf_sample *sample, bool out, bool in_guest)
{
	struct history *history = history_of(vcpu);
	struct move move = { .time = sample->time, .cpu = sample->cpu, .out = out };
	struct move *last;

	if (!history || realloc_array_as_needed(history->last_in_guest, history->max_clocks,
						vcpu->nr_clocks, NULL))
		return -ENOMEM;

	if (in_guest && vcpu->nr_clocks)
		history->last_in_guest[vcpu->nr_clocks - 1] = sample->time;

	last = history->nr_moves ? &history->moves[history->nr_moves - 1] : NULL;
	if (last && last->cpu == move.cpu && last->out == move.out)
		return 0;

	if (realloc_array_as_needed(history->moves, history->max_moves, history->nr_moves, NULL))
		return -ENOMEM;

	history->moves[history->nr_moves++] = move;
	return 0;
}

static bool is_in_guest(const union perf_event *event, const struct perf_sample *sample)
{
	if (event->header.type != PERF_RECORD_SAMPLE)
		return event->header.type == PERF_RECORD_GUEST_VCPU;

	return cpumode__is_guest(sample->cpumode) || evsel__name_is(sample->evsel, "kvm:kvm_exit");
}

static int read_record(const struct perf_tool *tool, union perf_event *event,
		       struct perf_sample *sample, struct machine *machine)
{
	struct guest_timeline *timeline = container_of(tool, struct guest_timeline, tool);
	struct vcpu_info *vcpu = machines__thread_vcpu(machine->machines, sample->tid);
	u32 type = event->header.type;
	bool out = (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) &&
		   (event->header.misc & PERF_RECORD_MISC_SWITCH_OUT);

	/* The highest values stand for no time. */
	if ((s64)sample->time > 0)
		timeline->end = max(timeline->end, sample->time);
	if (type == PERF_RECORD_LOST)
		timeline->switches_complete = false;

	/* An earlier merge has left records whose ids are a guest's. */
	if (!vcpu || sample->machine_pid || type == PERF_RECORD_LOST)
		return 0;
	return note(vcpu, sample, out, is_in_guest(event, sample));
}

/* Without KVM's records, go by the names that QEMU gives its threads on request. */
static int read_comm(const struct perf_tool *tool __maybe_unused, union perf_event *event,
		     struct perf_sample *sample, struct machine *machine)
{
	struct vcpu_info *vcpu;
	unsigned int idx;
	int len = 0;

	if (sample->machine_pid || sscanf(event->comm.comm, "CPU %5u/KVM%n", &idx, &len) != 1 ||
	    !len || idx > VCPU_IDX_MAX)
		return 0;

	vcpu = machines__find_vcpu(machine->machines, event->comm.pid, idx);
	if (vcpu && vcpu->vm->id)
		return 0;
	return machines__add_vcpu(machine->machines, event->comm.pid, idx, event->comm.tid) ?
	       0 : -ENOMEM;
}

/* On a CPU that was not recorded, a vCPU runs unseen. */
static int read_cpu_map(const struct perf_tool *tool, struct perf_session *session,
			union perf_event *event)
{
	struct guest_timeline *timeline = container_of(tool, struct guest_timeline, tool);
	struct perf_cpu_map *cpus = cpu_map__new_data(&event->cpu_map.data);

	timeline->switches_complete = cpus && (perf_cpu_map__has_any_cpu(cpus) ||
		(int)perf_cpu_map__nr(cpus) >= perf_session__env(session)->nr_cpus_online);
	perf_cpu_map__put(cpus);
	return 0;
}

static int read_round(const struct perf_tool *tool, union perf_event *event,
		      struct ordered_events *oe)
{
	struct guest_timeline *timeline = container_of(tool, struct guest_timeline, tool);

	if (realloc_array_as_needed(timeline->rounds, timeline->max_rounds, timeline->nr_rounds,
				    NULL))
		return -ENOMEM;

	timeline->end = max(timeline->end, oe->max_timestamp);
	timeline->rounds[timeline->nr_rounds++] = timeline->end;
	return perf_event__process_finished_round(tool, event, oe);
}

/* The caller has set @timeline's path and force, and zeroed the rest. */
int guest_timeline__read(struct guest_timeline *timeline)
{
	struct perf_tool *tool = &timeline->tool;
	struct perf_session *session;
	int err;

	perf_tool__init(tool, /*ordered_events=*/true);
	tool->verbatim = true;
	tool->no_warn = true;
	tool->merge_deferred_callchains = false;
	tool->id_index = perf_event__process_id_index;
	tool->cpu_map = read_cpu_map;
	tool->finished_round = read_round;
	tool->comm = read_comm;
	tool->sample = read_record;
	tool->lost = read_record;
	tool->context_switch = read_record;
	tool->guest_vcpu = read_record;

	timeline->data.mode = PERF_DATA_MODE_READ;
	session = perf_session__new(&timeline->data, tool);
	if (IS_ERR(session))
		return PTR_ERR(session);

	timeline->session = session;
	err = perf_session__process_events(session);

	timeline->converts = perf_session__counter_conv(session, &timeline->tc);
	/* These ticks have all their bits, and may precede the recording. */
	timeline->tc.cap_user_time_short = false;
	return err;
}

void guest_timeline__exit(struct guest_timeline *timeline)
{
	struct vm_info *vm;

	zfree(&timeline->rounds);
	if (!timeline->session)
		return;

	machines__for_each_vm(&timeline->session->machines, vm) {
		for (size_t i = 0; i < vm->nr_vcpus; i++) {
			struct history *history = vm->vcpus[i] ? vm->vcpus[i]->priv : NULL;

			if (history) {
				free(history->moves);
				free(history->last_in_guest);
				free(history);
			}
		}
	}
	perf_session__delete(timeline->session);
}

/* The last move up to @time, or else the first. */
static const struct move *move_at(const struct vcpu_info *vcpu, u64 time)
{
	const struct history *history = vcpu ? vcpu->priv : NULL;
	size_t nr;

	if (!history || !history->nr_moves)
		return NULL;

	nr = partition_point(i, history->nr_moves, history->moves[i].time <= time);
	return &history->moves[nr ? nr - 1 : 0];
}

/* The host's CPU that ran @vcpu at @time, or -1. */
int guest_timeline__host_cpu(const struct vcpu_info *vcpu, u64 time)
{
	const struct move *move = move_at(vcpu, time);

	return move ? move->cpu : -1;
}

static u64 to_ticks(bool converts, struct perf_tsc_conversion *tc, u64 time)
{
	return converts ? perf_time_to_tsc(time, tc) : time;
}

/* What lies before the host's clock began stays before all else. */
static u64 to_host_time(struct guest_timeline *timeline, const struct vcpu_clock *clock, u64 ticks)
{
	u64 time = vcpu_clock__to_host(clock, ticks);

	if (timeline->converts)
		time = tsc_to_perf_time(time, &timeline->tc);
	return (s64)time > 0 ? time : 1;
}

/* For a @clock that the user gave. */
void guest_timeline__place_by(struct guest_timeline *timeline, const struct vcpu_clock *clock,
			      struct guest_recording *rec)
{
	for (struct guest_record *r = rec->records; r < rec->records + rec->nr; r++) {
		u64 ticks = to_ticks(rec->converts, &rec->tc, r->time);

		r->host_time = r->time ? to_host_time(timeline, clock, ticks) : 0;
		r->outside = false;
	}
}

/* In ticks of the guest. */
struct stretch {
	const struct vcpu_clock *clock;
	u64 first, last;
	u64 proven;	/* the guest was seen to run until here */
	u64 reach;	/* the highest @last of this and all that sort before it */
};

/* One vCPU's stretches by their first tick, and the record that was placed last. */
struct lane {
	struct stretch *stretches;
	size_t nr;
	const struct stretch *prev;
	u64 prev_time;
};

static int stretch__cmp(const void *a, const void *b)
{
	const struct stretch *left = a, *right = b;

	return (left->first > right->first) - (left->first < right->first);
}

static u64 guest_ticks_at(struct guest_timeline *timeline, const struct vcpu_clock *clock, u64 time)
{
	return vcpu_clock__to_guest(clock, perf_time_to_tsc(time, &timeline->tc));
}

static int lane__init(struct lane *lane, struct guest_timeline *timeline, struct vcpu_info *vcpu)
{
	struct history *history = vcpu ? vcpu->priv : NULL;

	if (!history || !vcpu->nr_clocks)
		return 0;

	lane->stretches = calloc(vcpu->nr_clocks, sizeof(*lane->stretches));
	if (!lane->stretches)
		return -ENOMEM;

	for (size_t i = 0; i < vcpu->nr_clocks && i < history->max_clocks; i++) {
		const struct vcpu_clock *clock = &vcpu->clocks[i];
		u64 end = i + 1 < vcpu->nr_clocks ? clock[1].since : timeline->end;
		struct stretch *stretch = &lane->stretches[lane->nr];

		if (!clock->mult)
			continue;

		stretch->clock = clock;
		stretch->first = guest_ticks_at(timeline, clock, clock->since);
		stretch->last = guest_ticks_at(timeline, clock, end);
		stretch->proven = guest_ticks_at(timeline, clock,
						 max(clock->since, history->last_in_guest[i]));
		/* A counter that is set to zero on entry was below zero when announced. */
		if (stretch->first > stretch->last)
			stretch->first = 0;
		if (stretch->proven > stretch->last)
			stretch->proven = 0;
		lane->nr++;
	}

	qsort(lane->stretches, lane->nr, sizeof(*lane->stretches), stretch__cmp);
	for (size_t i = 0; i < lane->nr; i++)
		lane->stretches[i].reach = max(lane->stretches[i].last,
					       i ? lane->stretches[i - 1].reach : 0);
	return 0;
}

/* How many stretches begin at or before @ticks. */
static size_t lane__nr_begun(const struct lane *lane, u64 ticks)
{
	return partition_point(i, lane->nr, lane->stretches[i].first <= ticks);
}

/*
 * Find the stretch that has @ticks, and return how many have them. Ranges also
 * overlap when a VMM hides a pause from its guest, but then the guest was not
 * seen to run in the earlier one. *@found is NULL if that does not settle it.
 */
static size_t lane__find(const struct lane *lane, u64 ticks, const struct stretch **found)
{
	const struct stretch *latest = NULL, *proven = NULL;
	size_t nr = 0;

	*found = NULL;
	for (size_t i = lane__nr_begun(lane, ticks); i-- && lane->stretches[i].reach >= ticks; ) {
		const struct stretch *stretch = &lane->stretches[i];

		if (ticks > stretch->last)
			continue;

		nr++;
		if (!latest || stretch->clock > latest->clock)
			latest = stretch;
		if (ticks <= stretch->proven && proven)
			return nr;
		if (ticks <= stretch->proven)
			proven = stretch;
	}

	*found = proven ?: (nr == 1 || lane->prev ? latest : NULL);
	return nr;
}

/* The records of one CPU come in order, unless one interrupts the writing of another. */
static bool lane__goes_back(const struct lane *lane, const struct guest_timeline *timeline,
			    const struct stretch *stretch, u64 time)
{
	u64 rate = perf_session__env(timeline->session)->clock.hw_rate ?: NSEC_PER_SEC;

	return lane->prev && (stretch->clock < lane->prev->clock ||
			      (lane->nr > 1 && time + rate / MSEC_PER_SEC < lane->prev_time));
}

/* Side band from outside all stretches still counts, so it goes by the nearest. */
static u64 lane__extrapolate(const struct lane *lane, struct guest_timeline *timeline, u64 ticks)
{
	size_t begun = lane__nr_begun(lane, ticks);
	const struct stretch *near = lane->prev ?: &lane->stretches[begun ? begun - 1 : 0];

	return to_host_time(timeline, near->clock, ticks);
}

static enum guest_fit place(struct guest_timeline *timeline, struct vm_info *vm,
			    struct guest_recording *rec, struct lane *lanes, struct lane *any)
{
	size_t inside = 0, misfits = 0;
	bool twice = false;

	for (struct guest_record *r = rec->records; r < rec->records + rec->nr; r++) {
		u64 ticks = perf_time_to_tsc(r->time, &rec->tc);
		struct lane *lane = &lanes[r->vcpu];
		const struct stretch *stretch;
		const struct move *move;

		r->host_time = 0;
		r->outside = r->time && !lane__find(lane, ticks, &stretch);
		if (r->outside)
			r->host_time = lane__extrapolate(lane->nr ? lane : any, timeline, ticks);
		if (r->outside || !r->time)
			continue;

		inside++;
		if (!stretch) {
			twice = true;
			continue;
		}

		r->host_time = to_host_time(timeline, stretch->clock, ticks);
		twice |= lane__goes_back(lane, timeline, stretch, r->host_time);
		lane->prev = stretch;
		lane->prev_time = r->host_time;

		move = move_at(vm_info__vcpu(vm, r->vcpu), r->host_time);
		misfits += timeline->switches_complete && move && move->out;
	}

	if (!inside)
		return GUEST_FIT_NO_OVERLAP;
	if (misfits * 100 > inside * MISFITS_TOLERATED_PERCENT)
		return GUEST_FIT_NOT_RUNNING;
	return twice ? GUEST_FIT_TWICE : GUEST_FIT_OK;
}

/*
 * Give the records of @rec the host times that they have if @vm wrote them.
 * Both files must convert. Returns an enum guest_fit or an error.
 */
int guest_timeline__place(struct guest_timeline *timeline, struct vm_info *vm,
			  struct guest_recording *rec)
{
	size_t nr = max_t(size_t, rec->nr_vcpus, vm->nr_vcpus);
	struct lane *lanes = calloc(nr, sizeof(*lanes));
	struct lane any = {};
	int ret = lanes ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < nr; i++) {
		ret = lane__init(&lanes[i], timeline, vm_info__vcpu(vm, i));
		if (!any.nr)
			any = lanes[i];
	}

	if (!ret)
		ret = any.nr ? place(timeline, vm, rec, lanes, &any) : GUEST_FIT_NO_CLOCK;

	for (size_t i = 0; lanes && i < nr; i++)
		free(lanes[i].stretches);
	free(lanes);
	return ret;
}
