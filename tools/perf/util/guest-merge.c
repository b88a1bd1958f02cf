// SPDX-License-Identifier: GPL-2.0
/*
 * perf inject --guest-data. All that can be refused is settled in a plan,
 * before the output is opened. The guests' records are then written in between
 * the host's, which pass through unchanged.
 */
#include "guest-merge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "guest-vm.h"
#include "printable.h"
#include "sample.h"
#include "session.h"

/* As in VMX, which has the most bits for a scale's fraction. */
#define SCALE_SHIFT	48

static bool parse_number(const char *word, u64 *number)
{
	char *end;

	errno = 0;
	*number = strtoull(word, &end, 0);
	return end != word && !*end && !errno;
}

/* @rest is what follows the file's name: PID[,OFFSET[,SCALE]]. */
static bool parse_vm(struct merged_guest *guest, char *rest)
{
	double scale = 1;
	u64 pid;

	if (!parse_number(strsep(&rest, ","), &pid) || !pid || pid > INT_MAX)
		return false;

	guest->pid = pid;
	if (!rest)
		return true;

	if (!parse_number(strsep(&rest, ","), &guest->clock.offset))
		return false;
	if (rest)
		scale = strtod(rest, &rest);
	if ((rest && *rest) || !(scale > 0 && scale < 1 << (64 - SCALE_SHIFT)))
		return false;

	guest->clock.shift = SCALE_SHIFT;
	guest->clock.mult = scale * (1ULL << SCALE_SHIFT) + 0.5;
	return guest->clock.mult;
}

int guest_merge__add(struct guest_merge *merge, const char *arg)
{
	struct merged_guest *guest = zalloc(sizeof(*guest));
	char *rest;

	if (!guest)
		return -ENOMEM;

	list_add_tail(&guest->node, &merge->guests);
	guest->path = strdup(arg ?: "");
	if (!guest->path)
		return -ENOMEM;

	rest = guest->path;
	if (*strsep(&rest, ",") && (!rest || parse_vm(guest, rest)))
		return 0;

	pr_err("--guest-data takes =FILE[,PID[,OFFSET[,SCALE]]].\n");
	return -EINVAL;
}

static const char *vm_name(struct guest_merge *merge, const struct vm_info *vm)
{
	return perf_env__vm_name(perf_session__env(merge->host.session), vm->pid);
}

static bool is_candidate(const struct merged_guest *guest, const struct vm_info *vm)
{
	return !guest->pid || guest->pid == vm->pid;
}

static void explain_fits(struct guest_merge *merge, struct merged_guest *guest)
{
	static const char * const verdicts[] = {
		[GUEST_FIT_OK]		= "fits",
		[GUEST_FIT_NO_CLOCK]	= "its counter is not disclosed",
		[GUEST_FIT_NO_OVERLAP]	= "its counter never had the file's values",
		[GUEST_FIT_NOT_RUNNING]	= "its vCPUs were not running at the file's times",
		[GUEST_FIT_TWICE]	= "fits, in more than one way",
	};
	struct vm_info *vm;

	machines__for_each_vm(&merge->host.session->machines, vm) {
		int fit = guest_timeline__place(&merge->host, vm, &guest->rec);

		if (fit >= 0)
			pr_err("  VM %s (pid %d): %s\n", vm_name(merge, vm), vm->pid,
			       verdicts[fit]);
	}
}

static int place_by_records(struct guest_merge *merge, struct merged_guest *guest)
{
	const char *host_path = merge->host.data.path;
	struct vm_info *vm;
	int nr = 0, fit;

	if (!merge->host.converts) {
		pr_err("The clock of %s does not convert to counter ticks. Record it with -k perf_hw_clock.\n",
		       host_path);
		return -EINVAL;
	}
	if (!guest->rec.converts) {
		pr_err("The clock of %s does not convert to counter ticks. Record it with -k perf_hw_clock.\n"
		       "If the guest's kernel lacks that, use no -k, and boot an x86 guest with no-kvmclock.\n",
		       guest->path);
		return -EINVAL;
	}

	machines__for_each_vm(&merge->host.session->machines, vm) {
		if (!is_candidate(guest, vm))
			continue;

		fit = guest_timeline__place(&merge->host, vm, &guest->rec);
		if (fit < 0)
			return fit;
		if (fit == GUEST_FIT_OK || fit == GUEST_FIT_TWICE) {
			guest->vm = vm;
			nr++;
		}
	}

	if (!nr) {
		pr_err("%s fits no VM%s in %s. Record the host while the guest records.\n",
		       guest->path, guest->pid ? " with that pid" : "", host_path);
	} else if (nr > 1) {
		pr_err("%s fits more than one VM in %s. Choose with --guest-data=%s,PID%s.\n",
		       guest->path, host_path, guest->path, guest->pid ? ",OFFSET" : "");
	}
	if (nr != 1) {
		explain_fits(merge, guest);
		return -EINVAL;
	}

	fit = guest_timeline__place(&merge->host, guest->vm, &guest->rec);
	if (fit == GUEST_FIT_TWICE) {
		pr_err("%s maps to two stretches of host time: the counter of VM %s was set back.\n"
		       "Record without a reboot or restore, or choose with --guest-data=%s,%d,OFFSET;\n"
		       "'perf script --show-vcpu-events' lists the offsets.\n",
		       guest->path, vm_name(merge, guest->vm), guest->path, guest->vm->pid);
		return -EINVAL;
	}
	return fit;
}

static int place_by_offset(struct guest_merge *merge, struct merged_guest *guest)
{
	bool has_offset = guest->clock.mult;

	if (guest->rec.converts != merge->host.converts) {
		pr_warning("The clock of %s does not convert to counter ticks. %s\n",
			   guest->rec.converts ? merge->host.data.path : guest->path,
			   has_offset ? "Its times are taken for ticks." :
					"Record it with -k perf_hw_clock.");
		if (!has_offset)
			return -EINVAL;
	}

	if (!has_offset) {
		pr_warning("%s does not give the counter offset of pid %d. Taking it to be zero.\n",
			   merge->host.data.path, guest->pid);
		guest->clock.mult = 1;
	}

	guest_timeline__place_by(&merge->host, &guest->clock, &guest->rec);
	return 0;
}

static int find_vm(struct guest_merge *merge, struct merged_guest *guest)
{
	bool announced = false;
	struct vm_info *vm;

	machines__for_each_vm(&merge->host.session->machines, vm) {
		if (is_candidate(guest, vm)) {
			announced |= vm->id != 0;
			guest->vm = vm;
		}
	}

	if (announced && !guest->clock.mult)
		return place_by_records(merge, guest);
	if (guest->pid && guest->vm)
		return place_by_offset(merge, guest);

	pr_err("%s has no record of a vCPU%s. Record the host with 'perf kvm record' while the VM runs.\n"
	       "On a kernel without such records, run QEMU with -name debug-threads=on, and give\n"
	       "--guest-data=%s,PID,OFFSET.\n",
	       merge->host.data.path, guest->pid ? " with that pid" : "", guest->path);
	return -EINVAL;
}

static int add_switch(struct guest_recording *rec, struct guest_record at, u16 misc)
{
	struct perf_event_header header = {
		.type = PERF_RECORD_SWITCH,
		.misc = PERF_RECORD_MISC_GUEST_KERNEL | misc,
		.size = sizeof(header),
	};

	at.event = memdup(&header, sizeof(header));
	if (!at.event)
		return -ENOMEM;

	return guest_recording__add(rec, &at);
}

static u32 record_type(const struct guest_record *record)
{
	return record->event ? record->event->header.type : PERF_RECORD_SAMPLE;
}

static bool is_switch_in(const struct guest_record *record)
{
	return (record_type(record) == PERF_RECORD_SWITCH ||
		record_type(record) == PERF_RECORD_SWITCH_CPU_WIDE) &&
	       !(record->event->header.misc & PERF_RECORD_MISC_SWITCH_OUT);
}

/*
 * A reader knows a vCPU's task from one context switch to the next. Add those
 * that tell who ran before the first, and where the guest's knowledge ends.
 * Each sorts next to the record that implies it.
 */
static int bound_tasks(struct guest_recording *rec)
{
	struct guest_record *last = calloc(rec->nr_vcpus, sizeof(*last));
	u64 start = -1ULL, end = 0;
	size_t nr = rec->nr;
	int err = last ? 0 : -ENOMEM;

	for (size_t i = 0; i < nr; i++) {
		if (rec->records[i].host_time)
			start = min(start, rec->records[i].host_time);
		end = max(end, rec->records[i].host_time);
		rec->records[i].seq = 3 * i + 1;
	}

	for (size_t i = 0; i < nr && !err; i++) {
		struct guest_record at = rec->records[i], *prev = &last[at.vcpu];
		u32 type = record_type(&at);

		if (!at.time)
			continue;

		if (type == PERF_RECORD_LOST && prev->time) {
			/* It is written once there is room again. */
			rec->records[i].host_time = prev->host_time;
		} else if (type != PERF_RECORD_LOST && !prev->time && !is_switch_in(&at)) {
			struct guest_record first = at;

			first.seq--;
			if (rec->switches_cpu_wide)
				first.host_time = start;
			err = add_switch(rec, first, 0);
		}

		at.seq++;
		*prev = at;
		/* The events of a task are gone before its last switch. */
		if (!err && type == PERF_RECORD_EXIT && !rec->switches_cpu_wide)
			err = add_switch(rec, at, PERF_RECORD_MISC_SWITCH_OUT);
	}

	for (u32 i = 0; i < rec->nr_vcpus && !err; i++) {
		last[i].host_time = end;
		if (last[i].time)
			err = add_switch(rec, last[i], PERF_RECORD_MISC_SWITCH_OUT);
	}

	free(last);
	return err;
}

static int guest_record__cmp(const void *a, const void *b)
{
	const struct guest_record *left = a, *right = b;

	if (left->host_time != right->host_time)
		return left->host_time < right->host_time ? -1 : 1;
	return (left->seq > right->seq) - (left->seq < right->seq);
}

/* Nothing vouches for the guest's counter while the host was not recording. */
static void drop_outside_samples(struct merged_guest *guest)
{
	struct guest_recording *rec = &guest->rec;
	size_t dropped = 0;

	for (struct guest_record *r = rec->records; r < rec->records + rec->nr; r++) {
		if (r->outside && r->event && record_type(r) == PERF_RECORD_SAMPLE) {
			zfree(&r->event);
			dropped++;
		}
	}
	if (dropped)
		pr_info("Leaving out %zu samples of %s from outside the host's recording.\n",
			dropped, guest->path);
}

static int plan_guest(struct guest_merge *merge, struct merged_guest *guest, bool force)
{
	struct guest_recording *rec = &guest->rec;
	struct merged_guest *other;
	int err;

	rec->data.path = guest->path;
	rec->data.force = force;
	rec->keep_samples = merge->samples;
	err = guest_recording__read(rec);
	if (err) {
		pr_err("Cannot merge %s.\n", guest->path);
		return err;
	}

	err = find_vm(merge, guest);
	if (err)
		return err;

	guest->pid = guest->vm->pid;
	list_for_each_entry(other, &merge->guests, node) {
		bool taken = other != guest && other->vm && other->pid == guest->pid;

		if (taken || guest->vm->merged) {
			pr_err("%s fits VM %s, which already has a recording merged in.\n",
			       guest->path, vm_name(merge, guest->vm));
			return -EINVAL;
		}
	}

	pr_debug("%s is of VM %s (pid %d)\n", guest->path, vm_name(merge, guest->vm), guest->pid);
	drop_outside_samples(guest);
	if (rec->has_switches)
		err = bound_tasks(rec);
	else
		pr_warning("%s has no context switches, so the host's samples get no guest task.\n"
			   "Record it with --switch-events.\n", guest->path);

	if (rec->nr)
		qsort(rec->records, rec->nr, sizeof(*rec->records), guest_record__cmp);
	return err;
}

static bool same_file(const char *a, const char *b)
{
	struct stat st_a, st_b;

	return !stat(a, &st_a) && !stat(b, &st_b) &&
	       st_a.st_dev == st_b.st_dev && st_a.st_ino == st_b.st_ino;
}

/* Opening the output renames what is there, over the backup before. */
static int check_not_output(const char *input, const char *output)
{
	char old[PATH_MAX];

	scnprintf(old, sizeof(old), "%s.old", output);
	if (!strcmp(output, "-") || access(output, F_OK) ||
	    (!same_file(input, output) && !same_file(input, old)))
		return 0;

	pr_err("Writing %s would replace the input %s. Choose another name.\n", output, input);
	return -EINVAL;
}

/* Read all files, and find each guest's VM and times. Says why if that fails. */
int guest_merge__plan(struct guest_merge *merge, const char *input, const char *output, bool force)
{
	struct merged_guest *guest;
	struct stat st;
	u64 needed = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME;
	int err;

	if (!strcmp(input, "-") || (!stat(input, &st) && S_ISFIFO(st.st_mode))) {
		pr_err("--guest-data reads the host's recording twice. Name its file with -i.\n");
		return -EINVAL;
	}

	err = check_not_output(input, output);
	list_for_each_entry(guest, &merge->guests, node)
		err = err ?: check_not_output(guest->path, output);
	if (err)
		return err;

	merge->host.data.path = input;
	merge->host.data.force = force;
	err = guest_timeline__read(&merge->host);
	if (err)
		return err;

	if (perf_data__is_pipe(&merge->host.data)) {
		pr_err("%s was written to a pipe. Make a file of it first: perf inject -i %s -o FILE\n",
		       input, input);
		return -EINVAL;
	}

	list_for_each_entry(guest, &merge->guests, node) {
		err = plan_guest(merge, guest, force);
		if (err)
			return err;
	}

	if (needed & ~evlist__first(merge->host.session->evlist)->core.attr.sample_type) {
		pr_err("%s has no room for the events of guests. Record it with --sample-identifier -T.\n",
		       input);
		return -EINVAL;
	}
	return 0;
}

static u64 next_id(struct evlist *evlist)
{
	struct evsel *evsel;
	u64 id = 0;

	evlist__for_each_entry(evlist, evsel) {
		for (u32 i = 0; i < evsel->core.ids; i++)
			id = max_t(u64, id, evsel->core.id[i]);
	}
	return id + 1;
}

/* Add an event to the output, with an id for each of the guest's CPUs. */
static struct evsel *add_evsel(struct guest_merge *merge, struct merged_guest *guest,
			       struct perf_event_attr *attr, const char *name)
{
	struct evlist *evlist = merge->session->evlist;
	const struct perf_event_attr *host = &evlist__first(evlist)->core.attr;
	u32 nr_vcpus = guest->rec.nr_vcpus ?: 1;
	u64 id = next_id(evlist);
	struct evsel *evsel;

	attr->size = sizeof(*attr);
	attr->exclude_host = 1;
	attr->sample_id_all = 1;
	attr->read_format = host->read_format;
	attr->use_clockid = host->use_clockid;
	attr->clockid = host->clockid;

	evsel = evsel__new(attr);
	if (!evsel)
		return NULL;

	evlist__add(evlist, evsel);
	if (asprintf(&evsel->name, "guest:%s", name) < 0) {
		evsel->name = NULL;
		return NULL;
	}
	make_printable(evsel->name);

	if (perf_evsel__alloc_id(&evsel->core, 1, nr_vcpus))
		return NULL;

	for (u32 i = 0; i < nr_vcpus; i++) {
		struct vcpu_info *vcpu = vm_info__vcpu(guest->vm, i);
		struct perf_sample_id *sid;

		perf_evlist__id_add(evlist__core(evlist), &evsel->core, 0, i, id + i);
		sid = evlist__id2sid(evlist, id + i);
		sid->cpu.cpu = -1;
		sid->tid = vcpu ? vcpu->tid : -1;
		sid->machine_pid = guest->pid;
		sid->vcpu.cpu = i;
	}
	return evsel;
}

/* The output's counterpart of a guest's @evsel. */
static struct evsel *add_sampling_evsel(struct guest_merge *merge, struct merged_guest *guest,
					struct evsel *evsel)
{
	const struct perf_event_attr *from = &evsel->core.attr;
	struct perf_event_attr attr = {
		.type = from->type,
		.config = from->config,
		.sample_period = from->sample_period,
		.sample_type = guest_recording__sample_type(evsel),
		.freq = from->freq,
		.exclude_user = from->exclude_user,
		.exclude_kernel = from->exclude_kernel,
		.guest_callchain = evsel__has_callchain(evsel),
	};

	/* The host has other tracepoints and PMUs under these numbers. */
	if (attr.type == PERF_TYPE_TRACEPOINT || attr.type >= PERF_TYPE_MAX) {
		attr.type = PERF_TYPE_SYNTH;
		attr.config = -1ULL;
	}
	return add_evsel(merge, guest, &attr, evsel__name(evsel));
}

static int attach_guest(struct guest_merge *merge, struct merged_guest *guest)
{
	struct guest_recording *rec = &guest->rec;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = GUEST_SAMPLE_TYPE,
	};

	guest->side_band = add_evsel(merge, guest, &attr, "dummy");
	if (!guest->side_band)
		return -ENOMEM;

	for (struct guest_record *r = rec->records; r < rec->records + rec->nr; r++) {
		if (!r->event || record_type(r) != PERF_RECORD_SAMPLE || r->evsel->priv)
			continue;

		r->evsel->priv = add_sampling_evsel(merge, guest, r->evsel);
		if (!r->evsel->priv)
			return -ENOMEM;
	}
	return 0;
}

/* Add the guests' events to @session, whose tool will take their records through @write. */
int guest_merge__attach(struct guest_merge *merge, struct perf_session *session,
			perf_event__handler_t write)
{
	struct merged_guest *guest;
	int err = 0;

	merge->session = session;
	merge->write = write;
	merge->nr_host_evsels = evlist__nr_entries(session->evlist);
	merge->buf = malloc(PERF_SAMPLE_MAX_SIZE);
	if (!merge->buf)
		return -ENOMEM;

	list_for_each_entry(guest, &merge->guests, node)
		err = err ?: attach_guest(merge, guest);

	perf_header__set_feat(&session->header, HEADER_EVENT_DESC);
	perf_header__set_feat(&session->header, HEADER_GUEST_ABI);
	return err;
}

static int write_record(struct guest_merge *merge, struct merged_guest *guest,
			const struct guest_record *record)
{
	bool is_sample = record_type(record) == PERF_RECORD_SAMPLE;
	struct evsel *evsel = is_sample ? record->evsel->priv : guest->side_band;
	u64 type = evsel->core.attr.sample_type;
	union perf_event *event = merge->buf;
	struct perf_sample sample;
	int err = 0;

	memcpy(event, record->event, record->event->header.size);
	perf_sample__init(&sample, /*all=*/true);
	if (is_sample && evsel__parse_sample(evsel, record->event, &sample))
		return -EINVAL;

	sample.id = evsel->core.id[record->vcpu];
	sample.pid = record->pid;
	sample.tid = record->tid;
	sample.time = record->host_time;
	sample.cpu = guest_timeline__host_cpu(vm_info__vcpu(guest->vm, record->vcpu), sample.time);

	if (event->header.type == PERF_RECORD_FORK || event->header.type == PERF_RECORD_EXIT)
		event->fork.time = sample.time;
	if (event->header.type == PERF_RECORD_LOST)
		event->lost.id = sample.id;

	if (is_sample)
		err = perf_event__synthesize_sample(event, type, 0, 0, &sample);
	else
		event->header.size += perf_event__synthesize_id_sample((void *)event +
								       event->header.size,
								       type, &sample);
	perf_sample__exit(&sample);

	return err ?: merge->write(merge->session->tool, event, NULL, NULL);
}

/* Write the guests' records up to the host's @time, each guest's in order. */
int guest_merge__write_until(struct guest_merge *merge, u64 time)
{
	struct perf_session *session = merge->session;
	struct merged_guest *guest;
	int err = 0;

	if (!merge->announced) {
		merge->announced = true;
		err = __perf_event__synthesize_id_index(session->tool, merge->write,
							session->evlist, &session->machines.host,
							merge->nr_host_evsels);
	}

	list_for_each_entry(guest, &merge->guests, node) {
		for (; !err && guest->next < guest->rec.nr; guest->next++) {
			const struct guest_record *record = &guest->rec.records[guest->next];

			if (record->host_time > time)
				break;
			if (record->event)
				err = write_record(merge, guest, record);
		}
	}
	return err;
}

/*
 * Call before each PERF_RECORD_FINISHED_ROUND. With the guests exactly as far as
 * the host, the round promises its readers what it did before.
 */
int guest_merge__end_round(struct guest_merge *merge)
{
	if (merge->round >= merge->host.nr_rounds)
		return 0;
	return guest_merge__write_until(merge, merge->host.rounds[merge->round++]);
}

void guest_merge__exit(struct guest_merge *merge)
{
	struct merged_guest *guest, *next;

	list_for_each_entry_safe(guest, next, &merge->guests, node) {
		struct evsel *evsel;

		if (guest->rec.session && guest->rec.session->evlist) {
			evlist__for_each_entry(guest->rec.session->evlist, evsel)
				evsel->priv = NULL;
		}
		list_del(&guest->node);
		guest_recording__exit(&guest->rec);
		free(guest->path);
		free(guest);
	}
	guest_timeline__exit(&merge->host);
	zfree(&merge->buf);
}
