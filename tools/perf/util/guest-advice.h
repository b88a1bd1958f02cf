/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_GUEST_ADVICE_H
#define __PERF_GUEST_ADVICE_H

#include <linux/compiler.h>
#include <stdbool.h>
#include <stddef.h>

struct addr_location;
struct perf_sample;
struct perf_session;

void guest_advice__expect_guests(void);
void guest_advice__turn_off(void);

void guest_advice__count(const struct perf_sample *sample);
void guest_advice__check(const struct perf_sample *sample);
void guest_advice__check_symbol(const struct perf_sample *sample, const struct addr_location *al);

void guest_advice__warn_events(struct perf_session *session);
void guest_advice__warn(struct perf_session *session);

void guest_advice__go_live(void);
__printf(1, 2) void guest_advice__note(const char *fmt, ...);
bool guest_advice__summary(struct perf_session *session, char *buf, size_t size);

#endif /* __PERF_GUEST_ADVICE_H */
