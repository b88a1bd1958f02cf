// SPDX-License-Identifier: GPL-2.0
#include <linux/bits.h>
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "debug.h"
#include "guest-linux/task.h"
#include "guest-watch.h"
#include "sample.h"
#include "tests.h"

#define RAM_SIZE	(SZ_256M + SZ_32M)

static size_t resident_bytes(void *ram)
{
	static unsigned char present[RAM_SIZE / SZ_4K];
	size_t page = getpagesize(), bytes = 0;

	if (mincore(ram, RAM_SIZE, present))
		return 0;

	for (size_t i = 0; i < RAM_SIZE / page; i++)
		bytes += present[i] & 1 ? page : 0;
	return bytes;
}

/* This process is the VMM of a guest that offers each page of its RAM as a paging root. */
static void offer_roots(struct guest_watch *vm)
{
	u64 regs[PERF_GUEST_RISCV_MAX] = { [PERF_GUEST_RISCV_STVEC] = 0xffffffff80000000ULL };
	struct perf_sample sample = { .guest_regs = { ARRAY_SIZE(regs), regs } };
	struct guest_linux_task task;

	for (u64 page = 0; page < RAM_SIZE / SZ_4K; page++) {
		/* Sv39 */
		regs[PERF_GUEST_RISCV_SATP] = BIT_ULL(63) | page;
		vm->next_attempt = 0;
		guest_watch__identify(vm, &sample, 1 + page, &task);
	}
}

static int test__guest_watch(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	/* Reading shared memory populates it. */
	void *ram = mmap(NULL, RAM_SIZE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct perf_guest_memslot slot = { .size = RAM_SIZE, .hva = (unsigned long)ram };
	struct guest_watch vm = {
		.arch	= GUEST_ARCH_RISCV,
		.mem	= { .pid = getpid(), .slots = &slot, .nr_slots = 1 },
	};
	size_t resident;

	if (ram == MAP_FAILED)
		return TEST_SKIP;

	offer_roots(&vm);
	resident = resident_bytes(ram);
	munmap(ram, RAM_SIZE);
	vm.mem.slots = NULL;
	guest_watch__exit(&vm);

	if (vm.mem.error)
		return TEST_SKIP;

	pr_debug("%zu bytes were populated\n", resident);
	TEST_ASSERT_VAL("wrong amount of RAM", resident > SZ_128M && resident <= SZ_256M);
	TEST_ASSERT_VAL("no reason given", vm.why && strstr(vm.why, "in vain"));
	return TEST_OK;
}

DEFINE_SUITE("Bound on the search for a guest's kernel", guest_watch);
