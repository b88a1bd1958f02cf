// SPDX-License-Identifier: GPL-2.0
/*
 * The host takes a guest's samples in a vCPU thread, so they hold a mix of the
 * guest's state and the host's. Tell the two apart.
 */
#include "guest-resolve.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/zalloc.h>

#include "addr_location.h"
#include "callchain.h"
#include "event.h"
#include "evsel.h"
#include "hist.h"
#include "machine.h"
#include "map.h"
#include "sample.h"
#include "thread.h"

/* Set @cpumode to that of the callchain entries that follow the marker @context. */
int callchain_context__cpumode(u64 context, u8 *cpumode)
{
	switch (context) {
	case PERF_CONTEXT_HV:
		*cpumode = PERF_RECORD_MISC_HYPERVISOR;
		return 0;
	case PERF_CONTEXT_KERNEL:
		*cpumode = PERF_RECORD_MISC_KERNEL;
		return 0;
	case PERF_CONTEXT_USER:
	case PERF_CONTEXT_USER_DEFERRED:
		*cpumode = PERF_RECORD_MISC_USER;
		return 0;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		*cpumode = PERF_RECORD_MISC_GUEST_KERNEL;
		return 0;
	case PERF_CONTEXT_GUEST_USER:
		*cpumode = PERF_RECORD_MISC_GUEST_USER;
		return 0;
	default:
		return -EINVAL;
	}
}

/* Was the guest running a guest of its own? Then none of its maps apply. */
bool guest_sample__is_nested(const struct perf_sample *sample)
{
	return sample->guest_info.flags & PERF_GUEST_NESTED;
}

static bool callchain__has_frames(const struct ip_callchain *chain)
{
	/* What follows PERF_CONTEXT_USER_DEFERRED stands for the VMM's stack. */
	for (u64 i = 0; i < chain->nr && chain->ips[i] != PERF_CONTEXT_USER_DEFERRED; i++) {
		if (chain->ips[i] < PERF_CONTEXT_MAX)
			return true;
	}
	return false;
}

/*
 * The registers and the user stack in a guest sample are the vCPU thread's.
 * So are the markers of a callchain that the kernel did not walk in the guest;
 * the one frame that is known then is the sampled IP.
 */
int guest_sample__drop_host_state(struct perf_sample *sample)
{
	struct ip_callchain *chain;

	zfree(&sample->intr_regs);
	zfree(&sample->user_regs);
	sample->user_stack.size = 0;

	if (!sample->callchain || callchain__has_frames(sample->callchain))
		return 0;

	chain = malloc(sizeof(*chain) + 2 * sizeof(u64));
	if (!chain)
		return -ENOMEM;

	chain->ips[0] = sample->cpumode == PERF_RECORD_MISC_GUEST_USER ?
			PERF_CONTEXT_GUEST_USER : PERF_CONTEXT_GUEST_KERNEL;
	chain->ips[1] = sample->ip;
	chain->nr = 2;

	if (sample->merged_callchain)
		free(sample->callchain);
	sample->callchain = chain;
	sample->merged_callchain = true;
	return 0;
}

/* @thread stands in the guest @machine for a host thread that runs a vCPU. */
int guest_thread__name_after_vcpu(struct thread *thread, struct machine *machine,
				  const struct perf_sample *sample)
{
	struct thread *vcpu;
	int err = 0;

	/* With a machine_pid, the sample's pid and tid are the guest's own. */
	if (sample->machine_pid || !machine->machines)
		return 0;

	vcpu = machine__find_thread(&machine->machines->host, sample->pid, sample->tid);
	if (vcpu && thread__comm_set(vcpu) &&
	    strcmp(thread__comm_str(thread), thread__comm_str(vcpu)))
		err = thread__set_comm(thread, thread__comm_str(vcpu), sample->time);

	thread__put(vcpu);
	return err;
}

/* For a caller outside all maps. A kernel's stack can end with the address that entered it. */
void guest_frame__set_level(struct addr_location *al, struct machine *machine)
{
	struct map *kernel;
	bool user = (s64)al->addr >= 0;

	if (!machine || machine__is_host(machine))
		return;

	/* A 32-bit kernel or a unikernel shares its half with user mode. */
	kernel = machine__kernel_map(machine);
	if (!kernel || (s64)map__start(kernel) >= 0)
		return;

	al->cpumode = user ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_GUEST_KERNEL;
	al->level = user ? 'u' : 'g';
}

/* Only interrupts stop a guest. What code raises by itself is the host's. */
bool evsel__is_synchronous(const struct evsel *evsel)
{
	u32 type = evsel->core.attr.type;

	return type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT ||
	       (type == PERF_TYPE_SOFTWARE && !evsel__is_clock(evsel));
}

/* Is this a host sample in a profile of guests only, or the reverse? */
bool addr_location__other_side(const struct addr_location *al)
{
	return al->filtered & (1 << HIST_FILTER__HOST | 1 << HIST_FILTER__GUEST);
}
