// SPDX-License-Identifier: GPL-2.0
/* A VM with one vCPU, no devices, and a stack that is laid out to order. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>

#include "bench.h"

/* RAM: the code and the mailbox, the huge page, then the scattered pages. */
#define HUGE_GPA	HUGE_PAGE
#define POOL_GPA	(2 * HUGE_PAGE)
#define POOL_PAGES	((RAM_SIZE - POOL_GPA) / PAGE)
/* Coprime with POOL_PAGES. */
#define POOL_STEP	1021

static u64 return_address(int frame)
{
	return 0x400000 + 64 * frame;
}

static u64 alloc_page(struct vm *vm)
{
	if (vm->pages_used == POOL_PAGES)
		errx(1, "%s does not fit in the guest's RAM", vm->layout->name);
	return POOL_GPA + vm->pages_used++ * POOL_STEP % POOL_PAGES * PAGE;
}

static u64 *find_entry(struct vm *vm, u64 gva, int leaf_level)
{
	u64 table = vm->root;

	for (int level = vm->levels - 1; ; level--) {
		u64 *entry = (u64 *)(vm->ram + table) + level_index(gva, level);

		if (level == leaf_level)
			return entry;
		if (!*entry)
			*entry = entry_from_gpa(alloc_page(vm)) | ENTRY_TABLE;
		table = entry_to_gpa(*entry);
	}
}

static void map_identity(struct vm *vm, u64 gpa)
{
	*find_entry(vm, gpa, 0) = entry_from_gpa(gpa) | ENTRY_LEAF(0);
}

static u64 *stack_word(struct vm *vm, u64 gva)
{
	int level = vm->layout->huge;
	u64 *entry = find_entry(vm, gva, level);

	if (!*entry)
		*entry = entry_from_gpa(level ? HUGE_GPA : alloc_page(vm)) | ENTRY_LEAF(level);
	return (u64 *)(vm->ram + entry_to_gpa(*entry) + level_offset(gva, level));
}

static void build_stack(struct vm *vm)
{
	const struct layout *layout = vm->layout;
	u64 record = layout->base;

	for (int frame = 1; frame < layout->frames; frame++) {
		u64 next = record + layout->stride;

		*stack_word(vm, record) = frame + 1 < layout->frames ? next + FRAME_BIAS : 0;
		*stack_word(vm, record + 8) = return_address(frame);
		record = next;
	}

	if (layout->hostile)
		for (u64 offset = 0; offset <= PERF_GUEST_STACK_MAX; offset += PAGE)
			stack_word(vm, layout->base + offset);
}

void vm_set_slot(struct vm *vm, int slot, u64 gpa, u64 size, void *hva)
{
	struct kvm_userspace_memory_region region = {
		.slot = slot,
		.guest_phys_addr = gpa,
		.memory_size = size,
		.userspace_addr = (u64)hva,
	};

	check(ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &region));
}

void vm_create(struct vm *vm, const struct layout *layout)
{
	u64 slot_size = RAM_SIZE / layout->slots;

	*vm = (struct vm){ .layout = layout };
	vm->kvm = check(open("/dev/kvm", O_RDWR));
	vm->fd = check(ioctl(vm->kvm, KVM_CREATE_VM, 0));
	vm->vcpu = check(ioctl(vm->fd, KVM_CREATE_VCPU, 0));
	vm->run_size = check(ioctl(vm->kvm, KVM_GET_VCPU_MMAP_SIZE, 0));
	vm->run = (void *)check(mmap(NULL, vm->run_size, PROT_READ | PROT_WRITE, MAP_SHARED,
				     vm->vcpu, 0));
	vm->ram = (void *)check(mmap(NULL, RAM_SIZE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	for (int slot = 0; slot < layout->slots; slot++)
		vm_set_slot(vm, slot, slot * slot_size, slot_size, vm->ram + slot * slot_size);

	vm->levels = layout->hostile ? arch_max_levels(vm) : 4;
	vm->root = alloc_page(vm);
	map_identity(vm, GUEST_CODE);
	map_identity(vm, GUEST_MAILBOX);
	map_identity(vm, GUEST_DOORBELL);
	memcpy(vm->ram + GUEST_CODE, guest_code, guest_code_end - guest_code);
	build_stack(vm);
	arch_init_vcpu(vm, layout->base + FRAME_BIAS, layout->base);

	/* Take the faults and the first-run work now. */
	vm_run(vm, JOB_EXIT, 1, NULL);
}

void vm_destroy(struct vm *vm)
{
	munmap(vm->run, vm->run_size);
	close(vm->vcpu);
	close(vm->fd);
	close(vm->kvm);
	munmap(vm->ram, RAM_SIZE);
}

void vm_run(struct vm *vm, enum guest_job job, u64 count, void (*kicked)(struct vm *vm))
{
	*(struct mailbox *)(vm->ram + GUEST_MAILBOX) = (struct mailbox){ count, job };

	while (ioctl(vm->vcpu, KVM_RUN, 0)) {
		if (errno != EINTR)
			err(1, "KVM_RUN");
		if (kicked)
			kicked(vm);
	}
	if (vm->run->exit_reason != KVM_EXIT_MMIO)
		errx(1, "the guest stopped with exit reason %u", vm->run->exit_reason);
}

void vm_check_chain(const struct vm *vm, const u64 *ips, u64 nr)
{
	if (nr != (u64)vm->layout->frames)
		errx(1, "%s: %lu frames, not %d", vm->layout->name, nr, vm->layout->frames);
	if (ips[0] - GUEST_CODE >= PAGE)
		errx(1, "%s: the IP is %#lx", vm->layout->name, ips[0]);
	for (u64 i = 1; i < nr; i++)
		if (ips[i] != return_address(i))
			errx(1, "%s: frame %lu is %#lx", vm->layout->name, i, ips[i]);
}

void vm_check_stack(const struct vm *vm, const void *data, u64 size, u64 wanted)
{
	const struct layout *layout = vm->layout;

	if (size != wanted)
		errx(1, "%s: %lu bytes of stack, not %lu", layout->name, size, wanted);
	for (u64 i = 0; i * layout->stride + 16 <= size; i++)
		if (((const u64 *)data)[i * layout->stride / 8 + 1] != return_address(i + 1))
			errx(1, "%s: the copy of frame %lu is wrong", layout->name, i + 1);
}
