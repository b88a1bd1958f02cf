// SPDX-License-Identifier: GPL-2.0-only
/*
 * Break a guest's stack, or the memory behind it, in one way at a time.  Check
 * that the walk ends there and says why, and that it leaves no trace.
 */
#include <linux/bitmap.h>
#include <linux/userfaultfd.h>

#include "perf_test.h"

#define DEPTH		20
/* The frame that gets broken, which leaves as many callers before it. */
#define VICTIM		10

#define SPARE_SLOT	1
#define SPARE_GPA	SZ_256M

#define END(reason)	BIT(PERF_GUEST_END_##reason)

#define PAGEMAP_SWAPPED	BIT_ULL(62)
#define PAGEMAP_PRESENT	BIT_ULL(63)

static struct stack_guest *g;
static struct perf_sampler *sampler;
static size_t page_size;

static void next_sample(struct perf_sample *sample, bool fresh)
{
	if (fresh)
		perf_sampler_drain(sampler);
	perf_sampler_next_guest(sampler, g->vcpu, sample);
}

static void expect(unsigned int nr_callers, unsigned int ends)
{
	struct perf_sample sample;
	int i;

	for (i = 0; i < 5; i++) {
		next_sample(&sample, !i);
		if (stack_guest_chain_is(g, &sample, nr_callers) &&
		    (ends & BIT(sample.info.chain_end)))
			continue;
		perf_test_print_sample(&sample);
		TEST_FAIL("Wanted %u callers, and an end in the mask %#x", nr_callers, ends);
	}
}

static void expect_intact(void)
{
	expect(DEPTH, END(ROOT));
}

static void setup(bool user)
{
	struct perf_event_attr attr = perf_test_attr();

	perf_test_require(perf_test_host_sees_frames(), "a host that walks frames");

	/* Each record gets one of the host's pages to itself. */
	page_size = getpagesize();
	g = stack_guest_create(&(struct stack_config) {
		.user = user, .depth = DEPTH, .frame_size = page_size + 64,
	});
	sampler = perf_sampler_open(&attr);
	sampler->slice_us = 5000;
	expect_intact();
}

static gva_t victim_gva(void)
{
	return stack_guest_record(g, VICTIM);
}

static void *victim_page(void)
{
	return (void *)align_down((u64)stack_guest_hva(g, victim_gva()), page_size);
}

static void set_next(unsigned int frame, u64 fp)
{
	*(u64 *)stack_guest_hva(g, stack_guest_record(g, frame)) = fp;
}

static void set_return(unsigned int frame, u64 ip)
{
	*(u64 *)stack_guest_hva(g, stack_guest_record(g, frame) + 8) = ip;
}

static u64 *entry(gva_t gva, unsigned int level)
{
	return addr_gpa2hva(g->vm, stack_guest_entry(g, gva, level));
}

static void test_bad_frames(const void *user)
{
	u64 next;

	setup(user);
	next = stack_guest_fp(g, VICTIM + 1);

	set_next(VICTIM, 0);
	expect(VICTIM + 1, END(ROOT));
	set_next(VICTIM, next + 1);
	expect(VICTIM + 1, END(BAD_FRAME));

	/* The other privilege level's half, and the hole between the two. */
	set_next(VICTIM, ~next & -16);
	expect(VICTIM + 1, END(BAD_FRAME));
	set_next(VICTIM, next ^ BIT_ULL(53));
	expect(VICTIM + 1, END(BAD_FRAME) | END(UNMAPPED));

	set_return(VICTIM, 0);
	expect(VICTIM, END(ROOT));
}

static void test_forged_markers(const void *user)
{
	static const u64 markers[] = {
		PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER, PERF_CONTEXT_USER_DEFERRED,
		PERF_CONTEXT_GUEST_KERNEL, PERF_CONTEXT_GUEST_USER, PERF_CONTEXT_MAX, -1,
	};
	unsigned int i;

	setup(user);
	for (i = 0; i < ARRAY_SIZE(markers); i++) {
		set_return(VICTIM, markers[i]);
		expect(VICTIM, END(MARKER) | (user ? END(BAD_FRAME) : 0));
	}
}

static void test_marker_as_ip(const void *arg)
{
	struct perf_sample sample;
	u64 i;

	setup(false);
	stack_guest_map(g, PERF_CONTEXT_USER, stack_guest_alloc(g, page_size), 0);
	memcpy(stack_guest_hva(g, PERF_CONTEXT_USER), stack_spin.start,
	       stack_spin.end - stack_spin.start);
	stack_arch_set_pc(g, PERF_CONTEXT_USER);

	next_sample(&sample, true);
	TEST_ASSERT(sample.ip >= PERF_CONTEXT_USER, "The guest is at %#lx", sample.ip);
	TEST_ASSERT_EQ(sample.info.chain_end, PERF_GUEST_END_MARKER);
	for (i = 0; i < sample.nr_ips; i++)
		TEST_ASSERT(!i && sample.ips[i] == PERF_CONTEXT_GUEST_KERNEL,
			    "Entry %lu is %#lx", i, sample.ips[i]);
}

static void test_loops(const void *arg)
{
	struct perf_sample sample;
	unsigned int length;

	setup(false);
	for (length = 1; length <= 3; length++) {
		set_next(VICTIM, stack_guest_fp(g, VICTIM + 1 - length));
		next_sample(&sample, true);
		TEST_ASSERT_EQ(sample.info.chain_end, PERF_GUEST_END_LOOP);

		/* A step back to another page looks like a change of stacks, once. */
		TEST_ASSERT(sample.nr_ips >= 3 + VICTIM && sample.nr_ips <= 3 + VICTIM + length,
			    "%lu entries for a loop of %u", sample.nr_ips, length);
	}
}

/* An interrupt stack may lie above the one that it interrupted, four times over. */
static void test_stack_switches(const void *arg)
{
	static const unsigned int path[] = { 0, 12, 10, 8, 6, 4 };
	const unsigned int last = path[ARRAY_SIZE(path) - 1];
	struct perf_sample sample;
	unsigned int i;

	setup(false);
	for (i = 1; i < ARRAY_SIZE(path); i++)
		set_next(path[i - 1], stack_guest_fp(g, path[i]));

	set_next(last, stack_guest_fp(g, DEPTH));
	next_sample(&sample, true);
	TEST_ASSERT_EQ(sample.info.chain_end, PERF_GUEST_END_ROOT);
	TEST_ASSERT_EQ(sample.nr_ips, 2 + ARRAY_SIZE(path));
	for (i = 0; i < ARRAY_SIZE(path); i++)
		TEST_ASSERT_EQ(sample.ips[2 + i], stack_guest_caller(g, path[i]));

	set_next(last, stack_guest_fp(g, 2));
	next_sample(&sample, true);
	TEST_ASSERT_EQ(sample.info.chain_end, PERF_GUEST_END_LOOP);
	TEST_ASSERT_EQ(sample.nr_ips, 2 + ARRAY_SIZE(path));
}

static void test_unmapped(const void *user)
{
	setup(user);
	if (user) {
		stack_guest_map(g, victim_gva(), stack_guest_gpa(g, victim_gva()), 0);
		expect(VICTIM, END(UNMAPPED) | END(BAD_FRAME));
	}

	/* Every architecture has the valid bit first. */
	*entry(victim_gva(), 0) &= ~1UL;
	expect(VICTIM, END(UNMAPPED));
	*entry(victim_gva(), 1) &= ~1UL;
	expect(0, END(UNMAPPED));
}

/*
 * Move the victim's page, or the page table of the inner frames, to SPARE_GPA.
 * Returns how many callers can be found without it.
 */
static unsigned int move_to_spare(void *spare, bool table)
{
	if (table) {
		memcpy(spare, (void *)align_down((u64)entry(victim_gva(), 0), SZ_4K), SZ_4K);
		*entry(victim_gva(), 1) = stack_arch_pte(g, SPARE_GPA, 1, STACK_PTE_TABLE);
		return 0;
	}

	memcpy(spare, stack_guest_hva(g, align_down(victim_gva(), SZ_4K)), SZ_4K);
	stack_guest_map(g, victim_gva(), SPARE_GPA, 0);
	return VICTIM;
}

static void *map_ram(void)
{
	return kvm_mmap(page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void set_spare_slot(void *hva, size_t size)
{
	vm_set_user_memory_region(g->vm, SPARE_SLOT, 0, SPARE_GPA, size, hva);
}

static void test_outside_memslots(const void *table)
{
	unsigned int callers;
	void *spare;

	setup(false);
	spare = map_ram();
	callers = move_to_spare(spare, table);
	expect(callers, END(NOT_RAM));

	set_spare_slot(spare, page_size);
	expect_intact();
	set_spare_slot(spare, 0);
	expect(callers, END(NOT_RAM));
}

/* The device holds just what RAM did, so a walk that read it would go on. */
static void test_device(const void *table)
{
	unsigned int callers;
	void *spare;

	setup(false);
	spare = map_ram();
	callers = move_to_spare(spare, table);
	set_spare_slot(spare, page_size);
	expect_intact();

	/* Under a live memslot, as when a VMM remaps a BAR. */
	perf_test_make_device(spare);
	expect(callers, END(NOT_RAM) | END(FAULT));

	set_spare_slot(spare, 0);
	set_spare_slot(spare, page_size);
	expect(callers, END(NOT_RAM) | END(FAULT));
}

static u64 page_state(void *page)
{
	int fd = open_path_or_exit("/proc/self/pagemap", O_RDONLY);
	u64 bits;

	TEST_ASSERT_EQ(pread(fd, &bits, sizeof(bits), (u64)page / page_size * sizeof(bits)),
		       sizeof(bits));
	kvm_close(fd);
	return bits;
}

static void expect_absent(void)
{
	expect(VICTIM, END(FAULT));
	TEST_ASSERT(!(page_state(victim_page()) & PAGEMAP_PRESENT), "The page was brought in");
}

static void test_discarded(const void *arg)
{
	setup(false);
	kvm_madvise(victim_page(), page_size, MADV_DONTNEED);
	expect_absent();
}

static void test_inaccessible(const void *arg)
{
	setup(false);
	TEST_ASSERT_EQ(mprotect(victim_page(), page_size, PROT_NONE), 0);
	expect(VICTIM, END(FAULT) | END(NOT_RAM));
	TEST_ASSERT_EQ(mprotect(victim_page(), page_size, PROT_READ | PROT_WRITE), 0);
	expect_intact();
	kvm_munmap(victim_page(), page_size);
	expect(VICTIM, END(FAULT) | END(NOT_RAM));
}

static void test_swapped(const void *arg)
{
	int tries;

	/* Only pages that this CPU holds back from the LRU lists are put on them. */
	pin_self_to_any_cpu();
	setup(false);
	for (tries = 0; tries < 10 && !(page_state(victim_page()) & PAGEMAP_SWAPPED); tries++)
		kvm_madvise(victim_page(), page_size, MADV_PAGEOUT);
	perf_test_require(page_state(victim_page()) & PAGEMAP_SWAPPED, "swap space");

	expect_absent();
	kvm_madvise(victim_page(), page_size, MADV_POPULATE_READ);
	expect_intact();
}

static void test_userfaultfd(const void *poison)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_POISON };
	int uffd = syscall(__NR_userfaultfd, O_CLOEXEC | O_NONBLOCK);
	struct uffdio_register reg = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg msg;

	perf_test_require(uffd >= 0, "userfaultfd");
	setup(false);

	reg.range = (struct uffdio_range) { (u64)victim_page(), page_size };
	TEST_ASSERT_EQ(ioctl(uffd, UFFDIO_API, &api), 0);
	TEST_ASSERT_EQ(ioctl(uffd, UFFDIO_REGISTER, &reg), 0);
	kvm_madvise(victim_page(), page_size, MADV_DONTNEED);
	if (poison)
		TEST_ASSERT_EQ(ioctl(uffd, UFFDIO_POISON, &(struct uffdio_poison) { reg.range }),
			       0);

	expect_absent();
	TEST_ASSERT(read(uffd, &msg, sizeof(msg)) < 0 && errno == EAGAIN,
		    "The walk raised a userfault");
}

static void ignore_signal(int sig)
{
}

static void test_hwpoison(const void *arg)
{
	setup(false);
	/* The injection itself raises this, and SIG_IGN would not stop it. */
	signal(SIGBUS, ignore_signal);
	perf_test_require(!madvise(victim_page(), page_size, MADV_HWPOISON), "MADV_HWPOISON");
	expect_absent();
}

/* The memslot's address holds the frame, but is not what the guest would see. */
static void test_guest_memfd_only(const void *arg)
{
	void *spare;

	perf_test_require(kvm_check_cap(KVM_CAP_GUEST_MEMFD_FLAGS) & GUEST_MEMFD_FLAG_MMAP,
			  "a guest_memfd that can be mapped");
	setup(false);
	spare = map_ram();
	move_to_spare(spare, false);
	vm_set_user_memory_region2(g->vm, SPARE_SLOT, KVM_MEM_GUEST_MEMFD, SPARE_GPA, page_size,
				   spare,
				   vm_create_guest_memfd(g->vm, page_size, GUEST_MEMFD_FLAG_MMAP),
				   0);
	expect(VICTIM, END(NOT_RAM));
}

#ifdef __x86_64__
static void test_private(const void *arg)
{
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sample sample;
	struct kvm_vm *vm;

	perf_test_require(kvm_check_cap(KVM_CAP_VM_TYPES) & BIT(KVM_X86_SW_PROTECTED_VM),
			  "KVM_X86_SW_PROTECTED_VM");
	vm = vm_create_barebones_type(KVM_X86_SW_PROTECTED_VM);
	vm_userspace_mem_region_add(vm, VM_MEM_SRC_ANONYMOUS, 0, 0,
				    STACK_RAM_SIZE / vm->page_size, 0);
	g = stack_guest_create(&(struct stack_config) { .depth = DEPTH, .vm = vm });
	sampler = perf_sampler_open(&attr);

	/* Any page can turn private at any time, so not even shared ones are read. */
	expect(0, END(NONE));
	next_sample(&sample, false);
	TEST_ASSERT_EQ(sample.info.flags, PERF_GUEST_VALID | PERF_GUEST_PROTECTED);
}
#endif

struct snapshot {
	u8 resident[STACK_RAM_SIZE / SZ_4K];
	u8 dirty[STACK_RAM_SIZE / SZ_4K / BITS_PER_BYTE];
	u8 ram[STACK_RAM_SIZE];
};

static void take_snapshot(struct snapshot *snapshot)
{
	void *ram = addr_gpa2hva(g->vm, 0);
	size_t i;

	TEST_ASSERT_EQ(mincore(ram, STACK_RAM_SIZE, snapshot->resident), 0);
	kvm_vm_get_dirty_log(g->vm, 0, snapshot->dirty);
	for (i = 0; i < STACK_RAM_SIZE; i += page_size) {
		if (snapshot->resident[i / page_size])
			memcpy(snapshot->ram + i, ram + i, page_size);
	}
}

static void test_no_trace(const void *user)
{
	static struct snapshot before, after;
	unsigned int frame;
	size_t i;

	setup(user);

	/* Undo the guest's own accesses to its stack, at both levels. */
	for (frame = 0; frame <= DEPTH; frame++) {
		gva_t gva = stack_guest_record(g, frame);

		stack_guest_map(g, gva, stack_guest_gpa(g, gva),
				STACK_PTE_OLD | (user ? STACK_PTE_USER : 0));
		*entry(gva, 1) = stack_arch_pte(g, align_down(stack_guest_entry(g, gva, 0), SZ_4K),
						1, STACK_PTE_TABLE);
	}

	/* Nested paging dirties the tables that the CPU walks, so let it do so first. */
	vm_enable_cap(g->vm, KVM_CAP_MANUAL_DIRTY_LOG_PROTECT2,
		      KVM_DIRTY_LOG_MANUAL_PROTECT_ENABLE);
	vm_mem_region_set_flags(g->vm, 0, KVM_MEM_LOG_DIRTY_PAGES);
	for (i = stack_arch_spins(g); stack_arch_spins(g) == i; )
		vcpu_run_for(g->vcpu, 5000);

	take_snapshot(&before);
	for (i = 0; i < 10; i++)
		expect_intact();
	take_snapshot(&after);

	TEST_ASSERT(!memcmp(before.resident, after.resident, sizeof(after.resident)),
		    "A page was brought in");
	TEST_ASSERT(!memcmp(before.dirty, after.dirty, sizeof(after.dirty)),
		    "The dirty log changed");
	for (i = 0; i < STACK_RAM_SIZE; i += page_size)
		TEST_ASSERT(!after.resident[i / page_size] ||
			    !memcmp(before.ram + i, after.ram + i, page_size),
			    "The page at %#zx changed", i);
}

static void cases(void)
{
	perf_test_case(test_bad_frames, NULL, "bad frames, kernel");
	perf_test_case(test_bad_frames, "user", "bad frames, user");
	perf_test_case(test_forged_markers, NULL, "markers as return addresses, kernel");
	perf_test_case(test_forged_markers, "user", "markers as return addresses, user");
	perf_test_case(test_marker_as_ip, NULL, "a marker as the IP");
	perf_test_case(test_loops, NULL, "loops");
	perf_test_case(test_stack_switches, NULL, "stack switches");
	perf_test_case(test_unmapped, NULL, "unmapped, kernel");
	perf_test_case(test_unmapped, "user", "unmapped or privileged, user");
	perf_test_case(test_outside_memslots, NULL, "a frame outside the memslots");
	perf_test_case(test_outside_memslots, "table", "a page table outside the memslots");
	perf_test_case(test_device, NULL, "a frame in a device");
	perf_test_case(test_device, "table", "a page table in a device");
	perf_test_case(test_discarded, NULL, "a discarded page");
	perf_test_case(test_inaccessible, NULL, "a page that the VMM protected or unmapped");
	perf_test_case(test_swapped, NULL, "a swapped page");
	perf_test_case(test_userfaultfd, NULL, "a page that userfaultfd is to supply");
	perf_test_case(test_userfaultfd, "poison", "a page that userfaultfd poisoned");
	perf_test_case(test_hwpoison, NULL, "a page with a memory error");
	perf_test_case(test_guest_memfd_only, NULL, "a memslot that is only guest_memfd");
#ifdef __x86_64__
	perf_test_case(test_private, NULL, "private memory");
#endif
	perf_test_case(test_no_trace, NULL, "RAM and dirty log unchanged, kernel");
	perf_test_case(test_no_trace, "user", "RAM and dirty log unchanged, user");
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
