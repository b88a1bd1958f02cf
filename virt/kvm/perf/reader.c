// SPDX-License-Identifier: GPL-2.0-only
/*
 * Read guest memory from an interrupt: without sleeping, locking or faulting a
 * page in, and without setting an accessed bit in the guest's tables.
 *
 * The guest can change its tables at any time. Each entry is read once and
 * each address checked against the VM's RAM, so all it gains is a wrong value.
 */
#include <linux/nospec.h>

#include "reader.h"

static bool find_range(struct kvm_perf_reader *reader, gpa_t gpa)
{
	const struct kvm_perf_ram *ram = reader->ram;
	unsigned int low = 0, high = ram->nr;

	while (low < high) {
		unsigned int mid = array_index_nospec((low + high) / 2, ram->nr);
		const struct perf_guest_memslot *range = &ram->ranges[mid];

		if (gpa - range->gpa < range->size) {
			reader->range = *range;
			return true;
		}

		if (gpa < range->gpa)
			high = mid;
		else
			low = mid + 1;
	}

	return false;
}

static __always_inline const void __user *gpa_to_hva(struct kvm_perf_reader *reader, gpa_t gpa)
{
	const struct perf_guest_memslot *range = &reader->range;
	unsigned long offset;

	if (unlikely(gpa - range->gpa >= range->size) && !find_range(reader, gpa))
		return NULL;

	/* The guest chose @gpa: keep speculation inside its RAM too. */
	offset = array_index_nospec((unsigned long)(gpa - range->gpa),
				    (unsigned long)range->size);
	return u64_to_user_ptr(range->hva + offset);
}

/* Valid up to the end of the page. NULL if @gpa is not RAM. */
const void __user *kvm_perf_gpa_to_hva(struct kvm_perf_reader *reader, gpa_t gpa)
{
	return gpa_to_hva(reader, gpa);
}

static struct kvm_perf_level root_level(const struct kvm_perf_paging *paging)
{
	return (struct kvm_perf_level){ paging->root, paging->root_shift, true };
}

/* Read from now on in the half of the address space that holds @gva. */
int kvm_perf_open(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
		  gva_t gva, u64 root)
{
	if (!kvm_arch_perf_paging(cpu, gva, root, &reader->paging))
		return PERF_GUEST_END_UNMAPPED;

	reader->pages = KVM_PERF_USER_PAGES | KVM_PERF_KERNEL_PAGES;
	reader->level = root_level(&reader->paging);
	reader->offset = 0;
	reader->hva = NULL;
	return 0;
}

/* Read from now on only what can be a stack of the sampled privilege level. */
int kvm_perf_open_stack(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu)
{
	int err;

	if (!cpu->word)
		return PERF_GUEST_END_UNSUPPORTED;

	err = kvm_perf_open(reader, cpu, cpu->sp, 0);
	if (err)
		return err;

	/* A kernel's entry code, still on the stack of user mode. */
	if ((s64)cpu->ip < 0 && !reader->paging.base)
		return PERF_GUEST_END_BAD_FRAME;

	if (cpu->user)
		reader->pages = KVM_PERF_USER_PAGES;
	return 0;
}

static int check_privilege(struct kvm_perf_reader *reader, bool user)
{
	if (!(reader->pages & (user ? KVM_PERF_USER_PAGES : KVM_PERF_KERNEL_PAGES)))
		return PERF_GUEST_END_BAD_FRAME;

	/* Some kernels run on user pages, but none goes back to them. */
	if (!user)
		reader->pages = KVM_PERF_KERNEL_PAGES;
	return 0;
}

int kvm_perf_translate(struct kvm_perf_reader *reader, gva_t gva, gpa_t *gpa)
{
	const struct kvm_perf_paging *paging = &reader->paging;
	const struct kvm_arch_perf_paging *format = &paging->arch;
	struct kvm_perf_level level = reader->level;
	unsigned int stride = paging->stride;
	gva_t offset = gva - paging->base;
	gpa_t within;
	u64 pte;

	if (offset > paging->last)
		return PERF_GUEST_END_BAD_FRAME;

	if (!stride) {
		*gpa = gva;
		return 0;
	}

	/* The pages of one stack mostly share their last table. */
	if ((offset ^ reader->offset) >> level.shift >> stride)
		level = root_level(paging);

	for (;;) {
		unsigned long index = (offset >> level.shift) & (BIT(stride) - 1);
		const void __user *hva;

		hva = gpa_to_hva(reader, level.table + index * paging->pte_size);
		if (!hva)
			return PERF_GUEST_END_NOT_RAM;

		if (kvm_perf_read_hva(hva, paging->pte_size, &pte))
			return PERF_GUEST_END_FAULT;

		if (!kvm_arch_perf_pte_valid(format, pte, level.shift))
			return PERF_GUEST_END_UNMAPPED;

		if (kvm_arch_perf_pte_leaf(format, pte, level.shift))
			break;

		if (level.shift == paging->page_shift)
			return PERF_GUEST_END_UNMAPPED;

		level.user &= kvm_arch_perf_pte_user(format, pte, level.shift, false);
		level.table = kvm_arch_perf_pte_table(format, pte);
		level.shift -= stride;
	}

	reader->level = level;
	reader->offset = offset;

	within = BIT_ULL(level.shift) - 1;
	*gpa = (kvm_arch_perf_pte_page(format, pte, level.shift, gva) & ~within) |
	       (offset & within);

	return check_privilege(reader, level.user &&
			       kvm_arch_perf_pte_user(format, pte, level.shift, true));
}

int kvm_perf_map(struct kvm_perf_reader *reader, gva_t gva)
{
	gva_t page = gva - kvm_perf_offset(gva);
	gpa_t gpa;
	int err;

	if (reader->hva && reader->page == page)
		return 0;

	err = kvm_perf_translate(reader, page, &gpa);
	if (err)
		return err;

	reader->page = page;
	reader->hva = gpa_to_hva(reader, gpa);
	return reader->hva ? 0 : PERF_GUEST_END_NOT_RAM;
}

int kvm_perf_read(struct kvm_perf_reader *reader, gva_t gva, unsigned int size, u64 *val)
{
	if (!IS_ALIGNED(gva, size))
		return PERF_GUEST_END_BAD_FRAME;

	return kvm_perf_map(reader, gva) ?:
	       kvm_perf_read_hva(reader->hva + kvm_perf_offset(gva), size, val);
}
