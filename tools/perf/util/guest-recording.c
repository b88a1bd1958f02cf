// SPDX-License-Identifier: GPL-2.0
/* Read what a guest recorded of itself, and restate it as the host would see it. */
#include "guest-recording.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <linux/err.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "dso.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "guest-resolve.h"
#include "guest-vcpu.h"
#include "hw-clock.h"
#include "printable.h"
#include "sample.h"
#include "session.h"
#include "synthetic-events.h"
#include "util.h"

/* What a record may grow to here. The rest is for its sample_id. */
#define RECORD_SIZE_MAX	(UINT16_MAX - 64)

/* The other fields take the guest's header to understand, or would pass for the host's. */
u64 guest_recording__sample_type(const struct evsel *evsel)
{
	u64 kept = PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT_TYPE |
		   PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
		   PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;

	return GUEST_SAMPLE_TYPE | (evsel->core.attr.sample_type & kept);
}

/* Takes the event of @record over. */
int guest_recording__add(struct guest_recording *rec, const struct guest_record *record)
{
	if (realloc_array_as_needed(rec->records, rec->max, rec->nr, NULL)) {
		free(record->event);
		return -ENOMEM;
	}

	rec->records[rec->nr++] = *record;
	return 0;
}

static int guest_cpu(struct guest_recording *rec, const struct perf_sample *sample)
{
	struct perf_sample_id *sid = evlist__id2sid(rec->session->evlist, sample->id);

	if (sample->cpu != (u32)-1)
		return sample->cpu;
	/* Only an id index tells an id's CPU, and it comes with its thread. */
	if (sid && sid->cpu.cpu >= 0 && sid->tid)
		return sid->cpu.cpu;
	return perf_session__env(rec->session)->nr_cpus_avail == 1 ? 0 : -1;
}

static int add_event(struct guest_recording *rec, union perf_event *event,
		     const struct perf_sample *sample)
{
	int cpu = sample->time ? guest_cpu(rec, sample) : 0;
	bool timed = sample->time != -1ULL;
	struct guest_record record = {
		.event = event,
		.evsel = sample->evsel,
		.time = sample->time,
		.seq = rec->nr,
		.vcpu = cpu,
		.pid = sample->pid,
		.tid = sample->tid,
	};

	if (!timed || cpu < 0 || cpu > VCPU_IDX_MAX) {
		pr_err("%s does not tell %s. Record it with %s.\n", rec->data.path,
		       timed ? "on which CPU things happened" : "when things happened",
		       timed ? "-a or --sample-cpu" : "-T");
		free(event);
		return -EINVAL;
	}

	if (event) {
		event->header.misc &= ~PERF_RECORD_MISC_CPUMODE_MASK;
		event->header.misc |= sample->cpumode == PERF_RECORD_MISC_USER ?
				      PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_GUEST_KERNEL;
	}

	rec->nr_vcpus = max(rec->nr_vcpus, record.vcpu + 1);
	return guest_recording__add(rec, &record);
}

/* A record of @size bytes that starts with @copied bytes of @from. */
static union perf_event *new_event(const void *from, size_t copied, size_t size)
{
	union perf_event *event = zalloc(PERF_ALIGN(size, sizeof(u64)));

	if (event) {
		memcpy(event, from, copied);
		event->header.size = PERF_ALIGN(size, sizeof(u64));
	}
	return event;
}

static union perf_event *new_named_event(const void *from, size_t fixed, const char *name,
					 size_t size)
{
	size_t len = strnlen(name, size - 1);
	union perf_event *event = new_event(from, fixed, fixed + len + 1);

	if (event)
		make_printable(memcpy((char *)event + fixed, name, len));
	return event;
}

/* The header of the guest's file is left behind, so each mapping takes its build ID along. */
static union perf_event *new_mmap(struct machine *machine, const union perf_event *event)
{
	struct perf_record_mmap2 mmap = { .header = event->header };
	size_t fixed = offsetof(struct perf_record_mmap2, filename);
	const char *name = event->mmap.filename;
	struct dso *dso = NULL;

	if (event->header.type == PERF_RECORD_MMAP2) {
		memcpy(&mmap, event, fixed);
		name = event->mmap2.filename;
	} else {
		memcpy(&mmap, event, offsetof(struct perf_record_mmap, filename));
		mmap.header.type = PERF_RECORD_MMAP2;
		mmap.prot = event->header.misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC;
	}

	if (!(mmap.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		dso = dsos__find(&machine->dsos, name, /*cmp_short=*/false);
	if (dso && dso__has_build_id(dso)) {
		mmap.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		mmap.build_id_size = min_t(size_t, dso__bid(dso)->size, sizeof(mmap.build_id));
		mmap.__reserved_1 = 0;
		mmap.__reserved_2 = 0;
		memcpy(mmap.build_id, dso__bid(dso)->data, sizeof(mmap.build_id));
	}
	dso__put(dso);

	return new_named_event(&mmap, fixed, name, PATH_MAX);
}

static int read_side_band(const struct perf_tool *tool, union perf_event *event,
			  struct perf_sample *sample, struct machine *machine)
{
	struct guest_recording *rec = container_of(tool, struct guest_recording, tool);
	union perf_event *copy = NULL;
	size_t size = 0;

	/* That is about the guest's own guests. */
	if (cpumode__is_guest(sample->cpumode))
		return 0;

	switch (event->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		copy = new_mmap(machine, event);
		break;
	case PERF_RECORD_COMM:
		copy = new_named_event(event, offsetof(struct perf_record_comm, comm),
				       event->comm.comm, sizeof(event->comm.comm));
		break;
	case PERF_RECORD_KSYMBOL:
		/* The code of BPF programs is in the header. */
		if (event->ksymbol.ksym_type != PERF_RECORD_KSYMBOL_TYPE_OOL)
			return 0;
		copy = new_named_event(event, offsetof(struct perf_record_ksymbol, name),
				       event->ksymbol.name, sizeof(event->ksymbol.name));
		break;
	case PERF_RECORD_TEXT_POKE:
		size = offsetof(struct perf_record_text_poke_event, bytes) +
		       event->text_poke.old_len + event->text_poke.new_len;
		break;
	case PERF_RECORD_LOST:
		size = sizeof(event->lost);
		break;
	case PERF_RECORD_SWITCH:
		rec->has_switches = true;
		size = sizeof(event->header);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		rec->has_switches = true;
		rec->switches_cpu_wide = true;
		size = sizeof(event->context_switch);
		break;
	default:
		size = sizeof(event->fork);
		break;
	}

	if (size > event->header.size || size > RECORD_SIZE_MAX)
		return -EINVAL;
	if (size)
		copy = new_event(event, size, size);
	return copy ? add_event(rec, copy, sample) : -ENOMEM;
}

/* Whatever the chain says, all its frames are the guest's. */
static struct ip_callchain *guest_callchain(const struct perf_sample *sample)
{
	const struct ip_callchain *from = sample->callchain;
	struct ip_callchain *chain = zalloc(sizeof(*chain) + from->nr * sizeof(u64));

	for (u64 i = 0; chain && i < from->nr; i++) {
		u64 ip = from->ips[i];

		if (ip == PERF_CONTEXT_KERNEL)
			ip = PERF_CONTEXT_GUEST_KERNEL;
		else if (ip == PERF_CONTEXT_USER)
			ip = PERF_CONTEXT_GUEST_USER;
		else if (ip >= PERF_CONTEXT_MAX || !i)
			break;
		chain->ips[chain->nr++] = ip;
	}
	return chain;
}

static int read_sample(const struct perf_tool *tool, union perf_event *event,
		       struct perf_sample *sample, struct machine *machine __maybe_unused)
{
	struct guest_recording *rec = container_of(tool, struct guest_recording, tool);
	u64 type = guest_recording__sample_type(sample->evsel);
	struct perf_sample restated = *sample;
	union perf_event *copy;
	size_t size;

	/* Even a sample that is not wanted tells which task was running. */
	if (!rec->keep_samples || cpumode__is_guest(sample->cpumode))
		return add_event(rec, NULL, sample);

	restated.callchain = type & PERF_SAMPLE_CALLCHAIN ? guest_callchain(sample) : NULL;
	if ((type & PERF_SAMPLE_CALLCHAIN) && !restated.callchain)
		return -ENOMEM;

	size = perf_event__sample_event_size(&restated, type, 0, 0);
	copy = size <= RECORD_SIZE_MAX ? new_event(event, sizeof(event->header), size) : NULL;
	if (copy)
		perf_event__synthesize_sample(copy, type, 0, 0, &restated);
	free(restated.callchain);

	return copy ? add_event(rec, copy, sample) : -ENOMEM;
}

/* The caller has set @rec's path, force and keep_samples, and zeroed the rest. */
int guest_recording__read(struct guest_recording *rec)
{
	struct perf_tool *tool = &rec->tool;
	struct perf_session *session;
	int err;

	/* The guest's counter may jump, but the file has each CPU's records in order. */
	perf_tool__init(tool, /*ordered_events=*/false);
	tool->verbatim = true;
	tool->no_warn = true;
	tool->merge_deferred_callchains = false;
	tool->attr = perf_event__process_attr;
	tool->feature = perf_event__process_feature;
	tool->event_update = perf_event__process_event_update;
	tool->id_index = perf_event__process_id_index;
	tool->build_id = perf_event__process_build_id;
	tool->sample = read_sample;
	tool->mmap = read_side_band;
	tool->mmap2 = read_side_band;
	tool->comm = read_side_band;
	tool->fork = read_side_band;
	tool->exit = read_side_band;
	tool->lost = read_side_band;
	tool->context_switch = read_side_band;
	tool->ksymbol = read_side_band;
	tool->text_poke = read_side_band;

	rec->data.mode = PERF_DATA_MODE_READ;
	session = perf_session__new(&rec->data, tool);
	if (IS_ERR(session))
		return PTR_ERR(session);

	rec->session = session;
	err = perf_session__process_events(session);

	rec->converts = perf_session__counter_conv(session, &rec->tc);
	return err;
}

void guest_recording__exit(struct guest_recording *rec)
{
	for (size_t i = 0; i < rec->nr; i++)
		free(rec->records[i].event);
	zfree(&rec->records);
	perf_session__delete(rec->session);
}
