// SPDX-License-Identifier: GPL-2.0
/*
 * capture PID
 *
 * On a host with one CPU, write the files that replay.c reads: "records", a
 * ring buffer of guest samples, and "ram", the low memory of that VMM's guest.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../cost/bench.h"

#define SECONDS		4
#define LOW_MEMORY	(1UL << 30)

static void save_ram(int pid, const struct perf_guest_memslots *table)
{
	int ram = check(open("ram", O_WRONLY | O_CREAT | O_TRUNC, 0644)), vmm;
	char path[32], page[PAGE];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	vmm = check(open(path, O_RDONLY));

	for (u64 i = 0; i < table->nr; i++) {
		const struct perf_guest_memslot *slot = &table->slots[i];

		for (u64 done = 0; done < slot->size && slot->gpa < LOW_MEMORY; done += PAGE) {
			check(pread(vmm, page, PAGE, slot->hva + done));
			check(pwrite(ram, page, PAGE, slot->gpa + done));
		}
	}
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 2000000,
		.sample_type = PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK,
		.sample_stack_guest = 4 * PAGE,
		.exclude_host = 1,
		.exclude_user = 1,
		.guest_memslots = 1,
	};
	int event = check(syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0));
	struct perf_event_mmap_page *page =
		(void *)check(mmap(NULL, PAGE + OUTPUT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
				   event, 0));
	void *start = (void *)page + PAGE;
	int pid = atoi(argv[1]);

	sleep(SECONDS);
	check(kill(pid, SIGSTOP));
	check(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	check(write(check(creat("records", 0644)), start, page->data_head));

	for (struct perf_event_header *record = start; (void *)record < start + page->data_head;
	     record = (void *)record + record->size) {
		if (record->type == PERF_RECORD_GUEST_MEMSLOTS) {
			/* After the header come the pid and the tid. */
			save_ram(pid, (void *)(record + 2));
			return 0;
		}
	}
	errx(1, "no VM announced its memory");
}
