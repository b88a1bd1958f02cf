// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which guest memory a sample may read.
 *
 * A sample can neither take kvm->srcu to look at the memslots, nor mmap_lock to
 * tell RAM from a device's registers. So while anybody profiles, a vCPU works
 * both out before it enters the guest, and leaves a table for the samples of
 * the whole VM. Whatever could make that table wrong first takes it away.
 */
#include <linux/cleanup.h>
#include <linux/kvm_host.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "ram.h"

/* Memslots can alias, so a VMM could otherwise ask for slots times VMAs. */
#define MAX_VMA_VISITS	SZ_1M

/* Bounds a sample's search, and the side band. The rest does not count as RAM. */
#define MAX_RANGES	SZ_64K

/* Nothing tells KVM when a hole in a memslot gets mapped, so look again. */
#define HOLE_RETRY	(HZ / 10)

struct ram_scan {
	/* NULL to just count. */
	struct perf_guest_memslot *ranges;
	u32 nr, max;
	u32 visits;
	bool holes;
};

static bool is_ram_slot(struct kvm_memory_slot *slot)
{
	/* With guest_memfd, the hva need not map what the guest sees. */
	return kvm_is_visible_memslot(slot) &&
	       !(slot->flags & KVM_MEM_GUEST_MEMFD);
}

static bool is_ram_vma(struct vm_area_struct *vma)
{
	return !(vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP)) && !vma_is_dax(vma);
}

static void scan_slot(struct ram_scan *scan, struct mm_struct *mm,
		      const struct kvm_memory_slot *slot)
{
	unsigned long start = slot->userspace_addr;
	unsigned long end = start + (slot->npages << PAGE_SHIFT);
	unsigned long mapped = start, ram_end = 0;
	struct vm_area_struct *vma;

	VMA_ITERATOR(vmi, mm, start);

	for_each_vma_range(vmi, vma, end) {
		unsigned long from = max(start, vma->vm_start);

		if (scan->visits++ >= MAX_VMA_VISITS)
			return;

		scan->holes |= from != mapped;
		mapped = min(end, vma->vm_end);
		if (!is_ram_vma(vma))
			continue;

		if (from != ram_end || !ram_end) {
			if (scan->nr == scan->max)
				return;
			if (scan->ranges)
				scan->ranges[scan->nr] = (struct perf_guest_memslot){
					.gpa = gfn_to_gpa(slot->base_gfn) + (from - start),
					.hva = from,
				};
			scan->nr++;
		}

		if (scan->ranges)
			scan->ranges[scan->nr - 1].size += mapped - from;
		ram_end = mapped;
	}

	scan->holes |= mapped != end;
}

static void scan_slots(struct ram_scan *scan, struct mm_struct *mm,
		       struct kvm_memslots *slots)
{
	struct kvm_memslot_iter iter;

	kvm_for_each_memslot_in_gfn_range(&iter, slots, 0, ~(gfn_t)0) {
		if (is_ram_slot(iter.slot))
			scan_slot(scan, mm, iter.slot);
		cond_resched();
	}
}

static struct kvm_perf_ram *locked_ram(struct kvm *kvm)
{
	return rcu_dereference_protected(kvm->perf.ram, lockdep_is_held(&kvm->perf.ram_lock));
}

/* Returns the table that is left over, if any. */
static struct kvm_perf_ram *publish(struct kvm *kvm, struct kvm_perf_ram *ram, bool complete)
{
	struct kvm_perf_ram *old;

	guard(spinlock)(&kvm->perf.ram_lock);

	WRITE_ONCE(kvm->perf.ram_expires, complete ? U64_MAX : get_jiffies_64() + HOLE_RETRY);
	if (!ram)
		return NULL;

	old = locked_ram(kvm);
	if (old && old->nr == ram->nr &&
	    !memcmp(old->ranges, ram->ranges, flex_array_size(ram, ranges, ram->nr)))
		return ram;

	ram->generation = ++kvm->perf.ram_generation;
	rcu_assign_pointer(kvm->perf.ram, ram);
	return old;
}

void kvm_perf_build_ram(struct kvm *kvm)
{
	struct ram_scan count = { .max = MAX_RANGES }, fill = {};
	struct kvm_memslots *slots;
	struct kvm_perf_ram *ram;

	guard(mutex)(&kvm->perf.build_lock);

	if (!kvm_perf_ram_expired(kvm))
		return;

	/*
	 * Hold both until the table is published, so that a change to what it
	 * was made from finds the table there to invalidate.
	 */
	guard(srcu)(&kvm->srcu);
	guard(mmap_read_lock)(kvm->mm);

	slots = kvm_memslots(kvm);
	scan_slots(&count, kvm->mm, slots);

	ram = kvzalloc_flex(*ram, ranges, count.nr, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (ram) {
		fill.ranges = ram->ranges;
		fill.max = count.nr;
		scan_slots(&fill, kvm->mm, slots);
		ram->nr = fill.nr;
	}

	ram = publish(kvm, ram, ram && !fill.holes);
	if (ram)
		kvfree_rcu(ram, rcu);
}

/*
 * Call once a change to the memslots is visible to all SRCU readers, and before
 * a VMA inside a memslot is replaced. On return no sample relies on what was.
 * Until then a slot that is being deleted stays in the hva tree, as its invalid
 * copy, so the MMU notifier still covers it.
 */
void kvm_perf_invalidate_ram(struct kvm *kvm)
{
	struct kvm_perf_ram *ram;

	if (!rcu_access_pointer(kvm->perf.ram))
		return;

	guard(spinlock)(&kvm->perf.ram_lock);

	ram = locked_ram(kvm);
	if (!ram)
		return;

	WRITE_ONCE(ram->stale, true);
	WRITE_ONCE(kvm->perf.ram_expires, 0);

	/* Pairs with the barrier in kvm_perf_get_ram(). */
	smp_mb();
	kvm_make_all_cpus_request(kvm, KVM_REQ_OUTSIDE_GUEST_MODE);

	/* Only now, or another caller would not wait for the readers too. */
	rcu_assign_pointer(kvm->perf.ram, NULL);
	kvfree_rcu(ram, rcu);
}
