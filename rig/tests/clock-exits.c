// SPDX-License-Identifier: GPL-2.0
/*
 * clock-exits COUNT: in a guest, on each CPU, take COUNT page faults in
 * fault(), each followed by a VM exit in leave(). Prints the address of the
 * instruction that exits.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A register that is harmless to read, in QEMU's "virt" machine. */
#if defined(__aarch64__)
#define DEVICE	0x8000000	/* the interrupt controller */
#elif defined(__riscv)
#define DEVICE	0x101000	/* the real-time clock */
#endif

extern const char exiting[];

static __attribute__((noipa)) void leave(void *device)
{
#if defined(__x86_64__)
	asm volatile("xor %%eax, %%eax; .globl exiting; exiting: cpuid"
		     ::: "eax", "ebx", "ecx", "edx");
#elif defined(__aarch64__)
	asm volatile(".globl exiting; exiting: ldr w9, [%0]" :: "r"(device) : "x9");
#else
	asm volatile(".globl exiting; exiting: lw t0, (%0)" :: "r"(device) : "t0");
#endif
}

static __attribute__((noipa)) char fault(const char *page)
{
	return *page;
}

static void run(int cpu, long count)
{
	long page = getpagesize();
	void *device = NULL;
	cpu_set_t set;
	char *memory;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);

#ifdef DEVICE
	device = mmap(NULL, page, PROT_READ, MAP_SHARED | MAP_POPULATE,
		      open("/dev/mem", O_RDONLY | O_SYNC), DEVICE);
#endif
	memory = mmap(NULL, count * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED || device == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, count * page, MADV_NOHUGEPAGE);

	for (long i = 0; i < count; i++) {
		fault(memory + i * page);
		leave(device);
	}
	exit(0);
}

int main(int argc, char **argv)
{
	int status, failed = 0;

	if (argc != 2)
		errx(2, "usage: clock-exits COUNT");

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		if (!fork())
			run(cpu, atol(argv[1]));
	}
	while (wait(&status) > 0)
		failed |= status;

	printf("%lx\n", (unsigned long)exiting);
	return !!failed;
}
