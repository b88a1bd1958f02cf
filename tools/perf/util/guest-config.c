// SPDX-License-Identifier: GPL-2.0
/* Set events up to sample guests. */
#include "guest-config.h"

#include <errno.h>

#include "evsel.h"
#include "guest-resolve.h"
#include "hw-clock.h"
#include "record.h"
#include "util.h"

bool evsel__samples_guest(const struct evsel *evsel)
{
	return !evsel->core.attr.exclude_guest && !evsel__is_synchronous(evsel) &&
	       !evsel__is_aux_event(evsel);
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
