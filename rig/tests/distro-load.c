// SPDX-License-Identifier: GPL-2.0
/*
 * Loads for a guest that is profiled from outside.
 *
 *   distro-load mixed   system calls, page faults, a module, and user mode
 *   distro-load storm   short-lived processes, one after the other
 *
 * A "tagged" process is named t<pid>, and runs code at an address that holds its
 * pid. So a sample's address in user mode says what its task must be.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE		4096
#define CHUNK		(16 * PAGE)
#define TAG_BASE	0x1000000000UL

static char buffer[CHUNK] __attribute__((aligned(PAGE)));

extern char __start_tagged_code[], __stop_tagged_code[];

/* Refers to nothing, so that it can be copied. */
static __attribute__((section("tagged_code"), noipa, no_stack_protector)) void work(long rounds)
{
	while (rounds--) {
		for (volatile int i = 0; i < 300; i++)
			;
#if defined(__x86_64__)
		long nr = SYS_getppid;

		asm volatile("syscall" : "+a"(nr) : : "rcx", "r11", "memory");
#elif defined(__aarch64__)
		asm volatile("mov x8, %0; svc 0" : : "i"(SYS_getppid) : "x0", "x8", "memory");
#else
		asm volatile("li a7, %0; ecall" : : "i"(SYS_getppid) : "a0", "a7", "memory");
#endif
	}
}

static void run_tagged(long rounds)
{
	char *page = (char *)TAG_BASE + (long)getpid() * PAGE, name[16];

	if (mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page)
		err(1, "mmap");
	memcpy(page, __start_tagged_code, __stop_tagged_code - __start_tagged_code);
	__builtin___clear_cache(page, page + PAGE);

	snprintf(name, sizeof(name), "t%d", getpid());
	prctl(PR_SET_NAME, name);
	((void (*)(long))(page + ((char *)work - __start_tagged_code)))(rounds);
}

static void tagged(void)
{
	run_tagged(-1);
}

static void calls(void)
{
	struct stat st;
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	for (;;) {
		if (getrandom(buffer, PAGE, GRND_INSECURE) < 0 || stat("/proc/self/status", &st) ||
		    write(ends[1], buffer, CHUNK) < 0 || read(ends[0], buffer, CHUNK) < 0 ||
		    close(open("/dev/null", O_RDONLY)))
			err(1, "calls");
	}
}

static void faults(void)
{
	for (unsigned int round = 0; ; round++) {
		char *area = mmap(NULL, CHUNK, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (area == MAP_FAILED)
			err(1, "mmap");
		/* Every other time, the faults interrupt the kernel. */
		if (round % 2 && getrandom(area, CHUNK, GRND_INSECURE) < 0)
			err(1, "getrandom");
		for (int i = 0; i < CHUNK; i += PAGE)
			area[i] = 1;
		munmap(area, CHUNK);
	}
}

/* Waits for the test to load the module. */
static void ramdisk(void)
{
	int fd;

	while ((fd = open("/dev/ram0", O_RDWR | O_DIRECT)) < 0)
		usleep(100000);
	for (;;) {
		if (pwrite(fd, buffer, CHUNK, 0) < 0 || pread(fd, buffer, CHUNK, 0) < 0)
			err(1, "/dev/ram0");
	}
}

static void brief(void)
{
	run_tagged(100 + getpid() % 400);
}

static void start(const char *name, void (*job)(void))
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid)
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, name);
	job();
	_exit(0);
}

int main(int argc, char **argv)
{
	/* Let the test's own commands through. */
	if (nice(19) < 0)
		err(1, "nice");

	if (argc == 2 && !strcmp(argv[1], "storm")) {
		for (;;) {
			start("brief", brief);
			start("brief", brief);
			while (wait(NULL) > 0)
				;
		}
	}

	if (argc != 2 || strcmp(argv[1], "mixed"))
		errx(2, "usage: distro-load mixed | storm");

	start("tagged", tagged);
	start("load-calls", calls);
	start("load-faults", faults);
	start("load-ramdisk", ramdisk);
	wait(NULL);
	errx(1, "a load has ended");
}
