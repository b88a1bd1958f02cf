/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_FILTER_H
#define __PERF_GUEST_FILTER_H

#include <stdbool.h>
#include <sys/types.h>

struct machines;
struct option;
struct perf_env;
struct perf_sample;

int guest_filter__parse_vms(const struct option *opt, const char *list, int unset);
int guest_filter__parse_vcpus(const struct option *opt, const char *list, int unset);
bool guest_filter__has_vms(void);
bool guest_filter__drops_vm(struct perf_env *env, pid_t pid);
bool guest_filter__drops(struct machines *machines, const struct perf_sample *sample);
void guest_filter__explain(struct machines *machines);

#define OPTS_GUEST_FILTER								\
	OPT_CALLBACK(0, "vm", NULL, "vm[,vm...]",					\
		     "only consider samples of the VMs with these names or pids",	\
		     guest_filter__parse_vms),						\
	OPT_CALLBACK(0, "vcpu", NULL, "vcpus",						\
		     "only consider samples of these vCPUs", guest_filter__parse_vcpus)

#endif /* __PERF_GUEST_FILTER_H */
