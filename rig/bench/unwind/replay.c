// SPDX-License-Identifier: GPL-2.0
/*
 * Time perf's own objects on what capture.c wrote of an x86 guest: the seconds
 * that reading its kernel takes, and the nanoseconds for each frame by ORC.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kernel.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "guest-linux/kernel.h"
#include "guest-linux/memory.h"
#include "guest-linux/unwind.h"

#define ROUNDS		3

struct sample {
	struct perf_event_header header;
	u64 nr_regs, regs[PERF_GUEST_X86_MAX];
	u64 stack_size, stack[];
};

static struct sample *first, *end;

#define for_each_sample(sample)								\
	for (sample = first; sample < end; sample = (void *)sample + sample->header.size)	\
		if (sample->header.type == PERF_RECORD_SAMPLE && sample->nr_regs)

/* Stand-ins for util/debug.c, which would bring in the rest of perf. */
int verbose;

int eprintf(int level, int var, const char *format, ...)
{
	return 0;
}

static double cpu_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void *map_file(const char *name, size_t *size)
{
	int fd = open(name, O_RDONLY);
	void *data;

	*size = lseek(fd, 0, SEEK_END);
	data = mmap(NULL, *size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	if (data == MAP_FAILED)
		err(1, "%s", name);
	return data;
}

/* A sample's page tables may have been freed before the RAM was saved. */
static struct guest_kernel *find_kernel(struct guest_mem *mem, double *seconds)
{
	const char *why = "there are no samples";
	struct sample *sample;

	for_each_sample(sample) {
		double start = cpu_seconds();
		struct guest_kernel *kernel;
		struct guest_space space;

		if (!guest_space__init(&space, mem, GUEST_ARCH_X86, sample->regs))
			continue;

		kernel = guest_kernel__find(&space, sample->regs, &why);
		if (kernel) {
			*seconds = cpu_seconds() - start;
			return kernel;
		}
	}
	errx(1, "no kernel: %s", why);
}

static double time_frame(struct guest_kernel *kernel)
{
	unsigned long samples = 0, complete = 0, frames = 0;
	double start = cpu_seconds();
	u64 ips[PERF_MAX_STACK_DEPTH];
	struct sample *sample;

	for_each_sample(sample) {
		struct guest_unwind unwind = {
			.kernel		= kernel,
			.regs		= sample->regs,
			.stack		= sample->stack,
			.stack_size	= sample->stack_size,
			.ips		= ips,
			.max		= ARRAY_SIZE(ips),
		};

		complete += guest_unwind__run(&unwind) == PERF_GUEST_END_ROOT;
		frames += unwind.nr;
		samples++;
	}

	if (samples < 200 || complete < samples / 2)
		errx(1, "%lu of %lu stacks are complete", complete, samples);
	return (cpu_seconds() - start) * 1e9 / frames;
}

int main(void)
{
	struct perf_guest_memslot slot = {};
	struct guest_mem mem = { .pid = getpid(), .slots = &slot, .nr_slots = 1 };
	double attach = INFINITY, frame = INFINITY;
	size_t size;

	slot.hva = (unsigned long)map_file("ram", &size);
	slot.size = size;
	first = map_file("records", &size);
	end = (void *)first + size;

	/* Each round starts with fresh tables, and unwinds each sample once. */
	for (int round = 0; round < ROUNDS; round++) {
		double seconds;
		struct guest_kernel *kernel = find_kernel(&mem, &seconds);
		const char *shortcoming = guest_kernel__shortcoming(kernel);

		if (shortcoming || !kernel->uses_orc)
			errx(1, "%s", shortcoming ?: "the guest does not use ORC");

		attach = fmin(attach, seconds);
		frame = fmin(frame, time_frame(kernel));
		guest_kernel__delete(kernel);
	}

	printf("attach %.4f\nframe/orc %.1f\n", attach, frame);
	return 0;
}
