/* SPDX-License-Identifier: GPL-2.0 */
/* A minimal VMM, and the samplers that compete on its guest. */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <linux/kvm.h>
#include <linux/perf_event.h>

typedef uint64_t u64;

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define PAGE_SHIFT	12
#define PAGE		(1UL << PAGE_SHIFT)
#define HUGE_PAGE	(512 * PAGE)
#define RAM_SIZE	(8 * HUGE_PAGE)
#define MAX_FRAMES	PERF_MAX_STACK_DEPTH
#define PERIOD_NS	100000
/* Holds every sample of a run, so that no sampler pays for a reader. */
#define OUTPUT_SIZE	(32UL << 20)

/* Identity-mapped. The guest's code spells these out. */
#define GUEST_CODE	0x7000
#define GUEST_CODE_DONE	(GUEST_CODE + 0x100)
#define GUEST_MAILBOX	0x8000
#define GUEST_DOORBELL	RAM_SIZE

/* Makes a loop 32 instructions long. The emulator counts these for free. */
#define PADDING		".rept 30\nnop\n.endr\n"

/* What the guest does @count times before it rings the doorbell. */
enum guest_job { JOB_SPIN, JOB_EXIT };

struct mailbox {
	u64 count;
	u64 job;
};

/* Frame record i is at @base + i * @stride; the sampled IP is frame zero. */
struct layout {
	const char *name;
	int frames;
	u64 base;
	u64 stride;
	int slots;
	bool huge;	/* one 2 MiB guest page, not scattered 4 KiB pages */
	bool hostile;	/* as many levels of page tables as the vCPU has */
};

struct vm {
	const struct layout *layout;
	int kvm, fd, vcpu;
	struct kvm_run *run;
	size_t run_size;
	char *ram;
	int levels;
	u64 root;
	unsigned int pages_used;
};

/* What a sample holds besides the IP, the thread and the time. */
struct request {
	bool chain;
	bool no_walk;		/* the kernel is rigged to leave the chain at the IP */
	bool hw_clock;
	unsigned int stack;	/* with the registers, this many bytes */
	bool reads;		/* as many scattered reads as the ABI allows */
};

struct sampler {
	void (*start)(struct vm *vm, const struct request *req);
	/* Optional. KVM_RUN was interrupted. */
	void (*kicked)(struct vm *vm);
	/* Checks every sample, and returns how many there are. */
	unsigned long (*stop)(struct vm *vm);
};

extern const struct sampler perf_sampler;
extern const struct sampler handler_sampler, sigwait_sampler, uring_sampler;

#define check(call) ({					\
	long __ret = (long)(call);			\
							\
	if (__ret == -1)				\
		err(1, "%s", #call);			\
	__ret;						\
})

void vm_create(struct vm *vm, const struct layout *layout);
void vm_destroy(struct vm *vm);
void vm_set_slot(struct vm *vm, int slot, u64 gpa, u64 size, void *hva);
void vm_run(struct vm *vm, enum guest_job job, u64 count, void (*kicked)(struct vm *vm));
void vm_check_chain(const struct vm *vm, const u64 *ips, u64 nr);
void vm_check_stack(const struct vm *vm, const void *data, u64 size, u64 wanted);

void host_sampler_start(void);
unsigned long host_sampler_stop(int min_frames);

/* Each architecture's file has these. */
extern const char guest_code[], guest_code_end[];
int arch_max_levels(struct vm *vm);
void arch_init_vcpu(struct vm *vm, u64 fp, u64 sp);
void arch_prepare_sampling(struct vm *vm, bool on);

struct guest_regs {
	u64 ip, fp, sp, root;
	bool user;
};

/* What a frame-pointer walk needs. */
void arch_get_regs(struct vm *vm, struct guest_regs *regs);
/* Also all of PERF_SAMPLE_GUEST_REGS, in @all. */
void arch_get_all_regs(struct vm *vm, struct guest_regs *regs, u64 *all);

#include "pte.h"

#endif
