// SPDX-License-Identifier: GPL-2.0-only
#include "processor.h"
#include "stack_guest.h"

#define SEGMENTED	STACK_MODE_ARCH(0)
#define CODE16		STACK_MODE_ARCH(1)
#define REAL		STACK_MODE_ARCH(2)
#define VM86		STACK_MODE_ARCH(3)
#define PTI		STACK_MODE_ARCH(4)

#define LEGACY		(STACK_MODE_32BIT | STACK_MODE_SHORT_PTE)
#define BITS16		(STACK_MODE_32BIT | STACK_MODE_IP_ONLY | STACK_MODE_FIRST_MB | CODE16)

const struct stack_mode stack_modes[] = {
	{ "4-level", 48, 12, 12 },
	{ "4-level, RAM above 4G", 48, 12, 12, 0, SZ_4G },
	{ "4-level, 2M pages", 48, 12, 21 },
	{ "4-level, 1G pages", 48, 12, 30, 0, SZ_1G },
	{ "4-level, PTI", 48, 12, 12, PTI },
	{ "5-level", 57, 12, 12 },
	{ "32-bit process, 4-level", 48, 12, 12, STACK_MODE_32BIT | STACK_MODE_USER_ONLY },
	{ "PAE", 32, 12, 12, STACK_MODE_32BIT },
	{ "PAE, 2M pages", 32, 12, 21, STACK_MODE_32BIT },
	{ "32-bit", 32, 12, 12, LEGACY },
	{ "32-bit, PSE", 32, 12, 22, LEGACY },
	{ "32-bit, CS and SS bases", 32, 12, 12, LEGACY | SEGMENTED },
	{ "paging off", 0, 0, 0, STACK_MODE_32BIT },
	{ "16-bit protected mode", 0, 0, 0, BITS16 },
	{ "real mode", 0, 0, 0, BITS16 | REAL | STACK_MODE_KERNEL_ONLY },
	{ "vm86", 0, 0, 0, BITS16 | VM86 | STACK_MODE_USER_ONLY },
	{}
};

#define PROLOGUE64	"push %rbp\nmov %rsp, %rbp\nsub %rdi, %rsp\n"
#define PROLOGUE32	"push %ebp\nmov %esp, %ebp\nsub %edi, %esp\n"

STACK_CODE(stack_function64, PROLOGUE64 "call 1f\n1:");
STACK_CODE(stack_innermost64, PROLOGUE64);
STACK_CODE(stack_function32, ".code32\n" PROLOGUE32 "call 1f\n1:\n.code64");
STACK_CODE(stack_innermost32, ".code32\n" PROLOGUE32 ".code64");
/* 16-bit code builds 32-bit frames too, to tempt KVM into following them. */
STACK_CODE(stack_function16, ".code16\n" PROLOGUE32 "calll 1f\n1:\n.code64");
STACK_CODE(stack_innermost16, ".code16\n" PROLOGUE32 ".code64");

/* These bytes mean the same in every mode. */
STACK_CODE(stack_spin, "1: inc %ebx\njmp 1b");
STACK_CODE(stack_halt, "1: hlt\njmp 1b");
STACK_CODE(stack_exit, "1: xor %eax, %eax\ncpuid\njmp 1b");

struct stack_arch_code stack_arch_code(const struct stack_mode *mode)
{
	struct stack_arch_code code = { &stack_function64, &stack_innermost64, &stack_spin };

	if (mode->flags & CODE16) {
		code.function = &stack_function16;
		code.innermost = &stack_innermost16;
	} else if (mode->flags & STACK_MODE_32BIT) {
		code.function = &stack_function32;
		code.innermost = &stack_innermost32;
	}
	return code;
}

u64 stack_arch_pte(struct stack_guest *g, gpa_t gpa, unsigned int level, unsigned int flags)
{
	const u64 present = BIT(0), writable = BIT(1), user = BIT(2);
	const u64 accessed = BIT(5), dirty = BIT(6), large = BIT(7), large_pat = BIT(12);
	u64 pte = gpa | present;

	/* A PDPTE has no permissions. */
	if (g->levels == 3 && level == 2)
		return pte;
	if (flags & STACK_PTE_TABLE)
		return pte | writable | user;

	if (level)
		pte |= large | large_pat;
	if (flags & STACK_PTE_USER)
		pte |= user;
	if (!(flags & STACK_PTE_OLD))
		pte |= accessed | dirty;
	return pte | writable;
}

struct kvm_vm *stack_arch_vm_create(const struct stack_mode *mode)
{
	struct kvm_vm *vm;

	if ((mode->va_bits == 57 && !kvm_cpu_has(X86_FEATURE_LA57)) ||
	    (mode->map_shift == 30 && !kvm_cpu_has(X86_FEATURE_GBPAGES)))
		return NULL;

	vm = vm_create_barebones();
	/* Without a local APIC, HLT is left to userspace. */
	vm_enable_cap(vm, KVM_CAP_SPLIT_IRQCHIP, 0);
	/* VMX may need a TSS to emulate real mode. */
	if (mode->flags & REAL)
		vm_ioctl(vm, KVM_SET_TSS_ADDR, (void *)0xfffbd000);
	return vm;
}

static struct kvm_segment segment(struct stack_guest *g, bool code, gva_t base)
{
	u32 flags = g->cfg.mode->flags;
	u8 dpl = g->cfg.user ? 3 : 0;
	bool is_64bit = code && !(flags & STACK_MODE_32BIT);

	return (struct kvm_segment) {
		.base = base,
		.limit = flags & CODE16 ? 0xffff : 0xffffffff,
		.selector = flags & (REAL | VM86) ? base >> 4 : (code ? 8 : 16) | dpl,
		.type = code && !(flags & VM86) ? 11 : 3,
		.present = 1,
		.dpl = dpl,
		.s = 1,
		.l = is_64bit,
		.db = !is_64bit && !(flags & CODE16),
		.g = !(flags & CODE16),
	};
}

/*
 * Linux keeps the roots for kernel and user mode in an even and an odd page,
 * and tells them apart by PCID as well.  Here only the one in use is filled.
 */
static void isolate_root(struct stack_guest *g, struct kvm_sregs *sregs)
{
	gpa_t root = stack_guest_alloc(g, 2 * PAGE_SIZE) + g->cfg.user * PAGE_SIZE;

	memcpy(addr_gpa2hva(g->vm, root), addr_gpa2hva(g->vm, g->root), PAGE_SIZE);
	g->root = root;
	sregs->cr3 = root;

	if (kvm_cpu_has(X86_FEATURE_PCID)) {
		sregs->cr4 |= X86_CR4_PCIDE;
		sregs->cr3 |= g->cfg.user ? 0x801 : 0x1;
	}
}

static void setup_paging(struct stack_guest *g, struct kvm_sregs *sregs)
{
	const struct stack_mode *mode = g->cfg.mode;

	sregs->cr0 |= X86_CR0_PG | X86_CR0_WP;
	sregs->cr3 = g->root;

	if (!(mode->flags & STACK_MODE_SHORT_PTE))
		sregs->cr4 |= X86_CR4_PAE;
	else if (mode->map_shift > PAGE_SHIFT)
		sregs->cr4 |= X86_CR4_PSE;

	if (mode->va_bits > 32)
		sregs->efer |= EFER_LME | EFER_LMA;
	if (mode->va_bits == 57)
		sregs->cr4 |= X86_CR4_LA57;
	if (mode->flags & PTI)
		isolate_root(g, sregs);
}

bool stack_arch_vcpu_setup(struct stack_guest *g, gva_t record, u64 locals)
{
	struct kvm_regs regs = { .rflags = X86_EFLAGS_FIXED | X86_EFLAGS_IF, .rdi = locals };
	u32 flags = g->cfg.mode->flags;
	gva_t cs_base = 0, ss_base = 0;
	struct kvm_sregs sregs;

	if (flags & (SEGMENTED | CODE16)) {
		cs_base = g->code - 0x1230;
		ss_base = align_down(record, 16) - (flags & CODE16 ? 0xf000 : 0x321000);
	}

	vcpu_init_cpuid(g->vcpu, kvm_get_supported_cpuid());
	vcpu_sregs_get(g->vcpu, &sregs);
	sregs.cr0 = X86_CR0_ET | X86_CR0_NE | (flags & REAL ? 0 : X86_CR0_PE);
	if (g->cfg.mode->va_bits)
		setup_paging(g, &sregs);
	sregs.cs = segment(g, true, cs_base);
	sregs.ss = segment(g, false, ss_base);
	sregs.ds = segment(g, false, 0);
	sregs.es = sregs.ds;
	sregs.fs = sregs.ds;
	sregs.gs = sregs.ds;
	vcpu_sregs_set(g->vcpu, &sregs);

	if (flags & VM86)
		regs.rflags |= X86_EFLAGS_VM;
	regs.rsp = record + g->word_size - ss_base;
	vcpu_regs_set(g->vcpu, &regs);
	return true;
}

static gva_t code_base(struct stack_guest *g)
{
	struct kvm_sregs sregs;

	vcpu_sregs_get(g->vcpu, &sregs);
	return sregs.cs.base;
}

gva_t stack_arch_get_pc(struct stack_guest *g)
{
	struct kvm_regs regs;

	vcpu_regs_get(g->vcpu, &regs);
	return code_base(g) + regs.rip;
}

void stack_arch_set_pc(struct stack_guest *g, gva_t pc)
{
	vcpu_arch_set_entry_point(g->vcpu, (void *)(pc - code_base(g)));
}

u64 stack_arch_spins(struct stack_guest *g)
{
	struct kvm_regs regs;

	vcpu_regs_get(g->vcpu, &regs);
	return regs.rbx;
}
