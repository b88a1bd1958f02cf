// SPDX-License-Identifier: GPL-2.0-only
/* KUnit tests of the frame loop, and the guest that the architectures' tests use. */
#include <linux/mman.h>
#include <linux/prandom.h>

#include "test.h"

#define MAX_CALLERS	40
#define WORD		sizeof(long)
#define PAGE(n)		((n) * SZ_64K)

/* The start of a second range of RAM, which the host has never touched. */
#define ABSENT		(2 * KVM_PERF_TEST_RAM)

int kvm_perf_test_init(struct kunit *test)
{
	struct kvm_perf_ram *ram = kunit_kzalloc(test, struct_size(ram, ranges, 2), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, ram);
	for (; ram->nr < 2; ram->nr++) {
		unsigned long flags = MAP_PRIVATE | MAP_ANONYMOUS | (ram->nr ? 0 : MAP_POPULATE);
		unsigned long hva = kunit_vm_mmap(test, NULL, 0, KVM_PERF_TEST_RAM,
						  PROT_READ | PROT_WRITE, flags, 0);

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, (void *)hva);
		ram->ranges[ram->nr] = (struct perf_guest_memslot){
			.gpa = ram->nr * ABSENT, .size = KVM_PERF_TEST_RAM, .hva = hva,
		};
	}

	test->priv = ram;
	return 0;
}

void kvm_perf_test_poke(struct kunit *test, gpa_t gpa, u64 value, unsigned int size)
{
	const struct kvm_perf_ram *ram = test->priv;

	KUNIT_ASSERT_LE(test, gpa + size, KVM_PERF_TEST_RAM);
	KUNIT_ASSERT_EQ(test, copy_to_user(u64_to_user_ptr(ram->ranges[0].hva + gpa),
					   &value, size), 0);
}

void kvm_perf_test_walk(struct kunit *test)
{
	const struct kvm_perf_walk_case *walk = test->param_value;
	struct kvm_perf_reader reader;
	gpa_t gpa = 0;

	for (int i = 0; i < ARRAY_SIZE(walk->entries) && walk->entries[i].value; i++)
		kvm_perf_test_poke(test, walk->entries[i].gpa, walk->entries[i].value,
				   walk->narrow_entries ? sizeof(u32) : sizeof(u64));

	kvm_perf_reader_init(&reader, test->priv);
	if (kvm_perf_open(&reader, &walk->cpu, walk->gva, 0)) {
		KUNIT_EXPECT_EQ(test, walk->end, PERF_GUEST_END_UNMAPPED);
		return;
	}

	if (walk->cpu.user)
		reader.pages = KVM_PERF_USER_PAGES;

	/* The second walk starts at the table that the first one remembered. */
	for (int i = 0; i < 2; i++) {
		int end;

		scoped_guard(pagefault)
			end = kvm_perf_translate(&reader, walk->gva, &gpa);

		KUNIT_ASSERT_EQ(test, end, walk->end);
		if (!end)
			KUNIT_EXPECT_EQ(test, gpa, walk->gpa);
	}
}

static int unwind(struct kunit *test, const struct kvm_perf_cpu *cpu,
		  struct perf_callchain_entry *entry)
{
	struct perf_callchain_entry_ctx chain = { .entry = entry, .max_stack = MAX_CALLERS };
	struct kvm_perf_reader reader;
	int end;

	kvm_perf_reader_init(&reader, test->priv);
	scoped_guard(pagefault)
		end = kvm_perf_unwind(&reader, cpu, &chain);

	KUNIT_EXPECT_EQ(test, chain.nr, entry->nr);
	return end;
}

void kvm_perf_test_unwind(struct kunit *test, const struct kvm_perf_cpu *cpu, int end,
			  const u64 *ips, unsigned int nr)
{
	DEFINE_RAW_FLEX(struct perf_callchain_entry, entry, ip, MAX_CALLERS);

	KUNIT_EXPECT_EQ(test, unwind(test, cpu, entry), end);
	KUNIT_ASSERT_EQ(test, entry->nr, nr);
	for (unsigned int i = 0; i < nr; i++)
		KUNIT_EXPECT_EQ(test, entry->ip[i], ips[i]);
}

/* With all registers zero, paging is off on every architecture. */
static const struct kvm_perf_cpu flat_cpu = { .ip = 0x1000, .word = WORD };

static gva_t pointer_to(gva_t record)
{
	return record ? record - kvm_arch_perf_record(&flat_cpu.arch, 0, WORD) : 0;
}

static void put_record(struct kunit *test, gva_t record, gva_t next, u64 ra)
{
	kvm_perf_test_poke(test, record, pointer_to(next), WORD);
	kvm_perf_test_poke(test, record + WORD, ra, WORD);
}

/* Link the @nr @records, the last of them to @next, and expect @found callers. */
static void check_stack(struct kunit *test, const gva_t *records, unsigned int nr, gva_t next,
			int end, unsigned int found)
{
	struct kvm_perf_cpu *cpu = kunit_kmalloc(test, sizeof(*cpu), GFP_KERNEL);
	u64 ips[MAX_CALLERS + 1];

	KUNIT_ASSERT_NOT_NULL(test, cpu);
	for (unsigned int i = 0; i < ARRAY_SIZE(ips); i++)
		ips[i] = 0x40002 + 0x10 * (i % nr);
	for (unsigned int i = 0; i < nr; i++)
		put_record(test, records[i], i + 1 < nr ? records[i + 1] : next, ips[i]);

	*cpu = flat_cpu;
	cpu->fp = pointer_to(records[0]);
	kvm_perf_test_unwind(test, cpu, end, ips, found);
}

static const struct stack_case {
	const char *name;
	gva_t records[7];
	gva_t next;
	int end;
	unsigned int found;
} stack_cases[] = {
	{ "one frame", { 0x1100 }, 0, PERF_GUEST_END_ROOT, 1 },
	{ "three pages", { 0x1100, 0x1ff0, 0x2000, 0x2040, 0x5000 }, 0, PERF_GUEST_END_ROOT, 5 },
	{ "record on two pages", { 0x1100, 0x2000 - WORD, 0x2100 }, 0, PERF_GUEST_END_ROOT, 3 },
	{ "misaligned", { 0x1100, 0x1200 }, 0x1302, PERF_GUEST_END_BAD_FRAME, 2 },
	{ "hole between ranges", { 0x1100 }, KVM_PERF_TEST_RAM, PERF_GUEST_END_NOT_RAM, 1 },
	{ "record past the end of RAM", { 0x1100 }, KVM_PERF_TEST_RAM - WORD,
	  PERF_GUEST_END_NOT_RAM, 1 },
	{ "above all ranges", { 0x1100 }, 2 * ABSENT, PERF_GUEST_END_NOT_RAM, 1 },
	{ "not resident", { 0x1100 }, ABSENT + 0x100, PERF_GUEST_END_FAULT, 1 },
	{ "refers to itself", { 0x1100 }, 0x1100, PERF_GUEST_END_LOOP, 1 },
	{ "descends on its page", { 0x1100, 0x1200 }, 0x1180, PERF_GUEST_END_LOOP, 2 },
	{ "cycle over pages", { PAGE(1), PAGE(2), PAGE(3) }, PAGE(1), PERF_GUEST_END_LOOP, 3 },
	{ "five stacks", { PAGE(6), PAGE(5), PAGE(4), PAGE(3), PAGE(2) }, 0,
	  PERF_GUEST_END_ROOT, 5 },
	{ "six stacks", { PAGE(6), PAGE(5), PAGE(4), PAGE(3), PAGE(2), PAGE(1) }, 0,
	  PERF_GUEST_END_LOOP, 5 },
};

KUNIT_ARRAY_PARAM_DESC(stack, stack_cases, name);

static void test_stack(struct kunit *test)
{
	const struct stack_case *stack = test->param_value;
	unsigned int nr = 0;

	while (stack->records[nr])
		nr++;

	check_stack(test, stack->records, nr, stack->next, stack->end, stack->found);
}

static void test_depth(struct kunit *test)
{
	gva_t records[MAX_CALLERS + 1];

	for (int i = 0; i < ARRAY_SIZE(records); i++)
		records[i] = 0x1000 + 0x100 * i;

	check_stack(test, records, MAX_CALLERS, 0, PERF_GUEST_END_ROOT, MAX_CALLERS);
	check_stack(test, records, MAX_CALLERS + 1, 0, PERF_GUEST_END_DEPTH, MAX_CALLERS);
}

static void test_return_address(struct kunit *test)
{
	struct kvm_perf_cpu cpu = flat_cpu;
	const u64 first = 0x40002;

	cpu.fp = pointer_to(0x1100);
	put_record(test, 0x1100, 0x1200, first);
	put_record(test, 0x1200, 0x1300, 0);
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_ROOT, &first, 1);

	if (WORD < sizeof(u64))
		return;

	put_record(test, 0x1200, 0x1300, PERF_CONTEXT_KERNEL);
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_MARKER, &first, 1);
	put_record(test, 0x1200, 0x1300, PERF_CONTEXT_MAX);
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_MARKER, &first, 1);
}

static void test_no_frames(struct kunit *test)
{
	struct kvm_perf_cpu cpu = flat_cpu;

	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_ROOT, NULL, 0);

	cpu.fp = pointer_to(0x1100);
	put_record(test, 0x1100, 0, 0x40002);
	cpu.word = 0;
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_UNSUPPORTED, NULL, 0);

	/* Kernel code on the stack of user mode. */
	cpu.word = WORD;
	cpu.ip = 0xffffffff81000000;
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_BAD_FRAME, NULL, 0);
}

static void test_data_for_frame_pointer(struct kunit *test)
{
	struct kvm_perf_cpu cpu = flat_cpu;
	const u64 caller = 0x40002;

	cpu.fp = pointer_to(0x1100);
	put_record(test, 0x1100, 0, caller);
	cpu.sp = 0x1100;
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_ROOT, &caller, 1);
	cpu.sp += WORD;
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_BAD_FRAME, NULL, 0);

	cpu.fp = pointer_to(SZ_1G);
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_BAD_FRAME, NULL, 0);
}

/* Whatever the stack holds, the walk ends and stores no marker. */
static void test_random_stacks(struct kunit *test)
{
	DEFINE_RAW_FLEX(struct perf_callchain_entry, entry, ip, MAX_CALLERS);
	unsigned int ends[PERF_GUEST_END_MAX] = {};
	struct kvm_perf_cpu cpu = flat_cpu;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (gpa_t gpa = 0; gpa < SZ_32K; gpa += WORD) {
		u32 bits = prandom_u32_state(&random);

		kvm_perf_test_poke(test, gpa, bits >> 28 ? bits % SZ_32K & -WORD :
							   -(u64)(bits % SZ_8K), WORD);
	}

	for (cpu.fp = 0; cpu.fp < SZ_32K; cpu.fp += WORD) {
		entry->nr = 0;
		ends[unwind(test, &cpu, entry)]++;
		for (int i = 0; i < entry->nr; i++)
			KUNIT_ASSERT_LT(test, entry->ip[i], PERF_CONTEXT_MAX);
	}

	KUNIT_EXPECT_EQ(test, ends[PERF_GUEST_END_NONE], 0);
	KUNIT_EXPECT_GT(test, ends[PERF_GUEST_END_LOOP], 100);
	KUNIT_EXPECT_GT(test, ends[PERF_GUEST_END_BAD_FRAME], 100);
}

static struct kunit_case unwind_cases[] = {
	KUNIT_CASE_PARAM(test_stack, stack_gen_params),
	KUNIT_CASE(test_depth),
	KUNIT_CASE(test_return_address),
	KUNIT_CASE(test_no_frames),
	KUNIT_CASE(test_data_for_frame_pointer),
	KUNIT_CASE(test_random_stacks),
	{}
};

static struct kunit_suite unwind_suite = {
	.name		= "kvm_perf_unwind",
	.init		= kvm_perf_test_init,
	.test_cases	= unwind_cases,
};

kunit_test_suite(unwind_suite);
