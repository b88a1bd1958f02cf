// SPDX-License-Identifier: GPL-2.0
/* Select samples by their VM and vCPU. */
#include "guest-filter.h"

#include <perf/cpumap.h>

#include "debug.h"
#include "guest-vm.h"
#include "machine.h"
#include "sample.h"
#include "session.h"

static struct {
	const char *vms;
	const char *vcpu_list;
	struct perf_cpu_map *vcpus;
	bool matched;
} filter;

int guest_filter__parse_vms(const struct option *opt __maybe_unused, const char *list, int unset)
{
	filter.vms = unset ? NULL : list;
	return 0;
}

int guest_filter__parse_vcpus(const struct option *opt __maybe_unused, const char *list, int unset)
{
	perf_cpu_map__put(filter.vcpus);
	filter.vcpus = NULL;
	filter.vcpu_list = list;
	if (unset)
		return 0;

	if (*list >= '0' && *list <= '9')
		filter.vcpus = perf_cpu_map__new(list);
	if (!filter.vcpus) {
		pr_err("--vcpu takes a list of indexes such as 0,2-3, not '%s'.\n", list);
		return -1;
	}
	return 0;
}

bool guest_filter__has_vms(void)
{
	return filter.vms;
}

bool guest_filter__drops_vm(struct perf_env *env, pid_t pid)
{
	return filter.vms && !perf_env__vm_matches(env, pid, filter.vms);
}

/* Whether --vm or --vcpu rules out this attributed sample. */
bool guest_filter__drops(struct machines *machines, const struct perf_sample *sample)
{
	if (!filter.vms && !filter.vcpus)
		return false;

	if (!sample->vm_pid)
		return true;
	if (guest_filter__drops_vm(perf_session__env(machines->session), sample->vm_pid))
		return true;
	if (filter.vcpus && (sample->vcpu > INT16_MAX ||
			     !perf_cpu_map__has(filter.vcpus, (struct perf_cpu){ sample->vcpu })))
		return true;

	filter.matched = true;
	return false;
}

static int print_vm(pid_t pid, const char *name, void *data __maybe_unused)
{
	pr_warning("  It has the VM %s (pid %d).\n", name, pid);
	return 0;
}

/* After the last sample: say so if the filters left none. */
void guest_filter__explain(struct machines *machines)
{
	if (filter.matched || (!filter.vms && !filter.vcpus))
		return;

	pr_warning("No sample in the recording matches%s%s%s%s.\n",
		   filter.vms ? " --vm " : "", filter.vms ?: "",
		   filter.vcpus ? " --vcpu " : "", filter.vcpus ? filter.vcpu_list : "");
	perf_env__for_each_vm(perf_session__env(machines->session), print_vm, NULL);
}
