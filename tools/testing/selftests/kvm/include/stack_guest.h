/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A guest whose call stack is known.  It calls through a row of functions that
 * keep frame pointers, and the last one spins without touching memory.
 *
 * The code and the page tables are generated, as the usual ELF guest cannot run
 * in user mode, with 32-bit registers or with most paging formats.
 */
#ifndef SELFTEST_KVM_STACK_GUEST_H
#define SELFTEST_KVM_STACK_GUEST_H

#include <linux/bits.h>
#include <linux/sizes.h>

#include "kvm_util.h"
#include "perf_sampler.h"

/* Memslot 0.  The lower quarter is left to guests that map it linearly. */
#define STACK_RAM_SIZE		SZ_32M

/* Position-independent instructions, to be copied into a guest. */
struct stack_code {
	const u8 *start, *end;
};

#define STACK_CODE(name, insns)							\
	asm(".pushsection .rodata\n.balign 4\n"					\
	    #name "_start:\n" insns "\n" #name "_end:\n.popsection");		\
	extern const u8 name##_start[], name##_end[];				\
	const struct stack_code name = { name##_start, name##_end }

/* Loops that count in a register, halt, and exit to KVM but not to userspace. */
extern const struct stack_code stack_spin, stack_halt, stack_exit;

#define STACK_MODE_KERNEL_ONLY	BIT(0)
#define STACK_MODE_USER_ONLY	BIT(1)
#define STACK_MODE_32BIT	BIT(2)	/* frames are made of 32-bit words */
#define STACK_MODE_IP_ONLY	BIT(3)	/* KVM knows no frame layout for it */
#define STACK_MODE_FIRST_MB	BIT(4)	/* only 20 address bits are usable */
#define STACK_MODE_SHORT_PTE	BIT(5)	/* page table entries have 32 bits */
#define STACK_MODE_ARCH(n)	BIT(16 + (n))

struct stack_mode {
	const char *name;
	u8 va_bits;		/* zero with paging off */
	u8 page_shift;		/* of a page table, and of the smallest page */
	u8 map_shift;		/* of the pages or blocks that are used */
	u32 flags;
	gpa_t ram;
};

/* Ends with a NULL name.  Every host has the first, and it uses small pages. */
extern const struct stack_mode stack_modes[];

struct stack_config {
	const struct stack_mode *mode;	/* default: the first */
	bool user;
	unsigned int depth;		/* callers of the function that spins */
	unsigned int frame_size;	/* a multiple of 16; default: about 1K */
	struct kvm_vm *vm;		/* add a vCPU to another stack guest's VM */
};

struct stack_guest {
	struct stack_config cfg;
	struct kvm_vm *vm;
	struct kvm_vcpu *vcpu;

	unsigned int word_size;
	unsigned int levels;
	gpa_t root;
	gva_t base;		/* of 1G, whose first 8M hold the code and the stack */
	gva_t code;
	unsigned int function_size;
	gva_t loop, loop_end;

	/* Each table and page, by the range of addresses that it translates. */
	unsigned int nr_nodes;
	struct stack_node {
		u64 index;
		unsigned int shift;
		gpa_t gpa;
	} nodes[1024];
};

/* Returns a guest that has reached its loop, or NULL if the host lacks the mode. */
struct stack_guest *stack_guest_create(const struct stack_config *cfg);
void stack_guest_free(struct stack_guest *g);

/* Continue in another loop, on the same stack.  vcpu_args_set() can feed it. */
void stack_guest_jump(struct stack_guest *g, const struct stack_code *loop);

/*
 * Frame 0 is the innermost, and frame cfg.depth, whose record is zero, the
 * outermost.  A record is two words: the caller's frame pointer, and the
 * address in the caller to return to.
 */
gva_t stack_guest_record(struct stack_guest *g, unsigned int frame);
gva_t stack_guest_caller(struct stack_guest *g, unsigned int frame);

/* From a record to the frame pointer that designates it. */
#ifdef __riscv
#define STACK_FP_BIAS		16
#else
#define STACK_FP_BIAS		0
#endif

static inline gva_t stack_guest_fp(struct stack_guest *g, unsigned int frame)
{
	return stack_guest_record(g, frame) + STACK_FP_BIAS;
}

static inline bool stack_guest_in_loop(struct stack_guest *g, u64 ip)
{
	return ip >= g->loop && ip < g->loop_end;
}

/* Is the chain exactly the guest's marker, the IP and the first @nr callers? */
bool stack_guest_chain_is(struct stack_guest *g, const struct perf_sample *sample,
			  unsigned int nr);

static inline unsigned int stack_guest_pte_size(struct stack_guest *g)
{
	return g->cfg.mode->flags & STACK_MODE_SHORT_PTE ? 4 : 8;
}

#define STACK_PTE_TABLE		BIT(0)
#define STACK_PTE_USER		BIT(1)
#define STACK_PTE_OLD		BIT(2)	/* neither accessed nor dirty */

/* Physical memory, aligned to its size and adjacent to no other allocation. */
gpa_t stack_guest_alloc(struct stack_guest *g, size_t size);

/* Map one page or block.  Nothing flushes the guest's TLB. */
void stack_guest_map(struct stack_guest *g, gva_t gva, gpa_t gpa, unsigned int flags);

/* Back a range with RAM where it has none, for the guest's privilege level. */
void stack_guest_populate(struct stack_guest *g, gva_t gva, size_t size);

gpa_t stack_guest_gpa(struct stack_guest *g, gva_t gva);

static inline void *stack_guest_hva(struct stack_guest *g, gva_t gva)
{
	return addr_gpa2hva(g->vm, stack_guest_gpa(g, gva));
}

/* The entry for @gva in the table at @level, 0 being the last.  Adds tables. */
gpa_t stack_guest_entry(struct stack_guest *g, gva_t gva, unsigned int level);

/* What each architecture provides.  Addresses are linear. */
struct kvm_vm *stack_arch_vm_create(const struct stack_mode *mode);
bool stack_arch_vcpu_setup(struct stack_guest *g, gva_t record, u64 locals);
gva_t stack_arch_get_pc(struct stack_guest *g);
void stack_arch_set_pc(struct stack_guest *g, gva_t pc);
u64 stack_arch_pte(struct stack_guest *g, gpa_t gpa, unsigned int level, unsigned int flags);

struct stack_arch_code {
	const struct stack_code *function;	/* a prologue, then a call to what follows */
	const struct stack_code *innermost;	/* a prologue */
	const struct stack_code *spin;
};

struct stack_arch_code stack_arch_code(const struct stack_mode *mode);

/* How often stack_spin has gone round.  On x86 this wraps at 32 bits. */
u64 stack_arch_spins(struct stack_guest *g);

#endif /* SELFTEST_KVM_STACK_GUEST_H */
