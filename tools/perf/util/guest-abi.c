// SPDX-License-Identifier: GPL-2.0
/* Find out what the kernel will tell about guests, and do without the rest. */
#include "guest-abi.h"

#include <errno.h>
#include <unistd.h>

#include "../perf-sys.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "hw-clock.h"

static struct {
	const char *name;
	/* What asks for the feature. */
	const struct perf_event_attr bits;
	bool probed;
	int err;
} features[GUEST_ABI_MAX] = {
	[GUEST_ABI_CALLCHAIN]	= { "callchains", { .guest_callchain = 1 } },
	[GUEST_ABI_VCPU]	= { "vCPU records", { .guest_vcpu = 1 } },
	[GUEST_ABI_INFO]	= { "info", { .sample_type = PERF_SAMPLE_GUEST_INFO } },
	[GUEST_ABI_MEMSLOTS]	= { "memslot records", { .guest_memslots = 1 } },
	[GUEST_ABI_REGS]	= { "registers", { .sample_type = PERF_SAMPLE_GUEST_REGS } },
	[GUEST_ABI_STACK]	= { "stacks", { .sample_type = PERF_SAMPLE_GUEST_STACK,
						.sample_stack_guest = sizeof(u64) |
							PERF_GUEST_STACK_ALIGNED } },
	[GUEST_ABI_READS]	= { "reads", { .sample_type = PERF_SAMPLE_GUEST_READS } },
};

/*
 * May this process open an event with what is set in @bits? Returns -EINVAL if
 * the kernel does not know some of it, -EACCES or -EPERM for lack of privilege.
 */
static int guest_attr__probe(const struct perf_event_attr *bits)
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

/* Returns zero if this process can have @feature, else as guest_attr__probe(). */
int guest_abi__check(enum guest_abi_feature feature)
{
	if (!features[feature].probed) {
		struct perf_event_attr bits = features[feature].bits;
		int saved_errno = errno;

		if (bits.guest_callchain)
			bits.sample_type = PERF_SAMPLE_CALLCHAIN;

		features[feature].err = guest_attr__probe(&bits);
		/* A lack of descriptors says nothing about the feature. */
		if (features[feature].err == -EMFILE)
			features[feature].err = 0;
		else
			features[feature].probed = true;
		errno = saved_errno;
	}
	return features[feature].err;
}

static bool attr__asks_for(const struct perf_event_attr *attr, enum guest_abi_feature feature)
{
	const struct perf_event_attr *bits = &features[feature].bits;

	return (attr->sample_type & bits->sample_type) ||
	       (attr->guest_callchain && bits->guest_callchain) ||
	       (attr->guest_vcpu && bits->guest_vcpu) ||
	       (attr->guest_memslots && bits->guest_memslots);
}

void evsel__drop_missing_guest_abi(struct evsel *evsel)
{
	struct perf_event_attr *attr = &evsel->core.attr;

	for (int i = 0; i < GUEST_ABI_MAX; i++) {
		const struct perf_event_attr *bits = &features[i].bits;

		if (!attr__asks_for(attr, i) || !guest_abi__check(i))
			continue;

		pr_debug2_peo("switching off guest %s, error %d\n", features[i].name,
			      features[i].err);

		__evsel__reset_sample_bit(evsel, bits->sample_type);
		attr->guest_callchain &= !bits->guest_callchain;
		attr->guest_vcpu &= !bits->guest_vcpu;
		attr->guest_memslots &= !bits->guest_memslots;
		if (bits->sample_stack_guest)
			attr->sample_stack_guest = 0;
	}
}

bool evlist__uses_guest_abi(struct evlist *evlist)
{
	struct evsel *evsel;

	evlist__for_each_entry(evlist, evsel) {
		if (attr__has_hw_clock(&evsel->core.attr))
			return true;

		for (int i = 0; i < GUEST_ABI_MAX; i++) {
			if (attr__asks_for(&evsel->core.attr, i))
				return true;
		}
	}
	return false;
}
