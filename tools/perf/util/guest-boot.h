/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_BOOT_H
#define __PERF_GUEST_BOOT_H

struct machine;
struct perf_sample;

int guest_boot__prepare(struct machine *machine, struct perf_sample *sample);
void guest_boot__exit(struct machine *machine);

#endif /* __PERF_GUEST_BOOT_H */
