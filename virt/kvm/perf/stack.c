// SPDX-License-Identifier: GPL-2.0-only
/*
 * PERF_SAMPLE_GUEST_STACK. perf needs the size before it reserves a record, so
 * first find the pages, and later copy them straight into that record.
 */
#include <linux/percpu.h>

#include "state.h"

struct found_stack {
	/* Where on the first page it starts. */
	unsigned int start;
	gpa_t pages[PERF_GUEST_STACK_MAX / KVM_PERF_PAGE_SIZE + 1];
};

static DEFINE_PER_CPU(struct found_stack, found_stack);

/* A perf_copy_f. What went away since it was found reads as zeroes. */
static unsigned long copy_stack(void *dst, const void *unused, unsigned long off,
				unsigned long len)
{
	const struct found_stack *stack = this_cpu_ptr(&found_stack);
	struct kvm_vcpu *vcpu = kvm_get_running_vcpu();
	struct kvm_perf_reader reader;

	kvm_perf_reader_init(&reader, kvm_perf_get_ram(vcpu));
	pagefault_disable();

	for (off += stack->start; len;) {
		unsigned long size = min(len, KVM_PERF_PAGE_SIZE - kvm_perf_offset(off));
		gpa_t gpa = stack->pages[off / KVM_PERF_PAGE_SIZE] + kvm_perf_offset(off);
		const void __user *hva = reader.ram ? kvm_perf_gpa_to_hva(&reader, gpa) : NULL;

		if (!hva || __copy_from_user_inatomic(dst, hva, size))
			memset(dst, 0, size);

		dst += size;
		off += size;
		len -= size;
	}

	pagefault_enable();
	kvm_perf_put_ram(vcpu);
	return 0;
}

static bool find_page(struct kvm_perf_reader *reader, gva_t page, gpa_t *gpa)
{
	const void __user *hva;
	u64 probe;

	if (kvm_perf_translate(reader, page, gpa))
		return false;

	hva = kvm_perf_gpa_to_hva(reader, *gpa);
	return hva && !kvm_perf_read_hva(hva, sizeof(u32), &probe);
}

static unsigned int wanted_size(u16 want, gva_t sp)
{
	unsigned int size = want & ~PERF_GUEST_STACK_ALIGNED;

	return want & PERF_GUEST_STACK_ALIGNED ? -sp & (size - 1) : size;
}

void kvm_perf_find_stack(struct kvm_perf_reader *reader, const struct kvm_perf_cpu *cpu,
			 struct perf_guest_sample *sample)
{
	struct found_stack *stack = this_cpu_ptr(&found_stack);
	unsigned int start = kvm_perf_offset(cpu->sp);
	unsigned int end = start + wanted_size(sample->want_stack, cpu->sp), found = 0;
	gpa_t *gpa = stack->pages;

	if (kvm_perf_open_stack(reader, cpu))
		return;

	while (found < end && find_page(reader, cpu->sp - start + found, gpa++))
		found += KVM_PERF_PAGE_SIZE;

	if (!found)
		return;

	stack->start = start;
	sample->stack_size = round_down(min(found, end) - start, sizeof(u64));
	sample->copy_stack = copy_stack;
}
