// SPDX-License-Identifier: GPL-2.0
/* Sample the guests of a target for a moment, apart from the user's events. */
#include "guest-scout.h"

#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <linux/time64.h>
#include <perf/mmap.h>
#include <unistd.h>

#include "evlist.h"
#include "evsel.h"
#include "mmap.h"

#define SCOUT_MS	200
#define ROUND_MS	20

static struct evlist *open_scout(struct target *target)
{
	struct perf_event_attr attr = {
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_CPU_CLOCK,
		.size		= sizeof(attr),
		.sample_period	= NSEC_PER_MSEC,
		.sample_type	= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_GUEST_INFO |
				  PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_READS,
		.disabled	= 1,
		.exclude_host	= 1,
		.guest_memslots	= 1,
	};
	struct evlist *evlist = evlist__new();
	struct evsel *evsel = evlist ? evsel__new(&attr) : NULL;

	if (evsel)
		evlist__add(evlist, evsel);

	if (evsel && !evlist__create_maps(evlist, target) &&
	    !evsel__open(evsel, evsel->core.cpus, evsel->core.threads) &&
	    !evlist__do_mmap(evlist, max(1U, SZ_64K / page_size)))
		return evlist;

	evlist__put(evlist);
	return NULL;
}

static void read_scout(struct evlist *scout, guest_scout_see_fn see, void *data)
{
	for (int i = 0; i < evlist__core(scout)->nr_mmaps; i++) {
		struct perf_mmap *map = &evlist__mmap(scout)[i].core;
		union perf_event *event;

		if (perf_mmap__read_init(map) < 0)
			continue;

		while ((event = perf_mmap__read_event(map))) {
			see(scout, event, data);
			perf_mmap__consume(map);
		}
		perf_mmap__read_done(map);
	}
}

/* Pass memslots and samples with registers to @see until it is @done, or time is up. */
void guest_scout__run(struct target *target, guest_scout_see_fn see, bool (*done)(void *data),
		      void *data)
{
	struct evlist *scout = open_scout(target);

	if (!scout)
		return;

	evlist__enable(scout);
	for (int ms = 0; ms < SCOUT_MS && !done(data); ms += ROUND_MS) {
		usleep(ROUND_MS * USEC_PER_MSEC);
		read_scout(scout, see, data);
	}
	evlist__put(scout);
}
