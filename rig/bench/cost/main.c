// SPDX-License-Identifier: GPL-2.0
/*
 * Print what things cost in instructions, on a host whose clock advances by
 * one nanosecond for each. The guest does a fixed amount of work; the time
 * that sampling adds to it, over the number of samples, is a sample's cost.
 *
 * Each argument is a measurement: SAMPLER/REQUEST/LAYOUT, host/FRAMES,
 * exit/kernel, exit/user or memslot/update. Each gets a line: its name, the
 * median of three rounds, their spread, and how often the last one did it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

/* About 400 samples. */
#define SPINS		1250000
#define EXITS		2000
#define UPDATES		200
#define ROUNDS		3
#define SETTLE_SECONDS	2

#define STACK		0x7f0000100000
#define HOSTILE_STRIDE	(2UL << level_shift(3))

#define find(table, wanted) ({							\
	const char *__name = (wanted);						\
	size_t __i = 0;								\
										\
	while (strcmp((table)[__i].name, __name))				\
		if (++__i == ARRAY_SIZE(table))					\
			errx(2, "%s is not one of the %s", __name, #table);	\
	&(table)[__i];								\
})

static const struct layout layouts[] = {
	{ "32-on-3",	 32, STACK + 0xc00, 256, 1 },
	{ "8-on-1",	  8, STACK, 32, 1 },
	{ "120-on-1",	120, STACK, 32, 1 },
	{ "4-on-1",	  4, STACK + 0x200, 96, 1 },
	{ "16-on-2",	 16, STACK + 0xe00, 112, 1 },
	{ "64-on-4",	 64, STACK + 0x100, 208, 1 },
	{ "127-on-8",	127, STACK + 0x100, 240, 1 },
	{ "32-on-31",	 32, STACK + 0x100, PAGE, 1 },
	{ "32-2-tables", 32, STACK + 0xff000, 256, 1 },
	{ "32-huge",	 32, STACK + 0xc00, 256, 1, .huge = true },
	{ "32-64-slots", 32, STACK + 0xc00, 256, 64 },
	/* Each record straddles two pages that share no table but the root. */
	{ "hostile",	127, HOSTILE_STRIDE - 8, HOSTILE_STRIDE, 512, .hostile = true },
};

static const struct {
	const char *name;
	struct request request;
} requests[] = {
	{ "ip" },
	{ "hw-clock",	{ .hw_clock = true } },
	{ "chain",	{ .chain = true } },
	{ "no-walk",	{ .chain = true, .no_walk = true } },
	{ "state",	{ .stack = 2048 } },
	{ "all",	{ .chain = true, .stack = PERF_GUEST_STACK_MAX, .reads = true } },
};

static const struct {
	const char *name;
	const struct sampler *sampler;
} samplers[] = {
	{ "perf",	&perf_sampler },
	{ "handler",	&handler_sampler },
	{ "sigwait",	&sigwait_sampler },
	{ "uring",	&uring_sampler },
};

static unsigned long last_count;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static double time_job(struct vm *vm, enum guest_job job, u64 count, void (*kicked)(struct vm *))
{
	double start = now();

	vm_run(vm, job, count, kicked);
	return now() - start;
}

static double per(double time, unsigned long count)
{
	if (count < 50)
		errx(1, "%lu samples are too few", count);
	last_count = count;
	return time / count;
}

static double guest_sample(struct vm *vm, const struct sampler *sampler, const struct request *req)
{
	double alone = time_job(vm, JOB_SPIN, SPINS, NULL), sampled;

	sampler->start(vm, req);
	/* Leave out what is done just once. */
	vm_run(vm, JOB_SPIN, 1, sampler->kicked);
	sampled = time_job(vm, JOB_SPIN, SPINS, sampler->kicked);
	return per(sampled - alone, sampler->stop(vm));
}

static __attribute__((noinline)) double host_spin(int frames)
{
	double start;

	if (frames > 1) {
		/* Going through memory keeps this from becoming a jump. */
		start = host_spin(frames - 1);
		asm volatile("" : "+m" (start));
		return start;
	}

	start = now();
	for (u64 i = SPINS; i; i--)
		asm volatile(PADDING);
	return now() - start;
}

static double host_sample(int frames)
{
	double alone = host_spin(frames), sampled;

	host_sampler_start();
	sampled = host_spin(frames);
	return per(sampled - alone, host_sampler_stop(frames));
}

static double user_exit(struct vm *vm)
{
	double start = now();

	for (int i = 0; i < EXITS; i++)
		vm_run(vm, JOB_SPIN, 1, NULL);
	return per(now() - start, EXITS);
}

static double memslot_update(struct vm *vm)
{
	double start = now();

	for (int i = 0; i < UPDATES; i++)
		vm_set_slot(vm, 1, 2 * RAM_SIZE, i % 2 ? 0 : HUGE_PAGE, vm->ram);
	return per(now() - start, UPDATES);
}

static double measure_once(struct vm *vm, const char *kind, const char *what)
{
	if (!strcmp(kind, "host"))
		return host_sample(atoi(what));
	if (!strcmp(kind, "memslot"))
		return memslot_update(vm);
	if (!strcmp(kind, "exit") && !strcmp(what, "user"))
		return user_exit(vm);
	if (!strcmp(kind, "exit"))
		return per(time_job(vm, JOB_EXIT, EXITS, NULL), EXITS);
	return guest_sample(vm, find(samplers, kind)->sampler, &find(requests, what)->request);
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static void measure(const char *name)
{
	char kind[16], what[16], layout[16] = "32-on-3";
	double costs[ROUNDS];
	struct vm vm;

	if (sscanf(name, "%15[^/]/%15[^/]/%15s", kind, what, layout) < 2)
		errx(2, "%s names no measurement", name);

	vm_create(&vm, find(layouts, layout));
	for (int i = 0; i < ROUNDS; i++) {
		/* Let the kernel finish tearing down what came before. */
		sleep(SETTLE_SECONDS);
		/* Some of that work waits for a CPU that is not idle. */
		vm_run(&vm, JOB_SPIN, SPINS, NULL);
		costs[i] = measure_once(&vm, kind, what);
	}
	vm_destroy(&vm);

	qsort(costs, ROUNDS, sizeof(*costs), compare);
	printf("%s %.1f %.1f %lu\n", name, costs[ROUNDS / 2], costs[ROUNDS - 1] - costs[0],
	       last_count);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		measure(argv[i]);
	return 0;
}
