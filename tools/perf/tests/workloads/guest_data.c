// SPDX-License-Identifier: GPL-2.0
/*
 * perf test -w guest_data FILE < DESCRIPTION
 *
 * Write a recording with guest samples, for tests that have no VM. Each line of
 * the description is one of the following. Numbers are as in C, and MODE is
 * kernel, user, guest-kernel or guest-user.
 *
 *   event NAME [FLAG...]		first, and once; see read_event_flag()
 *   comm PID TID NAME
 *   vm PID NAME
 *   symbols ARG			as recorded with --guestkallsyms=ARG
 *   mmap MODE PID START LEN PGOFF NAME
 *   info FLAGS END			struct perf_guest_info of the guest samples below
 *   sample COUNT MODE PID TID IP [CALLER...]
 *   clock RATE				times are ticks of perf_hw_clock
 *   conv ZERO MULT SHIFT		PERF_RECORD_TIME_CONV
 *   all_cpus				no CPU went unrecorded
 *   at TIME CPU [STEP]			of the records below
 *   buildid FILE			the mappings below have its build ID
 *   vcpu PID TID INDEX OFFSET [MULT SHIFT]
 *   switch PID TID NEXT-PID NEXT-TID	out and in, at the same time
 *   lost
 *   round
 *
 * Samples have period 1, and each comes STEP (1000) after the record before.
 * Their callchains are what the kernel would write for the event.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/time64.h>
#include <subcmd/parse-options.h>

#include "../tests.h"
#include "util/build-id.h"
#include "util/data.h"
#include "util/debug.h"
#include "util/event.h"
#include "util/evlist.h"
#include "util/evsel.h"
#include "util/guest-resolve.h"
#include "util/guest-symbols.h"
#include "util/guest-vm.h"
#include "util/header.h"
#include "util/hw-clock.h"
#include "util/parse-events.h"
#include "util/sample.h"
#include "util/session.h"
#include "util/symbol.h"
#include "util/synthetic-events.h"

#define MAX_FRAMES	256
#define EVENT_ID	1

struct writer {
	struct perf_session *session;
	struct perf_event_attr *attr;
	union perf_event *event;
	/* The unread part of the line, and whether any of the rest was wrong. */
	char *line;
	bool bad;
	u64 time, step;
	u32 cpu;
	struct build_id bid;
	struct perf_guest_info info;
};

static const char *next_word(struct writer *w)
{
	w->line += strspn(w->line, " \t");
	if (*w->line) {
		char *word = w->line;

		w->line += strcspn(word, " \t");
		if (*w->line)
			*w->line++ = '\0';
		return word;
	}
	w->bad = true;
	return "";
}

static bool has_word(struct writer *w)
{
	return w->line[strspn(w->line, " \t")];
}

static u64 next_number(struct writer *w)
{
	char *end;
	u64 number = strtoull(next_word(w), &end, 0);

	w->bad |= *end != '\0';
	return number;
}

static u8 next_cpumode(struct writer *w)
{
	static const char * const modes[] = {
		[PERF_RECORD_MISC_KERNEL]	= "kernel",
		[PERF_RECORD_MISC_USER]		= "user",
		[PERF_RECORD_MISC_GUEST_KERNEL]	= "guest-kernel",
		[PERF_RECORD_MISC_GUEST_USER]	= "guest-user",
	};
	const char *word = next_word(w);

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (modes[i] && !strcmp(word, modes[i]))
			return i;
	}
	w->bad = true;
	return 0;
}

static int write_event(struct writer *w)
{
	w->session->header.data_size += w->event->header.size;
	return perf_data__write(w->session->data, w->event, w->event->header.size) < 0 ? -EIO : 0;
}

/* Finish a side-band record that has @size bytes so far. */
static int write_side_band(struct writer *w, size_t size, u32 pid, u32 tid)
{
	struct perf_sample id = {
		.pid = pid, .tid = tid, .time = w->time, .cpu = w->cpu, .id = EVENT_ID,
	};

	size += perf_event__synthesize_id_sample((void *)w->event + size,
						 w->attr->sample_type, &id);
	w->event->header.size = size;
	return write_event(w);
}

/* Finish one that ends in @name, which is the rest of the line. */
static int write_named(struct writer *w, char *name, u32 pid, u32 tid)
{
	size_t size = name - (char *)w->event;

	size += PERF_ALIGN(scnprintf(name, PATH_MAX, "%s", w->line) + 1, sizeof(u64));
	return write_side_band(w, size, pid, tid);
}

static int do_comm(struct writer *w)
{
	struct perf_record_comm *comm = &w->event->comm;

	comm->header.type = PERF_RECORD_COMM;
	comm->pid = next_number(w);
	comm->tid = next_number(w);
	return write_named(w, (char *)w->event + offsetof(struct perf_record_comm, comm),
			   comm->pid, comm->tid);
}

static int do_vm(struct writer *w)
{
	pid_t pid = next_number(w);
	char *name = strdup(w->line);

	perf_header__set_feat(&w->session->header, HEADER_VM_NAMES);
	return name ? perf_env__set_vm_name(perf_session__env(w->session), pid, name) : -ENOMEM;
}

static int do_symbols(struct writer *w)
{
	struct option option = { .value = (void *)GUEST_SYMFILE_KALLSYMS };

	perf_header__set_feat(&w->session->header, HEADER_GUEST_SYMBOLS);
	return guest_symbols__parse_option(&option, w->line, /*unset=*/0);
}

static int do_mmap(struct writer *w)
{
	struct perf_record_mmap *mmap = &w->event->mmap;

	mmap->header.type = PERF_RECORD_MMAP;
	mmap->header.misc = next_cpumode(w);
	mmap->pid = next_number(w);
	mmap->tid = mmap->pid;
	mmap->start = next_number(w);
	mmap->len = next_number(w);
	mmap->pgoff = next_number(w);
	if (!w->bid.size)
		return write_named(w, mmap->filename, mmap->pid, mmap->tid);

	mmap->header.type = PERF_RECORD_MMAP2;
	mmap->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	w->event->mmap2.build_id_size = w->bid.size;
	memcpy(w->event->mmap2.build_id, w->bid.data, sizeof(w->event->mmap2.build_id));
	return write_named(w, w->event->mmap2.filename, mmap->pid, mmap->tid);
}

static int do_buildid(struct writer *w)
{
	symbol__elf_init();
	return filename__read_build_id(next_word(w), &w->bid) > 0 ? 0 : -EINVAL;
}

static int do_clock(struct writer *w)
{
	w->attr->use_clockid = 1;
	w->attr->clockid = CLOCK_PERF_HW_CLOCK;
	perf_session__env(w->session)->clock.hw_rate = next_number(w);
	perf_header__set_feat(&w->session->header, HEADER_HW_CLOCK);
	return 0;
}

static int do_conv(struct writer *w)
{
	struct perf_record_time_conv *conv = &w->event->time_conv;

	conv->header.type = PERF_RECORD_TIME_CONV;
	conv->header.size = sizeof(*conv);
	conv->time_zero = next_number(w);
	conv->time_mult = next_number(w);
	conv->time_shift = next_number(w);
	conv->cap_user_time_zero = 1;
	return write_event(w);
}

static int do_all_cpus(struct writer *w)
{
	struct perf_record_cpu_map *map = &w->event->cpu_map;

	map->header.type = PERF_RECORD_CPU_MAP;
	map->header.size = PERF_ALIGN(sizeof(*map), sizeof(u64));
	map->data.type = PERF_CPU_MAP__RANGE_CPUS;
	map->data.range_cpu_data.any_cpu = 1;
	return write_event(w);
}

static int do_at(struct writer *w)
{
	w->time = next_number(w);
	w->cpu = next_number(w);
	if (has_word(w))
		w->step = next_number(w);
	return 0;
}

static int do_vcpu(struct writer *w)
{
	struct perf_record_guest_vcpu *record = &w->event->guest_vcpu;

	record->header.type = PERF_RECORD_GUEST_VCPU;
	record->pid = next_number(w);
	record->tid = next_number(w);
	record->vcpu.vm_id = record->pid;
	record->vcpu.vcpu_idx = next_number(w);
	record->vcpu.offset = next_number(w);
	record->vcpu.mult = has_word(w) ? next_number(w) : 1;
	record->vcpu.shift = has_word(w) ? next_number(w) : 0;
	return write_side_band(w, sizeof(*record), record->pid, record->tid);
}

static int do_switch(struct writer *w)
{
	struct perf_record_switch *record = &w->event->context_switch;
	u32 ids[4];
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = next_number(w);

	record->header.type = PERF_RECORD_SWITCH_CPU_WIDE;
	for (int in = 0; in < 2 && !err; in++) {
		record->header.misc = in ? 0 : PERF_RECORD_MISC_SWITCH_OUT;
		record->next_prev_pid = ids[2 * !in];
		record->next_prev_tid = ids[2 * !in + 1];
		err = write_side_band(w, sizeof(*record), ids[2 * in], ids[2 * in + 1]);
	}
	return err;
}

static int do_lost(struct writer *w)
{
	w->event->header.type = PERF_RECORD_LOST;
	w->event->lost.id = EVENT_ID;
	w->event->lost.lost = 1;
	return write_side_band(w, sizeof(w->event->lost), 0, 0);
}

static int do_round(struct writer *w)
{
	w->event->header.type = PERF_RECORD_FINISHED_ROUND;
	w->event->header.size = sizeof(w->event->header);
	return write_event(w);
}

static int do_info(struct writer *w)
{
	w->info.flags = PERF_GUEST_VALID | next_number(w);
	w->info.chain_end = next_number(w);
	return 0;
}

static void read_callchain(struct writer *w, struct perf_sample *sample)
{
	static const u64 contexts[] = {
		[PERF_RECORD_MISC_KERNEL]	= PERF_CONTEXT_KERNEL,
		[PERF_RECORD_MISC_USER]		= PERF_CONTEXT_USER,
		[PERF_RECORD_MISC_GUEST_KERNEL]	= PERF_CONTEXT_GUEST_KERNEL,
		[PERF_RECORD_MISC_GUEST_USER]	= PERF_CONTEXT_GUEST_USER,
	};
	struct ip_callchain *chain = sample->callchain;

	if (cpumode__is_guest(sample->cpumode) && !w->attr->guest_callchain) {
		chain->ips[chain->nr++] = PERF_CONTEXT_KERNEL;
		if (w->attr->defer_callchain) {
			chain->ips[chain->nr++] = PERF_CONTEXT_USER_DEFERRED;
			chain->ips[chain->nr++] = 0xc00c1e;
		} else {
			chain->ips[chain->nr++] = PERF_CONTEXT_USER;
		}
		return;
	}

	chain->ips[chain->nr++] = contexts[sample->cpumode];
	chain->ips[chain->nr++] = sample->ip;
	while (has_word(w) && chain->nr < MAX_FRAMES)
		chain->ips[chain->nr++] = next_number(w);
	w->bad |= has_word(w);
}

static int do_sample(struct writer *w)
{
	u64 type = w->attr->sample_type, count = next_number(w);
	u64 chain[1 + MAX_FRAMES] = {}, host_state[] = { 0x4057, 0x4057 };
	struct regs_dump regs = { .abi = PERF_SAMPLE_REGS_ABI_64, .mask = 1, .regs = host_state };
	struct perf_sample sample = {
		.period = 1,
		.id = EVENT_ID,
		.cpu = w->cpu,
		.callchain = (struct ip_callchain *)chain,
		.intr_regs = &regs,
		.user_regs = &regs,
		.user_stack = { .size = sizeof(host_state), .data = (char *)host_state },
	};
	int err = 0;

	sample.cpumode = next_cpumode(w);
	sample.pid = next_number(w);
	sample.tid = next_number(w);
	sample.ip = next_number(w);
	read_callchain(w, &sample);
	if (cpumode__is_guest(sample.cpumode))
		sample.guest_info = w->info;

	w->event->header.type = PERF_RECORD_SAMPLE;
	w->event->header.misc = sample.cpumode;
	w->event->header.size = perf_event__sample_event_size(&sample, type, 0, 0);

	while (count-- && !err && !w->bad) {
		w->time += w->step;
		sample.time = w->time;
		err = perf_event__synthesize_sample(w->event, type, 0, 0, &sample) ?:
		      write_event(w);
	}
	return err;
}

static void read_event_flag(struct writer *w)
{
	struct perf_event_attr *attr = w->attr;
	const char *flag = next_word(w);

	if (!strcmp(flag, "callchain")) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	} else if (!strcmp(flag, "guest_callchain")) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_GUEST_INFO;
		attr->guest_callchain = 1;
	} else if (!strcmp(flag, "workload")) {
		attr->enable_on_exec = 1;
	} else if (!strcmp(flag, "no_guest")) {
		attr->exclude_guest = 1;
	} else if (!strcmp(flag, "identifier")) {
		struct evlist *evlist = w->session->evlist;
		struct perf_evsel *evsel = &evlist__first(evlist)->core;

		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
		w->bad |= perf_evsel__alloc_id(evsel, 1, 1);
		if (!w->bad)
			perf_evlist__id_add(evlist__core(evlist), evsel, 0, 0, EVENT_ID);
	} else if (!strcmp(flag, "defer_callchain")) {
		attr->defer_callchain = 1;
	} else if (!strcmp(flag, "host_state")) {
		/* As with -I and --call-graph dwarf. Every word is 0x4057. */
		attr->sample_type |= PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_REGS_USER |
				     PERF_SAMPLE_STACK_USER;
		attr->exclude_callchain_user = 1;
		attr->sample_regs_intr = 1;
		attr->sample_regs_user = 1;
		attr->sample_stack_user = 2 * sizeof(u64);
	} else if (!strcmp(flag, "hardware")) {
		/* Cycles, even where there is no PMU to parse that name. */
		attr->type = PERF_TYPE_HARDWARE;
		attr->config = PERF_COUNT_HW_CPU_CYCLES;
	} else {
		w->bad = true;
	}
}

static int do_event(struct writer *w)
{
	struct evlist *evlist = w->session->evlist;

	if (w->attr || parse_event(evlist, next_word(w)))
		return -EINVAL;

	w->attr = &evlist__first(evlist)->core.attr;
	w->attr->sample_period = 1;
	w->attr->sample_id_all = 1;
	w->attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	while (has_word(w))
		read_event_flag(w);

	return perf_session__write_header(w->session, evlist, perf_data__fd(w->session->data),
					  /*at_exit=*/false);
}

static int do_line(struct writer *w)
{
	static const struct {
		const char *name;
		int (*fn)(struct writer *w);
	} commands[] = {
		{ "event",	do_event },
		{ "comm",	do_comm },
		{ "vm",		do_vm },
		{ "symbols",	do_symbols },
		{ "mmap",	do_mmap },
		{ "info",	do_info },
		{ "sample",	do_sample },
		{ "clock",	do_clock },
		{ "conv",	do_conv },
		{ "all_cpus",	do_all_cpus },
		{ "at",		do_at },
		{ "buildid",	do_buildid },
		{ "vcpu",	do_vcpu },
		{ "switch",	do_switch },
		{ "lost",	do_lost },
		{ "round",	do_round },
	};
	const char *name = next_word(w);

	memset(w->event, 0, PERF_SAMPLE_MAX_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(name, commands[i].name) && (w->attr || commands[i].fn == do_event))
			return commands[i].fn(w) ?: (w->bad ? -EINVAL : 0);
	}
	return -EINVAL;
}

static int write_recording(struct writer *w)
{
	struct perf_session *session = w->session;
	char *line = NULL;
	size_t size = 0;
	int nr = 0, err = 0;

	while (!err && getline(&line, &size, stdin) > 0) {
		nr++;
		line[strcspn(line, "\n")] = '\0';
		w->line = line;
		if (has_word(w))
			err = do_line(w);
	}
	free(line);

	if (err || !w->attr) {
		pr_err("guest_data: cannot write line %d\n", nr);
		return -EINVAL;
	}

	perf_header__set_feat(&session->header, HEADER_ARCH);
	perf_header__set_feat(&session->header, HEADER_NRCPUS);
	return perf_session__write_header(session, session->evlist, perf_data__fd(session->data),
					  /*at_exit=*/true);
}

static int guest_data(int argc, const char **argv)
{
	struct perf_data data = { .path = argv[0], .mode = PERF_DATA_MODE_WRITE };
	struct writer w = { .time = NSEC_PER_SEC, .step = NSEC_PER_USEC };
	struct evlist *evlist;
	int err = -ENOMEM;

	if (argc != 1) {
		pr_err("Usage: perf test -w %s FILE < DESCRIPTION\n", __func__);
		return -EINVAL;
	}

	w.session = perf_session__new(&data, NULL);
	if (IS_ERR(w.session))
		return PTR_ERR(w.session);

	evlist = evlist__new();
	w.session->evlist = evlist;
	w.event = malloc(PERF_SAMPLE_MAX_SIZE);
	if (evlist && w.event)
		err = write_recording(&w);

	free(w.event);
	perf_session__delete(w.session);
	evlist__put(evlist);
	return err;
}

DEFINE_WORKLOAD(guest_data);
