// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follow a guest's frame records. Each turn of the loops stores a frame or ends
 * the walk, so the chain's size bounds the work whatever the guest does.
 */
#include "reader.h"

/* Interrupts and exceptions nest on stacks of their own, in any order. */
#define MAX_STACKS	5

/* Far more than any stack has, and far less than lies between stack and heap. */
#define MAX_FRAME_SIZE	SZ_256M

struct stacks {
	/* The record at which the walk came to each. */
	gva_t entered[MAX_STACKS];
	unsigned int nr;
};

struct unwind {
	struct kvm_arch_perf_cpu arch;
	u64 *next, *limit;
	/* No return address is below this. */
	u64 lowest;
	/* The last record that was read, and the frame pointer in it. */
	gva_t record;
	u64 fp;
};

/* Every cycle has a step that does not ascend, and comes by it again. */
static bool enter_stack(struct stacks *stacks, gva_t from, gva_t to)
{
	if (stacks->nr == MAX_STACKS || (stacks->nr && (from ^ to) < KVM_PERF_PAGE_SIZE))
		return false;

	for (unsigned int i = 0; i < stacks->nr; i++) {
		if (stacks->entered[i] == to)
			return false;
	}

	stacks->entered[stacks->nr++] = to;
	return true;
}

static __always_inline int store(struct unwind *unwind, u64 ra, unsigned int word)
{
	u64 ip = kvm_arch_perf_return(&unwind->arch, ra, word);

	if (unlikely(ip < unwind->lowest || ip >= PERF_CONTEXT_MAX)) {
		if (ip >= PERF_CONTEXT_MAX)
			return PERF_GUEST_END_MARKER;
		return ip ? PERF_GUEST_END_BAD_FRAME : PERF_GUEST_END_ROOT;
	}

	if (unlikely(unwind->next == unwind->limit))
		return PERF_GUEST_END_DEPTH;

	*unwind->next++ = ip;
	return 0;
}

/* Follow the records from @record for as long as they ascend on its page. */
static __always_inline int follow_page(struct unwind *unwind, const void __user *page,
				       gva_t record, unsigned int word)
{
	gva_t last = record - kvm_perf_offset(record) + KVM_PERF_PAGE_SIZE - 2 * word;

	scoped_user_read_access_size(page, KVM_PERF_PAGE_SIZE, fault) {
		do {
			const void __user *slot = page + kvm_perf_offset(record);
			int end;
			u64 ra;

			kvm_perf_unsafe_get(unwind->fp, slot, word, fault);
			kvm_perf_unsafe_get(ra, slot + word, word, fault);

			end = store(unwind, ra, word);
			if (end)
				return end;

			unwind->record = record;
			record = kvm_arch_perf_record(&unwind->arch, unwind->fp, word);
		} while (likely(record > unwind->record && record <= last &&
				IS_ALIGNED(record, word)));
	}
	return 0;
fault:
	return PERF_GUEST_END_FAULT;
}

/* Follow the one record at @record, whose words are on two pages. */
static __always_inline int follow_split(struct unwind *unwind, struct kvm_perf_reader *reader,
					gva_t record, unsigned int word)
{
	u64 fp, ra;
	int end;

	end = kvm_perf_read(reader, record, word, &fp) ?:
	      kvm_perf_read(reader, record + word, word, &ra);
	if (end)
		return end;

	unwind->record = record;
	unwind->fp = fp;
	return store(unwind, ra, word);
}

static __always_inline int follow(struct unwind *unwind, struct kvm_perf_reader *reader,
				  unsigned int word)
{
	struct stacks stacks;
	int end;

	stacks.nr = 0;
	do {
		gva_t record = kvm_arch_perf_record(&unwind->arch, unwind->fp, word);

		if (!unwind->fp)
			return PERF_GUEST_END_ROOT;

		if (!IS_ALIGNED(record, word) || record - reader->paging.base > reader->paging.last)
			return PERF_GUEST_END_BAD_FRAME;

		if (record <= unwind->record && !enter_stack(&stacks, unwind->record, record))
			return PERF_GUEST_END_LOOP;

		if (unlikely(!kvm_perf_offset(record + word)))
			end = follow_split(unwind, reader, record, word);
		else
			end = kvm_perf_map(reader, record) ?:
			      follow_page(unwind, reader->hva, record, word);
	} while (!end);

	return end;
}

/* Code that keeps no frame pointer has data there, which can look like a record. */
static __always_inline int check_innermost(const struct kvm_perf_cpu *cpu)
{
	gva_t record = kvm_arch_perf_record(&cpu->arch, cpu->fp, cpu->word);

	return cpu->fp && record - cpu->sp >= MAX_FRAME_SIZE ? PERF_GUEST_END_BAD_FRAME : 0;
}

static __always_inline int leave_leaf(struct unwind *unwind, struct kvm_perf_reader *reader,
				      const struct kvm_perf_cpu *cpu)
{
#ifdef __KVM_HAVE_ARCH_PERF_LEAF
	u64 fp = unwind->fp, ra = 0;
	int end = kvm_arch_perf_leaf(reader, cpu, &fp, &ra);

	if (end || fp == unwind->fp)
		return end;

	unwind->fp = fp;
	return store(unwind, ra, cpu->word);
#else
	return 0;
#endif
}

int kvm_perf_unwind(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		    struct perf_callchain_entry_ctx *chain)
{
	u64 *first = chain->entry->ip + chain->entry->nr;
	struct unwind unwind = {
		.arch	= cpu->arch,
		.next	= first,
		.limit	= first + (chain->max_stack - chain->nr),
		/* Code in the upper half is a kernel's, and so are its callers. */
		.lowest	= (s64)cpu->ip < 0 ? BIT_ULL(63) : 1,
		.record	= ULONG_MAX,
		.fp	= cpu->fp,
	};
	int end;

	end = kvm_perf_open_stack(reader, cpu) ?: check_innermost(cpu) ?:
	      leave_leaf(&unwind, reader, cpu);
	if (end)
		return end;

	/* A constant size keeps the choice out of the loop. */
	if (KVM_PERF_HAS_32BIT_FRAMES && cpu->word == sizeof(u32))
		end = follow(&unwind, reader, sizeof(u32));
	else
		end = follow(&unwind, reader, sizeof(long));

	chain->entry->nr += unwind.next - first;
	chain->nr += unwind.next - first;
	return end;
}
