// SPDX-License-Identifier: GPL-2.0
/*
 * perf test -w tiny_vm [EXITS]
 *
 * Run a VM with two vCPUs and no operating system, each until it has made that
 * many exits to user space. Print the tid, the pid and the index of each vCPU.
 * On x86 the guest's code is at its address in perf, as --guest-code expects.
 */
#include <linux/compiler.h>

#include "../tests.h"

#if defined(__x86_64__) || defined(__aarch64__)
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <linux/kvm.h>

#define NR_VCPUS	2
#define RAM_SIZE	0x10000
#define CODE_SIZE	128

#define FUNCTION(name, code) \
	".type " #name ", %function\n" #name ":\n" code ".size " #name ", . - " #name "\n"

#define check(call) ({				\
	int __ret = (call);			\
						\
	if (__ret < 0)				\
		err(1, "%s", #call);		\
	__ret;					\
})

struct vcpu {
	pthread_t thread;
	int fd, idx, exits;
	struct kvm_run *run;
};

static void *map(size_t size, int fd)
{
	void *mem = mmap(NULL, size, PROT_READ | PROT_WRITE,
			 fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (mem == MAP_FAILED)
		err(1, "mmap");
	return mem;
}

#ifdef __x86_64__
#define EXIT_REASON	KVM_EXIT_IO
#define MAX_CPUID	256

/* No frame pointers, and slow instructions to keep a trace short. */
asm(".pushsection .text\n.balign 128\n"
	FUNCTION(tiny_vm_main, "call tiny_vm_outer\noutb %al, $0x80\njmp tiny_vm_main\n")
	FUNCTION(tiny_vm_outer, "mov $100, %esi\n1: call tiny_vm_inner\ndec %esi\njnz 1b\nret\n")
	FUNCTION(tiny_vm_inner, "mov $500, %ecx\n1: lfence\ndec %ecx\njnz 1b\nret\n")
	".balign 128\n.popsection");

/* Pages 0 to 3 are the page tables, 4 is the code and 5 the stack, which is mapped next to it. */
static void setup_vcpu(int kvm, int vm __maybe_unused, struct vcpu *vcpu, char *ram)
{
	const unsigned long code = (unsigned long)tiny_vm_main, user_page = 7;
	struct kvm_segment segment = {
		.limit = ~0U, .selector = 0xb, .type = 11, .present = 1, .dpl = 3, .s = 1, .l = 1,
		.g = 1,
	};
	struct kvm_regs regs = {
		.rip = code,
		.rsp = ((code ^ 0x1000) & ~0xfffUL) + 0x100 * (vcpu->idx + 1),
		.rflags = 0x3002,	/* IOPL 3 */
	};
	__u64 (*pages)[512] = (void *)ram;
	struct kvm_cpuid2 *cpuid = map(sizeof(*cpuid) + MAX_CPUID * sizeof(*cpuid->entries), -1);
	struct kvm_sregs sregs;

	cpuid->nent = MAX_CPUID;
	check(ioctl(kvm, KVM_GET_SUPPORTED_CPUID, cpuid));
	check(ioctl(vcpu->fd, KVM_SET_CPUID2, cpuid));

	for (int i = 0; i < 4; i++)
		pages[i][code >> (39 - 9 * i) & 511] = (i + 1) << 12 | user_page;
	pages[3][(code >> 12 & 511) ^ 1] = 5 << 12 | user_page;
	memcpy(ram + (4 << 12) + (code & 0xfff), tiny_vm_main, CODE_SIZE);

	check(ioctl(vcpu->fd, KVM_GET_SREGS, &sregs));
	sregs.cr0 = 0x80000031;		/* PG, NE, ET, PE */
	sregs.cr3 = 0;
	sregs.cr4 = 0x20;		/* PAE */
	sregs.efer = 0x500;		/* LMA, LME */
	sregs.cs = segment;
	segment.selector = 0x13;
	segment.type = 3;
	segment.l = 0;
	sregs.ss = segment;
	check(ioctl(vcpu->fd, KVM_SET_SREGS, &sregs));
	check(ioctl(vcpu->fd, KVM_SET_REGS, &regs));
}
#else
#define EXIT_REASON	KVM_EXIT_MMIO

/* The store is to the first address after the RAM. */
asm(".pushsection .text\n.balign 128\n"
	FUNCTION(tiny_vm_main, "mov x0, #0x10000\nmov x1, x0\n1: subs x0, x0, #1\nb.ne 1b\n"
			       "str w0, [x1]\nb tiny_vm_main\n")
	".balign 128\n.popsection");

/* A vCPU starts at address zero. */
static void setup_vcpu(int kvm __maybe_unused, int vm, struct vcpu *vcpu, char *ram)
{
	struct kvm_vcpu_init init;

	memcpy(ram, tiny_vm_main, CODE_SIZE);
	__builtin___clear_cache(ram, ram + CODE_SIZE);
	check(ioctl(vm, KVM_ARM_PREFERRED_TARGET, &init));
	check(ioctl(vcpu->fd, KVM_ARM_VCPU_INIT, &init));
}
#endif

static void *run_vcpu(void *arg)
{
	struct vcpu *vcpu = arg;

	printf("%ld %d %d\n", syscall(SYS_gettid), getpid(), vcpu->idx);
	while (vcpu->exits > 0) {
		if (ioctl(vcpu->fd, KVM_RUN, 0) < 0) {
			if (errno != EINTR)
				err(1, "KVM_RUN");
		} else if (vcpu->run->exit_reason == EXIT_REASON) {
			vcpu->exits--;
		} else {
			errx(1, "Unexpected exit reason %u", vcpu->run->exit_reason);
		}
	}
	return NULL;
}

static int tiny_vm(int argc, const char **argv)
{
	int kvm = check(open("/dev/kvm", O_RDWR));
	int vm = check(ioctl(kvm, KVM_CREATE_VM, 0));
	char *ram = map(RAM_SIZE, -1);
	struct kvm_userspace_memory_region region = {
		.memory_size = RAM_SIZE,
		.userspace_addr = (unsigned long)ram,
	};
	struct vcpu vcpus[NR_VCPUS];

	check(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region));
	for (int i = 0; i < NR_VCPUS; i++) {
		vcpus[i].idx = i;
		vcpus[i].exits = argc > 0 ? atoi(argv[0]) : 100;
		vcpus[i].fd = check(ioctl(vm, KVM_CREATE_VCPU, i));
		vcpus[i].run = map(check(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0)), vcpus[i].fd);
		setup_vcpu(kvm, vm, &vcpus[i], ram);
	}

	for (int i = 0; i < NR_VCPUS; i++) {
		errno = pthread_create(&vcpus[i].thread, NULL, run_vcpu, &vcpus[i]);
		if (errno)
			err(1, "pthread_create");
	}
	for (int i = 0; i < NR_VCPUS; i++)
		pthread_join(vcpus[i].thread, NULL);
	return 0;
}
#else
static int tiny_vm(int argc __maybe_unused, const char **argv __maybe_unused)
{
	return 2;
}
#endif

DEFINE_WORKLOAD(tiny_vm);
