/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_VIEW_H
#define __PERF_GUEST_VIEW_H

#include <stdbool.h>
#include <stdio.h>

struct hist_entry;
struct machine;
struct machines;
struct option;
struct perf_sample;
struct sort_entry;

extern struct sort_entry sort_vm;
extern struct sort_entry sort_vcpu;
extern struct sort_entry sort_guest_task;

void guest_view__use_key(const struct sort_entry *key);
void hist_entry__set_guest(struct hist_entry *he, const struct perf_sample *sample);

int perf_sample__fprintf_vm(const struct perf_sample *sample, FILE *fp);
int perf_sample__fprintf_vcpu(const struct perf_sample *sample, FILE *fp);
int perf_sample__fprintf_guest_task(const struct perf_sample *sample, FILE *fp);

int guest_filter__parse_vms(const struct option *opt, const char *list, int unset);
int guest_filter__parse_vcpus(const struct option *opt, const char *list, int unset);
bool guest_filter__drops(struct machines *machines, const struct perf_sample *sample);
void guest_filter__explain(struct machines *machines);

#define OPTS_GUEST_FILTER								\
	OPT_CALLBACK(0, "vm", NULL, "vm[,vm...]",					\
		     "only consider samples of the VMs with these names or pids",	\
		     guest_filter__parse_vms),						\
	OPT_CALLBACK(0, "vcpu", NULL, "vcpus",						\
		     "only consider samples of these vCPUs", guest_filter__parse_vcpus)

#endif /* __PERF_GUEST_VIEW_H */
