// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <time.h>

#include <linux/capability.h>
#include <linux/ring_buffer.h>
#include <linux/sizes.h>

#include "perf_sampler.h"

/* How long a vCPU may run without the sample that a test waits for. */
#define PATIENCE_US	10000000

#define SAMPLE_ID_TYPES	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
#define SAMPLE_TYPES	(SAMPLE_ID_TYPES | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |	\
			 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_GUEST_INFO |		\
			 PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK |		\
			 PERF_SAMPLE_GUEST_READS)

struct perf_event_attr perf_sampler_attr(void)
{
	return (struct perf_event_attr) {
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 500000,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_GUEST_INFO,
		.disabled = 1,
		.guest_callchain = 1,
	};
}

static int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
	return syscall(__NR_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
}

int perf_open_errno(const struct perf_event_attr *attr)
{
	int fd = perf_event_open(attr, 0, -1, -1), error = fd < 0 ? errno : 0;

	if (fd >= 0)
		kvm_close(fd);
	/* A stale EACCES would turn the next failed assertion into a skip. */
	errno = 0;
	return error;
}

struct perf_sampler *__perf_sampler_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
					 int group_fd, size_t ring_size)
{
	struct perf_sampler *sampler;
	int fd;

	TEST_ASSERT(!(attr->sample_type & ~SAMPLE_TYPES),
		    "Cannot parse sample_type %#llx", attr->sample_type);

	fd = perf_event_open(attr, pid, cpu, group_fd);
	if (fd < 0)
		return NULL;

	sampler = malloc(sizeof(*sampler));
	TEST_ASSERT(sampler, "Insufficient memory");
	sampler->fd = fd;
	sampler->attr = *attr;
	sampler->slice_us = 10000;
	sampler->page = kvm_mmap(getpagesize() + ring_size, PROT_READ | PROT_WRITE,
				 MAP_SHARED, fd);
	return sampler;
}

struct perf_sampler *perf_sampler_open(const struct perf_event_attr *attr)
{
	/* As much as any user may lock, by default. */
	struct perf_sampler *sampler = __perf_sampler_open(attr, 0, -1, -1, SZ_512K);

	TEST_ASSERT(sampler, __KVM_SYSCALL_ERROR("perf_event_open()", -1));
	return sampler;
}

void perf_sampler_close(struct perf_sampler *sampler)
{
	kvm_munmap(sampler->page, getpagesize() + sampler->page->data_size);
	kvm_close(sampler->fd);
	free(sampler);
}

void perf_sampler_enable(struct perf_sampler *sampler)
{
	int ret = ioctl(sampler->fd, PERF_EVENT_IOC_ENABLE, 0);

	TEST_ASSERT(!ret, KVM_IOCTL_ERROR(PERF_EVENT_IOC_ENABLE, ret));
}

void perf_sampler_disable(struct perf_sampler *sampler)
{
	int ret = ioctl(sampler->fd, PERF_EVENT_IOC_DISABLE, 0);

	TEST_ASSERT(!ret, KVM_IOCTL_ERROR(PERF_EVENT_IOC_DISABLE, ret));
}

const struct perf_event_header *perf_sampler_read(struct perf_sampler *sampler)
{
	struct perf_event_mmap_page *page = sampler->page;
	const void *ring = (void *)page + page->data_offset;
	u64 tail = page->data_tail, offset = tail % page->data_size;
	const struct perf_event_header *header = ring + offset;
	size_t size, first;

	if (ring_buffer_read_head(page) == tail)
		return NULL;

	size = header->size;
	TEST_ASSERT(size && !(size % sizeof(u64)), "Record of %zu bytes", size);
	first = min_t(size_t, size, page->data_size - offset);
	memcpy(sampler->record, header, first);
	memcpy((void *)sampler->record + first, ring, size - first);
	ring_buffer_write_tail(page, tail + size);

	return (void *)sampler->record;
}

void perf_sampler_drain(struct perf_sampler *sampler)
{
	while (perf_sampler_read(sampler))
		;
}

struct cursor {
	const u64 *pos, *end;
};

static const u64 *take(struct cursor *cursor, u64 nr)
{
	TEST_ASSERT(nr <= cursor->end - cursor->pos, "A field overruns its record");
	cursor->pos += nr;
	return cursor->pos - nr;
}

void perf_sampler_parse(struct perf_sampler *sampler, struct perf_sample *sample)
{
	const struct perf_event_header *header = (void *)sampler->record;
	struct cursor c = { sampler->record + 1, sampler->record + header->size / sizeof(u64) };
	u64 type = sampler->attr.sample_type;

	*sample = (struct perf_sample) { .misc = header->misc };

	if (header->type != PERF_RECORD_SAMPLE) {
		type &= sampler->attr.sample_id_all ? SAMPLE_ID_TYPES : 0;
		take(&c, c.end - c.pos - __builtin_popcountll(type));
	}

	if (type & PERF_SAMPLE_IP)
		sample->ip = *take(&c, 1);
	if (type & PERF_SAMPLE_TID) {
		const u32 *ids = (const u32 *)take(&c, 1);

		sample->pid = ids[0];
		sample->tid = ids[1];
	}
	if (type & PERF_SAMPLE_TIME)
		sample->time = *take(&c, 1);
	if (type & PERF_SAMPLE_CPU)
		sample->cpu = *(const u32 *)take(&c, 1);
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = *take(&c, 1);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->nr_ips = *take(&c, 1);
		sample->ips = take(&c, sample->nr_ips);
	}
	if (type & PERF_SAMPLE_GUEST_INFO)
		sample->info = *(const struct perf_guest_info *)take(&c, 1);
	if (type & PERF_SAMPLE_GUEST_REGS) {
		sample->nr_regs = *take(&c, 1);
		sample->regs = take(&c, sample->nr_regs);
	}
	if (type & PERF_SAMPLE_GUEST_STACK) {
		sample->stack_size = *take(&c, 1);
		TEST_ASSERT_EQ(sample->stack_size % sizeof(u64), 0);
		sample->stack = take(&c, sample->stack_size / sizeof(u64));
	}
	if (type & PERF_SAMPLE_GUEST_READS) {
		sample->nr_reads = *take(&c, 1);
		sample->reads = take(&c, sample->nr_reads);
	}

	TEST_ASSERT(c.pos == c.end, "%td words follow the last field", c.end - c.pos);
}

bool perf_sampler_read_sample(struct perf_sampler *sampler, struct perf_sample *sample)
{
	const struct perf_event_header *header;

	while ((header = perf_sampler_read(sampler))) {
		if (header->type == PERF_RECORD_SAMPLE) {
			perf_sampler_parse(sampler, sample);
			return true;
		}
	}
	return false;
}

void perf_sampler_run(struct perf_sampler *sampler, struct kvm_vcpu *vcpu)
{
	perf_sampler_enable(sampler);
	vcpu_run_for(vcpu, sampler->slice_us);
	perf_sampler_disable(sampler);
}

static void next_sample(struct perf_sampler *sampler, struct kvm_vcpu *vcpu,
			struct perf_sample *sample, bool guest_only)
{
	unsigned int waited;

	for (waited = 0; waited < PATIENCE_US; waited += sampler->slice_us) {
		while (perf_sampler_read_sample(sampler, sample)) {
			if (!guest_only || perf_sample_is_guest(sample))
				return;
		}
		perf_sampler_run(sampler, vcpu);
	}
	TEST_FAIL("The event yields no %ssamples", guest_only ? "guest " : "");
}

void perf_sampler_next(struct perf_sampler *sampler, struct kvm_vcpu *vcpu,
		       struct perf_sample *sample)
{
	next_sample(sampler, vcpu, sample, false);
}

void perf_sampler_next_guest(struct perf_sampler *sampler, struct kvm_vcpu *vcpu,
			     struct perf_sample *sample)
{
	next_sample(sampler, vcpu, sample, true);
}

static void stop_vcpu(int sig, siginfo_t *info, void *context)
{
	struct kvm_run *run = info->si_value.sival_ptr;

	/* The signal may have arrived before KVM_RUN. */
	WRITE_ONCE(run->immediate_exit, 1);
}

void vcpu_run_for(struct kvm_vcpu *vcpu, unsigned int usecs)
{
	struct sigaction action = { .sa_sigaction = stop_vcpu, .sa_flags = SA_SIGINFO };
	struct itimerspec when = {
		.it_value = timespec_add_ns((struct timespec) {}, usecs * 1000L),
	};
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = SIGRTMIN,
		.sigev_value.sival_ptr = vcpu->run,
		._sigev_un._tid = kvm_gettid(),
	};
	timer_t timer;
	int ret;

	TEST_ASSERT(!sigaction(SIGRTMIN, &action, NULL) &&
		    !timer_create(CLOCK_MONOTONIC, &event, &timer) &&
		    !timer_settime(timer, 0, &when, NULL), "Cannot arm a timer");

	do {
		ret = __vcpu_run(vcpu);
		TEST_ASSERT(ret == -1 && errno == EINTR, "KVM_RUN returned %d, exit reason %s",
			    ret, exit_reason_str(vcpu->run->exit_reason));
	} while (!READ_ONCE(vcpu->run->immediate_exit));

	timer_delete(timer);
	vcpu->run->immediate_exit = 0;
}

void perf_set_capabilities(u64 mask)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];

	TEST_ASSERT(!syscall(__NR_capget, &header, caps), "capget() failed");
	caps[0].effective = caps[0].permitted & mask;
	caps[1].effective = caps[1].permitted & (mask >> 32);
	TEST_ASSERT(!syscall(__NR_capset, &header, caps), "capset() failed");
}

static struct saved_sysctl {
	pid_t pid;
	int fd;
	char value[16];
} saved_sysctls[32];
static unsigned int nr_saved_sysctls;

static void restore_sysctls(void)
{
	perf_set_capabilities(-1);
	while (nr_saved_sysctls) {
		struct saved_sysctl *saved = &saved_sysctls[--nr_saved_sysctls];

		/* A child must not undo what its parent set. */
		if (saved->pid == getpid() &&
		    pwrite(saved->fd, saved->value, strlen(saved->value), 0) < 0)
			perror("Cannot restore a sysctl");
	}
}

bool perf_set_sysctl(const char *name, int value)
{
	struct saved_sysctl *saved = &saved_sysctls[nr_saved_sysctls];
	char text[64];

	TEST_ASSERT(nr_saved_sysctls < ARRAY_SIZE(saved_sysctls), "Too many sysctls");
	snprintf(text, sizeof(text), "/proc/sys/kernel/%s", name);
	*saved = (struct saved_sysctl) { getpid(), open(text, O_RDWR | O_CLOEXEC) };
	if (saved->fd < 0) {
		TEST_ASSERT(errno != ENOENT, "%s does not exist", text);
		errno = 0;
		return false;
	}

	TEST_ASSERT(read(saved->fd, saved->value, sizeof(saved->value) - 1) > 0,
		    "Cannot read %s", name);
	if (!nr_saved_sysctls++)
		atexit(restore_sysctls);
	TEST_ASSERT(pwrite(saved->fd, text, sprintf(text, "%d\n", value), 0) > 0,
		    "Cannot set %s to %d", name, value);
	return true;
}
