// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <asm/processor-flags.h>

#include "bench.h"

#define EFER_LME		0x100
#define EFER_LMA		0x400
#define MSR_KERNEL_GS_BASE	0xc0000102
#define CPUID_7_ECX_LA57	(1 << 16)

asm(".pushsection .rodata\n"
".globl guest_code, guest_code_end\n"
"guest_code:\n"
"0:	mov	0x8000, %rsi\n"
"	cmpq	$0, 0x8008\n"
"	jne	2f\n"
"1:\n" PADDING
"	dec	%rsi\n"
"	jnz	1b\n"
"	jmp	3f\n"
"2:	xor	%eax, %eax\n"
"	cpuid\n"
"	dec	%rsi\n"
"	jnz	2b\n"
"	jmp	3f\n"
"	.org	guest_code + 0x100\n"
"3:	mov	%eax, 0x1000000\n"
"	jmp	0b\n"
"guest_code_end:\n"
".popsection");

static struct kvm_cpuid2 *supported_cpuid(struct vm *vm)
{
	static struct {
		struct kvm_cpuid2 head;
		struct kvm_cpuid_entry2 entries[256];
	} cpuid;

	cpuid.head.nent = ARRAY_SIZE(cpuid.entries);
	check(ioctl(vm->kvm, KVM_GET_SUPPORTED_CPUID, &cpuid));
	return &cpuid.head;
}

int arch_max_levels(struct vm *vm)
{
	struct kvm_cpuid2 *cpuid = supported_cpuid(vm);

	for (struct kvm_cpuid_entry2 *e = cpuid->entries; e < cpuid->entries + cpuid->nent; e++)
		if (e->function == 7 && !e->index && (e->ecx & CPUID_7_ECX_LA57))
			return 5;
	return 4;
}

void arch_init_vcpu(struct vm *vm, u64 fp, u64 sp)
{
	struct kvm_regs regs = { .rip = GUEST_CODE, .rbp = fp, .rsp = sp, .rflags = 2 };
	struct kvm_segment flat = { .limit = ~0U, .present = 1, .s = 1, .g = 1, .type = 3 };
	struct kvm_sregs sregs;

	check(ioctl(vm->vcpu, KVM_SET_CPUID2, supported_cpuid(vm)));
	check(ioctl(vm->vcpu, KVM_GET_SREGS, &sregs));
	sregs.ds = flat;
	sregs.es = flat;
	sregs.ss = flat;
	sregs.cs = flat;
	sregs.cs.type = 11;
	sregs.cs.l = 1;
	sregs.cr0 = X86_CR0_PE | X86_CR0_NE | X86_CR0_PG;
	sregs.cr3 = vm->root;
	sregs.cr4 = X86_CR4_PAE | (vm->levels == 5 ? X86_CR4_LA57 : 0);
	sregs.efer = EFER_LME | EFER_LMA;
	check(ioctl(vm->vcpu, KVM_SET_SREGS, &sregs));
	check(ioctl(vm->vcpu, KVM_SET_REGS, &regs));
}

/* KVM_RUN returns the registers in shared memory, which saves two calls. */
void arch_prepare_sampling(struct vm *vm, bool on)
{
	vm->run->kvm_valid_regs = on ? KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS : 0;
}

void arch_get_regs(struct vm *vm, struct guest_regs *regs)
{
	struct kvm_sync_regs *sync = &vm->run->s.regs;

	regs->ip = sync->regs.rip;
	regs->fp = sync->regs.rbp;
	regs->sp = sync->regs.rsp;
	regs->root = entry_to_gpa(sync->sregs.cr3);
	regs->user = sync->sregs.ss.dpl;
}

void arch_get_all_regs(struct vm *vm, struct guest_regs *regs, u64 *all)
{
	struct kvm_sync_regs *sync = &vm->run->s.regs;
	struct {
		struct kvm_msrs head;
		struct kvm_msr_entry entry;
	} msr = { .head.nmsrs = 1, .entry.index = MSR_KERNEL_GS_BASE };

	arch_get_regs(vm, regs);
	memcpy(all, &sync->regs, (PERF_GUEST_X86_IP + 1) * sizeof(*all));
	all[PERF_GUEST_X86_CR0] = sync->sregs.cr0;
	all[PERF_GUEST_X86_CR3] = sync->sregs.cr3;
	all[PERF_GUEST_X86_CR4] = sync->sregs.cr4;
	all[PERF_GUEST_X86_EFER] = sync->sregs.efer;
	all[PERF_GUEST_X86_GS_BASE] = sync->sregs.gs.base;

	/* Only a guest in user mode keeps anything of use there. */
	if (regs->user)
		check(ioctl(vm->vcpu, KVM_GET_MSRS, &msr));
	all[PERF_GUEST_X86_KERNEL_GS_BASE] = msr.entry.data;
}
