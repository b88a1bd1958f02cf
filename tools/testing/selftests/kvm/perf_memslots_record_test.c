// SPDX-License-Identifier: GPL-2.0-only
/* Check that PERF_RECORD_GUEST_MEMSLOTS keeps a listener's map of a VM right. */
#include <sys/uio.h>

#include "perf_test.h"
#include "processor.h"

#define MAX_SLOTS	400
#define EXTRA_GPA	SZ_1G

/* A listener, and what it has been told. */
struct view {
	struct stack_guest *g;
	struct perf_sampler *sampler;
	u64 vm_id, generation;
	u32 nr, total;
	struct perf_guest_memslot slots[MAX_SLOTS];
};

static struct view *view_create(size_t ring_size)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.guest_memslots = 1,
	};
	struct view *view = calloc(1, sizeof(*view));

	TEST_ASSERT(view, "Insufficient memory");
	perf_test_require(perf_test_host_sees_frames(), "a host that sees guest memory");
	pin_self_to_any_cpu();
	view->g = stack_guest_create(&(struct stack_config) { .depth = 1 });
	view->sampler = __perf_sampler_open(&attr, 0, -1, -1, ring_size);
	TEST_ASSERT(view->sampler, __KVM_SYSCALL_ERROR("perf_event_open()", -1));
	return view;
}

static void take_record(struct view *view, const struct perf_guest_record *record)
{
	const struct perf_guest_memslots *part = &record->memslots;

	TEST_ASSERT_EQ(record->pid, getpid());
	TEST_ASSERT_EQ(record->tid, kvm_gettid());
	TEST_ASSERT_EQ((void *)&part->slots[part->nr], (void *)record + record->header.size);
	TEST_ASSERT(part->first + part->nr <= part->total && part->total <= MAX_SLOTS,
		    "%llu slots from %u, of %u", part->nr, part->first, part->total);

	if (part->vm_id != view->vm_id || part->generation != view->generation) {
		TEST_ASSERT(part->vm_id != view->vm_id || part->generation > view->generation,
			    "The generation went back");
		view->vm_id = part->vm_id;
		view->generation = part->generation;
		view->total = part->total;
		view->nr = 0;
	}
	TEST_ASSERT_EQ(part->total, view->total);

	/* After a loss, wait for what is missing to come again. */
	if (part->first <= view->nr) {
		memcpy(view->slots + part->first, part->slots, part->nr * sizeof(*part->slots));
		view->nr = max(view->nr, part->first + (u32)part->nr);
	}
}

/* Enter the guest at least once, and return how many records that brought. */
static int view_run(struct view *view)
{
	const struct perf_event_header *header;
	u64 spins = stack_arch_spins(view->g);
	int nr = 0;

	while (stack_arch_spins(view->g) == spins)
		vcpu_run_for(view->g->vcpu, 5000);

	while ((header = perf_sampler_read(view->sampler))) {
		if (header->type == PERF_RECORD_LOST)
			continue;
		TEST_ASSERT_EQ(header->type, PERF_RECORD_GUEST_MEMSLOTS);
		take_record(view, (const void *)header);
		nr++;
	}
	return nr;
}

/* The guest's own RAM comes first, then @extra. */
static void check_view(struct view *view, const struct perf_guest_memslot *extra, u32 nr)
{
	struct perf_guest_memslot ram = { 0, STACK_RAM_SIZE, (u64)addr_gpa2hva(view->g->vm, 0) };
	u32 i;

	TEST_ASSERT_EQ(view->total, 1 + nr);
	TEST_ASSERT_EQ(view->nr, 1 + nr);
	for (i = 0; i <= nr; i++) {
		const struct perf_guest_memslot *slot = i ? &extra[i - 1] : &ram;

		TEST_ASSERT_EQ(view->slots[i].gpa, slot->gpa);
		TEST_ASSERT_EQ(view->slots[i].size, slot->size);
		TEST_ASSERT_EQ(view->slots[i].hva, slot->hva);
	}
}

static void expect(struct view *view, const struct perf_guest_memslot *extra, u32 nr)
{
	TEST_ASSERT(view_run(view), "No record came");
	check_view(view, extra, nr);
}

static struct perf_guest_memslot new_slot(gpa_t gpa, size_t pages)
{
	size_t size = pages * getpagesize();

	return (struct perf_guest_memslot) {
		gpa, size,
		(u64)kvm_mmap(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
	};
}

static void set_slot(struct view *view, u32 id, u32 flags, struct perf_guest_memslot slot)
{
	vm_set_user_memory_region(view->g->vm, id, flags, slot.gpa, slot.size, (void *)slot.hva);
}

static void test_attach(const void *arg)
{
	struct view *view = view_create(SZ_64K);
	gva_t record = stack_guest_record(view->g, 0);
	u64 caller;

	TEST_ASSERT(!perf_sampler_read(view->sampler), "A vCPU spoke while it was not running");
	expect(view, NULL, 0);
	TEST_ASSERT_EQ(view_run(view), 0);

	/* This is what the record is for. */
	TEST_ASSERT_EQ(process_vm_readv(getpid(), &(struct iovec) { &caller, sizeof(caller) }, 1,
					&(struct iovec) {
						(void *)view->slots[0].hva +
						stack_guest_gpa(view->g, record + sizeof(u64)),
						sizeof(caller),
					}, 1, 0), sizeof(caller));
	TEST_ASSERT_EQ(caller, stack_guest_caller(view->g, 0));

	perf_sampler_disable(view->sampler);
	perf_sampler_enable(view->sampler);
	expect(view, NULL, 0);
}

static void test_changes(const void *arg)
{
	struct perf_guest_memslot slots[] = {
		new_slot(EXTRA_GPA, 4),
		new_slot(2UL * EXTRA_GPA, 2),
	};
	struct view *view = view_create(SZ_64K);

	expect(view, NULL, 0);

	/* The order is that of the addresses, not of the ids. */
	set_slot(view, 1, 0, slots[1]);
	expect(view, &slots[1], 1);
	set_slot(view, 2, KVM_MEM_LOG_DIRTY_PAGES, slots[0]);
	expect(view, slots, 2);

	slots[1].gpa += SZ_2M;
	set_slot(view, 1, 0, slots[1]);
	expect(view, slots, 2);

	set_slot(view, 2, 0, (struct perf_guest_memslot) {});
	expect(view, &slots[1], 1);
	TEST_ASSERT_EQ(view_run(view), 0);
}

static void test_two_vms(const void *arg)
{
	struct perf_guest_memslot slot = new_slot(EXTRA_GPA, 1);
	struct view *view = view_create(SZ_64K);
	u64 first_id;

	set_slot(view, 1, 0, slot);
	expect(view, &slot, 1);
	first_id = view->vm_id;

	view->g = stack_guest_create(&(struct stack_config) { .depth = 1 });
	expect(view, NULL, 0);
	TEST_ASSERT(view->vm_id != first_id, "Two VMs have one id");
}

/* A reader of the VMM's memory must not be led to a device, or past a mapping. */
static void test_only_ram(const void *arg)
{
	struct perf_guest_memslot slot = new_slot(EXTRA_GPA, 5), parts[3];
	struct view *view = view_create(SZ_64K);
	size_t page = getpagesize();
	int i;

	for (i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = (typeof(slot)) { slot.gpa + 2 * i * page, page,
					    slot.hva + 2 * i * page };

	set_slot(view, 1, 0, slot);
	expect(view, &slot, 1);

	perf_test_make_device((void *)slot.hva + page);
	kvm_munmap((void *)slot.hva + 3 * page, page);
	expect(view, parts, ARRAY_SIZE(parts));
}

#ifdef __x86_64__
static void test_hidden_slots(const void *arg)
{
	struct view *view = view_create(SZ_64K);

	/* On VMX this may make a slot of KVM's own. */
	vm_ioctl(view->g->vm, KVM_SET_TSS_ADDR, (void *)0xfffbd000);
	if (vm_check_cap(view->g->vm, KVM_CAP_MULTI_ADDRESS_SPACE) > 1)
		set_slot(view, 1 << 16, 0, new_slot(EXTRA_GPA, 1));
	expect(view, NULL, 0);
}
#endif

static void test_many(const void *ring_pages)
{
	struct view *view = view_create(*(const int *)ring_pages * getpagesize());
	static struct perf_guest_memslot slots[MAX_SLOTS - 1];
	int i;

	for (i = 0; i < ARRAY_SIZE(slots); i++) {
		slots[i] = new_slot(EXTRA_GPA + (u64)i * SZ_2M, 1);
		set_slot(view, 1 + i, 0, slots[i]);
	}

	for (i = 0; view->nr < MAX_SLOTS; i++) {
		TEST_ASSERT(i < 1000, "%u of %u slots came", view->nr, view->total);
		view_run(view);
	}
	check_view(view, slots, ARRAY_SIZE(slots));
}

static void cases(void)
{
	if (!perf_test_event_is_clock())
		return;

	perf_test_case(test_attach, NULL, "attach");
	perf_test_case(test_changes, NULL, "add, move and delete");
	perf_test_case(test_two_vms, NULL, "two VMs");
	perf_test_case(test_only_ram, NULL, "devices and holes");
	perf_test_case(test_many, &(int) { 16 }, "more slots than a record holds");
	perf_test_case(test_many, &(int) { 1 }, "more slots than the buffer holds");
#ifdef __x86_64__
	perf_test_case(test_hidden_slots, NULL, "SMM's and KVM's own slots");
#endif
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
