/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_CONFIG_H
#define __PERF_GUEST_CONFIG_H

#include <stdbool.h>

struct evsel;
struct record_opts;

bool evsel__samples_guest(const struct evsel *evsel);
bool evsel__refused_for_guests(const struct evsel *evsel, int err);
void evsel__config_guest(struct evsel *evsel, const struct record_opts *opts);

#endif /* __PERF_GUEST_CONFIG_H */
