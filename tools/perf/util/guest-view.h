/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_VIEW_H
#define __PERF_GUEST_VIEW_H

#include <stdio.h>

struct hist_entry;
struct perf_sample;
struct sort_entry;

extern struct sort_entry sort_vm;
extern struct sort_entry sort_vcpu;
extern struct sort_entry sort_guest_task;

void hist_entry__set_guest(struct hist_entry *he, const struct perf_sample *sample);

int perf_sample__fprintf_vm(const struct perf_sample *sample, FILE *fp);
int perf_sample__fprintf_vcpu(const struct perf_sample *sample, FILE *fp);
int perf_sample__fprintf_guest_task(const struct perf_sample *sample, FILE *fp);

#endif /* __PERF_GUEST_VIEW_H */
