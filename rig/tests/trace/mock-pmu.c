// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into perf by with-mock-pmu: open the mock PMU's events as dummy
 * events that keep all their other attributes, and give them an AUX buffer that
 * stays empty.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOCK_TYPE	4242
#define MAX_FDS		1024

static bool is_mock[MAX_FDS];

long syscall(long nr, ...)
{
	long (*next)(long nr, ...) = dlsym(RTLD_NEXT, "syscall");
	union {
		struct perf_event_attr attr;
		char bytes[512];
	} copy;
	struct perf_event_attr *attr;
	long args[6], ret;
	va_list list;
	bool mock;

	va_start(list, nr);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);

	attr = (void *)args[0];
	mock = nr == SYS_perf_event_open && attr->type == MOCK_TYPE;
	if (mock) {
		memcpy(&copy, attr, attr->size);
		copy.attr.type = PERF_TYPE_SOFTWARE;
		copy.attr.config = PERF_COUNT_SW_DUMMY;
		args[0] = (long)&copy;
	}

	ret = next(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (nr == SYS_perf_event_open && ret >= 0 && ret < MAX_FDS)
		is_mock[ret] = mock;
	return ret;
}

void *mmap64(void *addr, size_t size, int prot, int flags, int fd, off64_t offset)
{
	if (offset && fd >= 0 && fd < MAX_FDS && is_mock[fd] && flags == MAP_SHARED)
		return mmap(addr, size, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return mmap(addr, size, prot, flags, fd, offset);
}
