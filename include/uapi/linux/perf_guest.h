/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * What perf events tell about virtual machines.
 * See Documentation/virt/kvm/profiling/abi.rst.
 */
#ifndef _UAPI_LINUX_PERF_GUEST_H
#define _UAPI_LINUX_PERF_GUEST_H

#include <linux/types.h>

/* perf_guest_info::flags and perf_guest_vcpu::flags */
#define PERF_GUEST_VALID	0x01	/* a guest's sample, not the host's */
#define PERF_GUEST_REFUSED	0x02	/* the VM's owner or the host opted out */
#define PERF_GUEST_PROTECTED	0x04	/* the host cannot see the guest's state */
#define PERF_GUEST_NESTED	0x08	/* the guest's own guest was running */
#define PERF_GUEST_32BIT	0x10	/* 32-bit or 16-bit code was running */

/* Why a guest's callchain ends where it does. */
enum perf_guest_chain_end {
	PERF_GUEST_END_NONE,		/* no walk was asked for or allowed */
	PERF_GUEST_END_ROOT,		/* zero frame pointer or return address */
	PERF_GUEST_END_DEPTH,		/* sample_max_stack */
	PERF_GUEST_END_BAD_FRAME,	/* misaligned, or another privilege level's */
	PERF_GUEST_END_LOOP,		/* the frames stopped ascending */
	PERF_GUEST_END_UNMAPPED,	/* not in the guest's page tables */
	PERF_GUEST_END_NOT_RAM,		/* outside the VM's RAM */
	PERF_GUEST_END_FAULT,		/* not resident on the host */
	PERF_GUEST_END_MARKER,		/* would read as a PERF_CONTEXT_* marker */
	PERF_GUEST_END_UNSUPPORTED,	/* no frame layout for this guest mode */

	PERF_GUEST_END_MAX,		/* non-ABI */
};

/* PERF_SAMPLE_GUEST_INFO. All zero in a host sample. */
struct perf_guest_info {
	__u32	vcpu_idx;
	__u16	flags;
	__u8	chain_end;
	__u8	__reserved;
};

/*
 * PERF_RECORD_GUEST_VCPU. From the record's time on, the vCPU's counter is
 * ((host * mult) >> shift) + offset, with a 128-bit product and modulo 2^64.
 * A @mult of zero means that this is unknown or withheld.
 */
struct perf_guest_vcpu {
	__u64	vm_id;		/* never reused while the host is up */
	__u32	vcpu_idx;	/* in order of creation, from zero */
	__u32	vcpu_id;	/* as the VMM chose it */
	__u64	offset;
	__u64	mult;
	__u32	shift;
	__u32	flags;
};

/* PERF_RECORD_GUEST_MEMSLOTS: guest-physical memory in the VMM's address space. */
struct perf_guest_memslot {
	__u64	gpa;
	__u64	size;
	__u64	hva;
};

struct perf_guest_memslots {
	__u64	vm_id;
	__u64	generation;	/* a higher one replaces all slots of a lower */
	__u32	total;		/* slots in this generation */
	__u32	first;		/* how many of them earlier records hold */
	__u64	nr;
	struct perf_guest_memslot slots[];
};

/* PERF_SAMPLE_GUEST_REGS, for each architecture. */
enum perf_guest_regs_x86 {
	PERF_GUEST_X86_AX,
	PERF_GUEST_X86_CX,
	PERF_GUEST_X86_DX,
	PERF_GUEST_X86_BX,
	PERF_GUEST_X86_SP,
	PERF_GUEST_X86_BP,
	PERF_GUEST_X86_SI,
	PERF_GUEST_X86_DI,
	PERF_GUEST_X86_R8,		/* up to R15 */
	PERF_GUEST_X86_IP = 16,
	PERF_GUEST_X86_CR0,
	PERF_GUEST_X86_CR3,
	PERF_GUEST_X86_CR4,
	PERF_GUEST_X86_EFER,
	PERF_GUEST_X86_GS_BASE,
	PERF_GUEST_X86_KERNEL_GS_BASE,

	PERF_GUEST_X86_MAX,		/* non-ABI */
};

enum perf_guest_regs_arm64 {
	PERF_GUEST_ARM64_X0,		/* up to X28 */
	PERF_GUEST_ARM64_FP = 29,
	PERF_GUEST_ARM64_LR,
	PERF_GUEST_ARM64_SP,		/* the one that PSTATE selects */
	PERF_GUEST_ARM64_PC,
	PERF_GUEST_ARM64_PSTATE,
	PERF_GUEST_ARM64_SP_EL0,
	PERF_GUEST_ARM64_TPIDR_EL1,
	PERF_GUEST_ARM64_VBAR_EL1,
	PERF_GUEST_ARM64_SCTLR_EL1,
	PERF_GUEST_ARM64_TCR_EL1,
	PERF_GUEST_ARM64_TTBR0_EL1,
	PERF_GUEST_ARM64_TTBR1_EL1,

	PERF_GUEST_ARM64_MAX,		/* non-ABI */
};

enum perf_guest_regs_riscv {
	PERF_GUEST_RISCV_PC,		/* then x1 to x31 */
	PERF_GUEST_RISCV_RA = 1,
	PERF_GUEST_RISCV_SP = 2,
	PERF_GUEST_RISCV_TP = 4,
	PERF_GUEST_RISCV_FP = 8,
	PERF_GUEST_RISCV_SATP = 32,
	PERF_GUEST_RISCV_SSCRATCH,
	PERF_GUEST_RISCV_STVEC,
	PERF_GUEST_RISCV_SEPC,

	PERF_GUEST_RISCV_MAX,		/* non-ABI */
};

/* The largest perf_event_attr::sample_stack_guest. */
#define PERF_GUEST_STACK_MAX		32768
/* Added to a size that is a power of two: stop at the next multiple of it. */
#define PERF_GUEST_STACK_ALIGNED	1

enum perf_guest_read_base {
	PERF_GUEST_BASE_NONE,
	PERF_GUEST_BASE_REG,		/* guest register @index */
	PERF_GUEST_BASE_READ,		/* the result of the earlier read @index */
};

/* Read the eight bytes at the guest-virtual address base + offset. */
struct perf_guest_read {
	__u32	base;
	__u32	index;
	__u64	offset;
};

#define PERF_GUEST_READS_MAX	8

/*
 * PERF_EVENT_IOC_SET_GUEST_READS: what PERF_SAMPLE_GUEST_READS reads in the
 * guests of process @pid. With no reads at all, it reads nothing there again.
 */
struct perf_guest_reads {
	__s32	pid;
	__u16	nr_kernel;
	__u16	nr_user;
	__u64	cookie;		/* returned in each sample */
	__u64	root;		/* for @user, unless zero: CR3, TTBR1_EL1 or satp */

	/* In guest kernel mode. */
	struct perf_guest_read kernel[PERF_GUEST_READS_MAX];
	/* In guest user mode, and in place of @kernel if one of those fails. */
	struct perf_guest_read user[PERF_GUEST_READS_MAX];
};

#endif /* _UAPI_LINUX_PERF_GUEST_H */
