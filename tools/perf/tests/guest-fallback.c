// SPDX-License-Identifier: GPL-2.0
/* What perf makes of the kernel's answer while a VM has a mediated PMU. */
#include <errno.h>
#include <string.h>

#include "tests.h"
#include "util/debug.h"
#include "util/evsel.h"
#include "util/target.h"
#include "util/util.h"

enum outcome { CLOCK, HOST_ONLY, EXPLAINED, UNEXPLAINED };

struct attempt {
	bool kvm, modifier;
	u64 config, period;
	enum outcome expected;
};

static enum outcome refuse(struct evsel *evsel)
{
	struct target target = { .system_wide = true };
	char msg[BUFSIZ];

	if (evsel__fallback(evsel, &target, EOPNOTSUPP, msg, sizeof(msg)))
		return evsel->core.attr.exclude_guest ? HOST_ONLY : CLOCK;

	evsel__open_strerror(evsel, &target, EOPNOTSUPP, msg, sizeof(msg));
	return strstr(msg, "mediated PMU") ? EXPLAINED : UNEXPLAINED;
}

static int test__guest_fallback(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const struct attempt attempts[] = {
		{ true,  false, PERF_COUNT_HW_CPU_CYCLES,   4000, CLOCK },
		{ false, true,  PERF_COUNT_HW_CPU_CYCLES,   4000, CLOCK },
		{ false, true,  PERF_COUNT_HW_INSTRUCTIONS, 4000, EXPLAINED },
		{ true,  false, PERF_COUNT_HW_INSTRUCTIONS, 4000, HOST_ONLY },
		/* Neither a profile of the host nor a count gets a clock for its cycles. */
		{ false, false, PERF_COUNT_HW_CPU_CYCLES,   4000, HOST_ONLY },
		{ true,  false, PERF_COUNT_HW_CPU_CYCLES,   0,    HOST_ONLY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(attempts); i++) {
		struct perf_event_attr attr = {
			.type = PERF_TYPE_HARDWARE,
			.config = attempts[i].config,
			.sample_period = attempts[i].period,
		};
		struct evsel *evsel = evsel__new(&attr);
		enum outcome outcome;
		bool is_clock;

		TEST_ASSERT_VAL("no memory", evsel);
		evsel->exclude_GH = attempts[i].modifier;
		exclude_GH_default = attempts[i].kvm;
		outcome = refuse(evsel);
		is_clock = evsel__is_clock(evsel);
		exclude_GH_default = false;
		evsel__put(evsel);

		pr_debug("attempt %zu\n", i);
		TEST_ASSERT_EQUAL("wrong outcome", outcome, attempts[i].expected);
		TEST_ASSERT_EQUAL("wrong event", is_clock, (outcome == CLOCK));
	}
	return TEST_OK;
}

DEFINE_SUITE("Fallback from a PMU that refuses guests", guest_fallback);
