/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_ABI_H
#define __PERF_GUEST_ABI_H

#include <stdbool.h>

/* In HEADER_GUEST_ABI. */
#define GUEST_ABI_NAME		"kvm-guest-perf"
#define GUEST_ABI_VERSION	1

struct evlist;
struct evsel;

enum guest_abi_feature {
	GUEST_ABI_CALLCHAIN,
	GUEST_ABI_VCPU,
	GUEST_ABI_INFO,
	GUEST_ABI_MEMSLOTS,
	GUEST_ABI_REGS,
	GUEST_ABI_STACK,
	GUEST_ABI_READS,

	GUEST_ABI_MAX,
};

int guest_abi__check(enum guest_abi_feature feature);
void evsel__drop_missing_guest_abi(struct evsel *evsel);
bool evlist__uses_guest_abi(struct evlist *evlist);

#endif /* __PERF_GUEST_ABI_H */
