// SPDX-License-Identifier: GPL-2.0
/*
 * The rival in user space: the VMM samples its own guest.
 *
 * It has every advantage that a VMM could have. The timer interrupts the vCPU
 * thread itself, in whichever of three ways is cheapest; RAM is one mapping,
 * so there are no slots to search; and the guest has one paging mode.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <linux/io_uring.h>

#include "bench.h"

#define LEVELS		4
#define KERNEL_SIGSET	8
#define URING_CQES	4096

/* Followed by @nr frames, or by the registers and @nr bytes of stack. */
struct record {
	struct timespec time;
	u64 ip;
	u64 user;
	u64 nr;
	u64 data[];
};

/* Lasts for one sample, since the guest may change its tables at any time. */
struct translator {
	const char *ram;
	u64 root;
	u64 table_tag;
	const u64 *table;
};

static struct request request;
static u64 *output, *output_end;
static timer_t timer;
static int uring;

static const char *translate(struct translator *t, u64 gva)
{
	u64 gpa = t->root, entry;

	if (gva >> level_shift(1) != t->table_tag) {
		for (int level = LEVELS - 1; level; level--) {
			if (gpa >= RAM_SIZE)
				return NULL;
			entry = ((const u64 *)(t->ram + gpa))[level_index(gva, level)];
			if (!entry_is_valid(entry))
				return NULL;
			gpa = entry_to_gpa(entry);
			if (entry_is_block(entry)) {
				gpa += level_offset(gva, level);
				return gpa < RAM_SIZE ? t->ram + gpa : NULL;
			}
		}
		if (gpa >= RAM_SIZE)
			return NULL;
		t->table = (const u64 *)(t->ram + gpa);
		t->table_tag = gva >> level_shift(1);
	}

	entry = t->table[level_index(gva, 0)];
	gpa = entry_to_gpa(entry) + level_offset(gva, 0);
	return entry_is_valid(entry) && gpa < RAM_SIZE ? t->ram + gpa : NULL;
}

static u64 walk_frames(struct translator *t, const struct guest_regs *regs, u64 *ips)
{
	u64 record = regs->fp - FRAME_BIAS, page = -PAGE, nr = 0;
	const char *mem = NULL;

	ips[nr++] = regs->ip;
	while (nr < MAX_FRAMES && !(record & 7)) {
		const u64 *fp, *ra;

		if (record - page <= PAGE - 16) {
			fp = (const u64 *)(mem + (record - page));
			ra = fp + 1;
		} else {
			fp = (const u64 *)translate(t, record);
			if (!fp)
				break;
			page = record & -PAGE;
			mem = (const char *)fp - (record - page);
			ra = record - page <= PAGE - 16 ? fp + 1 :
							  (const u64 *)translate(t, record + 8);
			if (!ra)
				break;
		}
		ips[nr++] = *ra;
		if (*fp <= record + FRAME_BIAS)
			break;
		record = *fp - FRAME_BIAS;
	}
	return nr;
}

static u64 copy_stack(struct translator *t, u64 sp, char *to)
{
	u64 done = 0;

	while (done < request.stack) {
		const char *from = translate(t, sp + done);
		u64 len = PAGE - level_offset(sp + done, 0);

		if (!from)
			break;
		if (len > request.stack - done)
			len = request.stack - done;
		memcpy(to + done, from, len);
		done += len;
	}
	return done;
}

static u64 *record_end(struct record *record)
{
	return record->data + (request.stack ? NR_GUEST_REGS + record->nr / 8 : record->nr);
}

static void take_sample(struct vm *vm)
{
	struct translator t = { .ram = vm->ram, .table_tag = ~0UL };
	struct record *record = (struct record *)output_end;
	struct guest_regs regs;

	if (output_end > output + (OUTPUT_SIZE - 2 * PERF_GUEST_STACK_MAX) / 8)
		errx(1, "too many samples");

	clock_gettime(CLOCK_MONOTONIC, &record->time);
	if (request.stack) {
		arch_get_all_regs(vm, &regs, record->data);
		t.root = regs.root;
		record->nr = copy_stack(&t, regs.sp, (char *)(record->data + NR_GUEST_REGS));
	} else {
		arch_get_regs(vm, &regs);
		t.root = regs.root;
		record->nr = walk_frames(&t, &regs, record->data);
	}
	record->ip = regs.ip;
	record->user = regs.user;
	output_end = record_end(record);
}

static void begin(struct vm *vm, const struct request *req)
{
	if (!output)
		output = (void *)check(mmap(NULL, OUTPUT_SIZE, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	output_end = output;
	request = *req;
	arch_prepare_sampling(vm, true);
}

static unsigned long finish(struct vm *vm)
{
	unsigned long samples = 0;

	for (struct record *record = (void *)output; (u64 *)record < output_end;
	     record = (void *)record_end(record), samples++) {
		if (request.stack)
			vm_check_stack(vm, record->data + NR_GUEST_REGS, record->nr, request.stack);
		else
			vm_check_chain(vm, record->data, record->nr);
	}
	arch_prepare_sampling(vm, false);
	return samples;
}

/* The first kick: a signal with an empty handler. */

static void ignore_signal(int sig)
{
}

static void handler_start(struct vm *vm, const struct request *req)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID,
		.sigev_signo = SIGUSR1,
		._sigev_un._tid = gettid(),
	};
	struct itimerspec period = { { 0, PERIOD_NS }, { 0, PERIOD_NS } };

	begin(vm, req);
	signal(SIGUSR1, ignore_signal);
	check(timer_create(CLOCK_MONOTONIC, &event, &timer));
	check(timer_settime(timer, 0, &period, NULL));
}

static unsigned long handler_stop(struct vm *vm)
{
	timer_delete(timer);
	return finish(vm);
}

const struct sampler handler_sampler = { handler_start, take_sample, handler_stop };

/* The second: a signal that only KVM_RUN unblocks, and that needs no frame. */

static sigset_t kick_set;

static void sigwait_start(struct vm *vm, const struct request *req)
{
	struct {
		struct kvm_signal_mask head;
		char set[KERNEL_SIGSET];
	} nothing_blocked = { .head.len = KERNEL_SIGSET };

	sigaddset(&kick_set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &kick_set, NULL);
	check(ioctl(vm->vcpu, KVM_SET_SIGNAL_MASK, &nothing_blocked));
	handler_start(vm, req);
}

static void sigwait_kicked(struct vm *vm)
{
	syscall(SYS_rt_sigtimedwait, &kick_set, NULL, NULL, KERNEL_SIGSET);
	take_sample(vm);
}

static unsigned long sigwait_stop(struct vm *vm)
{
	check(ioctl(vm->vcpu, KVM_SET_SIGNAL_MASK, NULL));
	sigprocmask(SIG_UNBLOCK, &kick_set, NULL);
	return handler_stop(vm);
}

const struct sampler sigwait_sampler = { sigwait_start, sigwait_kicked, sigwait_stop };

/* The third: the task work of a repeating io_uring timeout, and no signal. */

static void uring_start(struct vm *vm, const struct request *req)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_CQSIZE | IORING_SETUP_NO_SQARRAY | IORING_SETUP_SINGLE_ISSUER,
		.cq_entries = URING_CQES,
	};
	struct __kernel_timespec period = { .tv_nsec = PERIOD_NS };
	struct io_uring_sqe *sqe;
	char *ring;

	begin(vm, req);
	uring = check(syscall(SYS_io_uring_setup, 1, &params));
	ring = (void *)check(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, uring,
				  IORING_OFF_SQ_RING));
	sqe = (void *)check(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, uring,
				 IORING_OFF_SQES));
	*sqe = (struct io_uring_sqe){
		.opcode = IORING_OP_TIMEOUT,
		.addr = (u64)&period,
		.len = 1,
		.timeout_flags = IORING_TIMEOUT_MULTISHOT,
	};
	*(uint32_t *)(ring + params.sq_off.tail) = 1;
	check(syscall(SYS_io_uring_enter, uring, 1, 0, 0, NULL, 0));
	munmap(sqe, PAGE);
	munmap(ring, PAGE);
}

static unsigned long uring_stop(struct vm *vm)
{
	close(uring);
	return finish(vm);
}

const struct sampler uring_sampler = { uring_start, take_sample, uring_stop };
