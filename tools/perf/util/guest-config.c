// SPDX-License-Identifier: GPL-2.0
/* Set events up to sample guests. */
#include "guest-config.h"

#include <errno.h>
#include <unistd.h>

#include "../perf-sys.h"
#include "evsel.h"
#include "hw-clock.h"
#include "record.h"
#include "util.h"

/*
 * May this process open an event with what is set in @bits? Returns -EINVAL if
 * the kernel does not know some of it, -EACCES or -EPERM for lack of privilege.
 */
int guest_attr__probe(const struct perf_event_attr *bits)
{
	struct perf_event_attr attr = *bits;
	int fd;

	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.disabled = 1;
	attr.exclude_kernel = 1;

	fd = sys_perf_event_open(&attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;

	close(fd);
	return 0;
}

/* Only interrupts stop a guest. Synchronous events are always the host's. */
bool evsel__samples_guest(const struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->core.attr;

	if (attr->exclude_guest)
		return false;

	switch (attr->type) {
	case PERF_TYPE_SOFTWARE:
		return evsel__is_clock(evsel);
	case PERF_TYPE_TRACEPOINT:
	case PERF_TYPE_BREAKPOINT:
		return false;
	default:
		return !evsel__is_aux_event(evsel);
	}
}

/* Guests are asked for with 'perf kvm', or with the G modifier. */
static bool evsel__is_for_guests(const struct evsel *evsel)
{
	return evsel__samples_guest(evsel) && (exclude_GH_default || evsel->exclude_GH);
}

/* Did opening @evsel fail with @err because the PMU keeps out of guests? */
bool evsel__refused_for_guests(const struct evsel *evsel, int err)
{
	const struct perf_event_attr *attr = &evsel->core.attr;

	/* Precision and branch stacks are refused with the same error. */
	return err == EOPNOTSUPP && evsel__is_for_guests(evsel) && !evsel__is_clock(evsel) &&
	       attr->sample_period && !attr->precise_ip && !evsel__has_br_stack(evsel);
}

static void evsel__config_guest_callchain(struct evsel *evsel, const struct record_opts *opts)
{
	struct perf_event_attr *attr = &evsel->core.attr;

	attr->guest_callchain = 1;

	/* --call-graph dwarf would copy nothing but the VMM's stack. */
	if (attr->exclude_host && (attr->sample_type & PERF_SAMPLE_STACK_USER)) {
		evsel__reset_sample_bit(evsel, STACK_USER);
		evsel__reset_sample_bit(evsel, REGS_USER);
		attr->sample_stack_user = 0;
		attr->sample_regs_user = 0;
		attr->exclude_callchain_user = opts->kernel_callchains;
	}
}

void evsel__config_guest(struct evsel *evsel, const struct record_opts *opts)
{
	struct perf_event_attr *attr = &evsel->core.attr;

	/* With the hardware clock, guests' recordings may be merged in later. */
	if (evsel->tracking && ((exclude_GH_default && perf_guest) || attr__has_hw_clock(attr)))
		attr->guest_vcpu = 1;

	/* A guest's counter is per CPU, and a merge shows where each vCPU ran. */
	if (attr__has_hw_clock(attr)) {
		evsel__set_sample_bit(evsel, TIME);
		evsel__set_sample_bit(evsel, CPU);
	}

	if (!evsel__is_for_guests(evsel))
		return;

	evsel__set_sample_bit(evsel, GUEST_INFO);

	/*
	 * 'P' asks for the highest precision that works. The hardware behind
	 * precise events, such as PEBS, does not sample guests for the host.
	 * Memory events have no imprecise form.
	 */
	if (evsel->precise_max && !(attr->sample_type & PERF_SAMPLE_DATA_SRC)) {
		evsel->precise_max = false;
		attr->precise_ip = 0;
	}

	if (evsel__has_callchain(evsel))
		evsel__config_guest_callchain(evsel, opts);
}
