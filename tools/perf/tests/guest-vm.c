// SPDX-License-Identifier: GPL-2.0
#include <linux/kernel.h>
#include <stdlib.h>
#include <string.h>

#include "tests.h"
#include "util/debug.h"
#include "util/env.h"
#include "util/guest-vm.h"
#include "util/printable.h"

#define CMDLINE(words, name) { words, sizeof(words), name }

static int test__parse_name(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const struct {
		const char *words;
		size_t size;
		const char *name;
	} cases[] = {
		CMDLINE("qemu\0-name\0web\0-smp\0two", "web"),
		CMDLINE("qemu\0--name\0web", "web"),
		CMDLINE("qemu\0-name\0web,debug-threads=on", "web"),
		CMDLINE("qemu\0-name\0guest=db 1,debug-threads=on", "db 1"),
		CMDLINE("qemu\0-name\0process=q,guest=db", "db"),
		CMDLINE("qemu\0-name\0guest=a,,b=c,process=q", "a,b=c"),
		CMDLINE("qemu\0-name\0old\0-name\0new", "new"),
		CMDLINE("qemu\0-name\0web\0-name\0debug-threads=on", "web"),
		CMDLINE("kvm\0-id\0one\0-name\0web", "web"),
		CMDLINE("firecracker\0--api-sock\0s\0--id\0fc-7", "fc-7"),
		CMDLINE("firecracker\0--id=fc-7", "fc-7"),
		CMDLINE("qemu\0-name\0debug-threads=on", NULL),
		CMDLINE("qemu\0-name\0", NULL),
		CMDLINE("qemu\0-name", NULL),
		CMDLINE("vmm\0--identity\0x\0-names\0y", NULL),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = guest_vm__parse_name(cases[i].words, cases[i].size);
		bool same = !strcmp(name ?: "(none)", cases[i].name ?: "(none)");

		pr_debug("case %zu: %s\n", i, name ?: "(none)");
		free(name);
		TEST_ASSERT_VAL("wrong name", same);
	}
	return TEST_OK;
}

static int test__matches(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	struct perf_env env;

	perf_env__init(&env);
	perf_env__set_vm_name(&env, 10, strdup("web"));
	perf_env__set_vm_name(&env, 11, strdup("a,b"));
	perf_env__set_vm_name(&env, 12, strdup("\033[2J"));

	TEST_ASSERT_VAL("name", !strcmp(perf_env__vm_name(&env, 10), "web"));
	TEST_ASSERT_VAL("escape", !strcmp(perf_env__vm_name(&env, 12), "?[2J"));
	TEST_ASSERT_VAL("no name", !strcmp(perf_env__vm_name(&env, 13), "13"));
	TEST_ASSERT_VAL("by name", perf_env__vm_matches(&env, 10, "db,web"));
	TEST_ASSERT_VAL("by pid", perf_env__vm_matches(&env, 10, "10,db"));
	TEST_ASSERT_VAL("comma", perf_env__vm_matches(&env, 11, "db,a,b,web"));
	TEST_ASSERT_VAL("parts", !perf_env__vm_matches(&env, 10, "web2,cobweb,we,100,1,"));

	perf_env__exit(&env);
	return TEST_OK;
}

static int test__printable(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	static const char * const cases[][2] = {
		{ "caf\xc3\xa9 \xe4\xba\x91 \xf0\x9f\x94\xa5", NULL },
		{ "a\tb\n\177", "a?b??" },
		{ "\xc2\x9b", "??" },			/* CSI */
		{ "\xc0\xaf", "??" },			/* overlong */
		{ "\xed\xa0\x80", "???" },		/* surrogate */
		{ "\xef\xbf\xbf", "???" },		/* not a character */
		{ "\xf4\x90\x80\x80", "????" },		/* past Unicode */
		{ "x\xe4\xba", "x??" },			/* cut short */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[32];

		strcpy(text, cases[i][0]);
		pr_debug("case %zu: %s\n", i, make_printable(text));
		TEST_ASSERT_VAL("wrong text", !strcmp(make_printable(text),
						      cases[i][1] ?: cases[i][0]));
	}
	return TEST_OK;
}

static struct test_case tests__guest_vm[] = {
	TEST_CASE("From the VMM's command line", parse_name),
	TEST_CASE("Selection by name or pid", matches),
	TEST_CASE("Names stay text", printable),
	{ .name = NULL, }
};

struct test_suite suite__guest_vm = {
	.desc = "VM names",
	.test_cases = tests__guest_vm,
};
