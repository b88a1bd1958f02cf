// SPDX-License-Identifier: GPL-2.0
/* Sampling through perf_event_open(), of the guest or of this process. */
#include <unistd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "bench.h"

/* In <linux/time.h>, which does not mix with the C library's headers. */
#define CLOCK_PERF_HW_CLOCK	0x10000000

#define for_each_sample(sample)							\
	for (sample = (void *)page + PAGE;					\
	     (void *)sample < (void *)page + PAGE + page->data_head;		\
	     sample = (void *)sample + sample->header.size)

struct sample {
	struct perf_event_header header;
	u64 ip, tid, time;
	u64 rest[];
};

static struct perf_event_mmap_page *page;
static struct request request;
static int event;

static void open_event(struct perf_event_attr *attr, u64 period)
{
	attr->size = sizeof(*attr);
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	attr->sample_period = period;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->disabled = 1;
	attr->watermark = 1;
	attr->wakeup_watermark = OUTPUT_SIZE;

	event = check(syscall(SYS_perf_event_open, attr, 0, -1, -1, 0));
	page = (void *)check(mmap(NULL, PAGE + OUTPUT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
				  event, 0));
}

static void close_event(void)
{
	munmap(page, PAGE + OUTPUT_SIZE);
	close(event);
}

static void set_reads(const struct layout *layout)
{
	struct perf_guest_reads reads = { .pid = getpid(), .nr_kernel = PERF_GUEST_READS_MAX };

	for (int i = 0; i < PERF_GUEST_READS_MAX; i++)
		reads.kernel[i].offset = layout->base + i * layout->stride;
	check(ioctl(event, PERF_EVENT_IOC_SET_GUEST_READS, &reads));
}

static void perf_start(struct vm *vm, const struct request *req)
{
	struct perf_event_attr attr = {
		.guest_callchain = req->chain,
		.sample_stack_guest = req->stack,
		.use_clockid = req->hw_clock,
		.clockid = req->hw_clock ? CLOCK_PERF_HW_CLOCK : 0,
	};

	if (req->chain)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (req->stack)
		attr.sample_type |= PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK;
	if (req->reads)
		attr.sample_type |= PERF_SAMPLE_GUEST_READS;

	request = *req;
	/* Leave a hostile guest the time to get its work done. */
	open_event(&attr, vm->layout->hostile ? 6 * PERIOD_NS : PERIOD_NS);
	if (req->reads)
		set_reads(vm->layout);
	check(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
}

static void check_guest_sample(struct vm *vm, const u64 *field)
{
	if (request.chain) {
		/* After the count comes the context marker. */
		if (!request.no_walk)
			vm_check_chain(vm, field + 2, *field - 1);
		field += 1 + *field;
	}
	if (request.stack) {
		if (*field != NR_GUEST_REGS)
			errx(1, "%lu registers", *field);
		field += 1 + *field;
		vm_check_stack(vm, field + 1, *field, request.stack);
		field += 1 + *field / 8;
	}
	if (request.reads && *field != 1 + PERF_GUEST_READS_MAX)
		errx(1, "a read failed");
}

static int sample_mode(const struct sample *sample)
{
	if (sample->header.type != PERF_RECORD_SAMPLE)
		errx(1, "unexpected record of type %u", sample->header.type);
	return sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static unsigned long perf_stop(struct vm *vm)
{
	unsigned long samples = 0;
	struct sample *sample;

	check(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	for_each_sample(sample) {
		if (sample_mode(sample) != PERF_RECORD_MISC_GUEST_KERNEL)
			continue;
		check_guest_sample(vm, sample->rest);
		samples++;
	}
	close_event();
	return samples;
}

const struct sampler perf_sampler = { .start = perf_start, .stop = perf_stop };

void host_sampler_start(void)
{
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN };

	open_event(&attr, PERIOD_NS);
	check(ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
}

unsigned long host_sampler_stop(int min_frames)
{
	unsigned long samples = 0;
	struct sample *sample;

	check(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	for_each_sample(sample)
		samples += sample_mode(sample) == PERF_RECORD_MISC_USER &&
			   sample->rest[0] > (u64)min_frames;
	close_event();
	return samples;
}
