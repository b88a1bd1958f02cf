// SPDX-License-Identifier: GPL-2.0-only
/* KUnit tests of RISC-V's page walks and leaf frames. */
#include "../../../virt/kvm/perf/test.h"

/* The root is at 0x1000, with an ASID. */
#define PAGING(mode)	.cpu.regs[PERF_GUEST_RISCV_SATP] = (mode) | 5UL << SATP_ASID_SHIFT | 1
#define TABLE(gpa)	((gpa) >> 2 | 0x01)
#define KERNEL(gpa)	((gpa) >> 2 | 0xc7)
#define USER(gpa)	((gpa) >> 2 | 0xd7)

static const struct kvm_perf_walk_case walks[] = {
	{ "bare", .gva = 0xfedcba98, .gpa = 0xfedcba98 },
#ifdef CONFIG_64BIT
	{ "Sv39", PAGING(SATP_MODE_39), .gva = 0x80604abc, .gpa = 0xfedcba98765abc,
	  .entries = { { 0x1010, TABLE(0x3000) }, { 0x3018, TABLE(0x4000) },
		       { 0x4020, KERNEL(0xfedcba98765000) | BIT(61) } } },
	{ "Sv39, upper half, gigapage", PAGING(SATP_MODE_39), .gva = 0xffffffff92345678,
	  .gpa = 0x152345678, .entries = { { 0x1ff0, KERNEL(0x140000000) } } },
	{ "Sv48, megapage", PAGING(SATP_MODE_48), .cpu.user = true, .gva = 0x8080604abc,
	  .gpa = 0x40004abc, .entries = { { 0x1008, TABLE(0x2000) }, { 0x2010, TABLE(0x3000) },
					  { 0x3018, USER(0x40000000) } } },
	{ "Sv57, upper half", PAGING(SATP_MODE_57), .gva = 0xff05008080604abc, .gpa = 0x77abc,
	  .entries = { { 0x1828, TABLE(0x5000) }, { 0x5008, TABLE(0x2000) },
		       { 0x2010, TABLE(0x3000) }, { 0x3018, TABLE(0x4000) },
		       { 0x4020, KERNEL(0x77000) } } },
	{ "Svnapot", PAGING(SATP_MODE_39), .gva = 0x80604abc, .gpa = 0x74abc,
	  .entries = { { 0x1010, TABLE(0x3000) }, { 0x3018, TABLE(0x4000) },
		       { 0x4020, KERNEL(0x78000) | BIT(63) } } },
	{ "table at the last level", PAGING(SATP_MODE_39), .gva = 0x10,
	  .end = PERF_GUEST_END_UNMAPPED, .entries = { { 0x1000, TABLE(0x1000) } } },
	{ "not valid", PAGING(SATP_MODE_39), .gva = 0x10, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x1000, KERNEL(0) & ~1 } } },
	{ "not canonical", PAGING(SATP_MODE_39), .gva = 0x4000000000,
	  .end = PERF_GUEST_END_BAD_FRAME, .entries = { { 0x1800, KERNEL(0) } } },
	{ "supervisor page", PAGING(SATP_MODE_39), .cpu.user = true, .gva = 0x10,
	  .end = PERF_GUEST_END_BAD_FRAME, .entries = { { 0x1000, KERNEL(0) } } },
	{ "reserved mode", PAGING(0xbUL << SATP_MODE_SHIFT), .gva = 0x10,
	  .end = PERF_GUEST_END_UNMAPPED, .entries = { { 0x1000, KERNEL(0) } } },
#else
	{ "Sv32", PAGING(SATP_MODE_32), .narrow_entries = true, .gva = 0xc0402abc,
	  .gpa = 0x387654abc,
	  .entries = { { 0x1c04, TABLE(0x2000) }, { 0x2008, KERNEL(0x387654000) } } },
#endif
};

KUNIT_ARRAY_PARAM_DESC(walk, walks, name);

#define WORD	sizeof(long)

static const struct kvm_perf_cpu leaf_cpu = {
	.ip = 0x1000, .fp = 0x2100, .word = WORD, .regs[PERF_GUEST_RISCV_RA] = 0x1236,
};

static void test_leaf(struct kunit *test)
{
	static const u64 ips[] = { 0x1236, 0x567a };

	kvm_perf_test_poke(test, 0x2100 - WORD, 0x2200, WORD);
	kvm_perf_test_poke(test, 0x2200 - WORD, 0x567a, WORD);
	kvm_perf_test_unwind(test, &leaf_cpu, PERF_GUEST_END_ROOT, ips, ARRAY_SIZE(ips));
}

/* A return address that is aligned and above the stack, with ra since reused. */
static void test_not_a_leaf(struct kunit *test)
{
	/* jal ra; jalr ra, a5; c.nop and c.jalr a5 */
	static const u32 calls[] = { 0x100000ef, 0x000780e7, 0x97820001 };
	static const u64 ip = 0x8000;

	kvm_perf_test_poke(test, 0x2100 - WORD, ip, WORD);
	for (int i = 0; i < ARRAY_SIZE(calls); i++) {
		kvm_perf_test_poke(test, ip - sizeof(u32), calls[i], sizeof(u32));
		kvm_perf_test_unwind(test, &leaf_cpu, PERF_GUEST_END_ROOT, &ip, 1);
	}

	/* Where it cannot be told which it is, neither is guessed. */
	kvm_perf_test_poke(test, 0x2100 - WORD, KVM_PERF_TEST_RAM + 0x100, WORD);
	kvm_perf_test_unwind(test, &leaf_cpu, PERF_GUEST_END_NOT_RAM, NULL, 0);
}

static struct kunit_case riscv_cases[] = {
	KUNIT_CASE_PARAM(kvm_perf_test_walk, walk_gen_params),
	KUNIT_CASE(test_leaf),
	KUNIT_CASE(test_not_a_leaf),
	{}
};

static struct kunit_suite riscv_suite = {
	.name		= "kvm_perf_riscv",
	.init		= kvm_perf_test_init,
	.test_cases	= riscv_cases,
};

kunit_test_suite(riscv_suite);
