// SPDX-License-Identifier: GPL-2.0-only
/* KUnit tests of arm64's page walks and frames. */
#include "../../../virt/kvm/perf/test.h"

/* Both TTBRs carry an ASID and CnP. */
#define PAGING(tcr, ttbr)							\
	.cpu.regs = {								\
		[PERF_GUEST_ARM64_SCTLR_EL1]	= SCTLR_ELx_M,			\
		[PERF_GUEST_ARM64_TCR_EL1]	= (tcr),			\
		[PERF_GUEST_ARM64_TTBR0_EL1]	= 0xabcd000000000001 | (ttbr),	\
		[PERF_GUEST_ARM64_TTBR1_EL1]	= 0xabcd000000060001,		\
	}

#define LOWER(granule, bits, tcr)	PAGING(TCR_TG0_##granule | TCR_T0SZ(bits) | (tcr), 0x10000)
#define UPPER(granule, bits, tcr)	PAGING(TCR_TG1_##granule | TCR_T1SZ(bits) | (tcr), 0)
#define IPS_52				FIELD_PREP_CONST(TCR_IPS_MASK, 6)
#define USER				.cpu.user = true, .cpu.arch.pire0 = KVM_PERF_AP_PIRE0
#define PIE(index, perm)		.cpu.user = true, .cpu.arch.pie = true, \
					.cpu.arch.pire0 = PIRx_ELx_PERM_PREP(index, perm)

static const struct kvm_perf_walk_case walks[] = {
	{ "MMU off", .gva = 0xfedcba9876, .gpa = 0xfedcba9876 },
	{ "4K, 39 bits", LOWER(4K, 39, 0), .gva = 0x80604abc, .gpa = 0xfedcba987abc,
	  .entries = { { 0x10010, 0x3003 }, { 0x3018, 0x4003 }, { 0x4020, 0x60fedcba987703 } } },
	{ "4K, 48 bits, upper half", UPPER(4K, 48, 0), .gva = 0xffff808080604abc, .gpa = 0x77abc,
	  .entries = { { 0x60808, 0x2003 }, { 0x2010, 0x3003 }, { 0x3018, 0x4003 },
		       { 0x4020, 0x77003 } } },
	{ "4K, 52 bits", LOWER(4K, 52, TCR_DS), .gva = 0x5008080604abc, .gpa = 0xf000000077abc,
	  .entries = { { 0x10028, 0x5003 }, { 0x5008, 0x2003 }, { 0x2010, 0x3003 },
		       { 0x3018, 0x4003 }, { 0x4020, 0x3000000077303 } } },
	{ "4K, 52 bits, upper half, 512 GiB block", UPPER(4K, 52, TCR_DS),
	  .gva = 0xfff1008012345678, .gpa = 0x8012345678,
	  .entries = { { 0x60008, 0x2003 }, { 0x2008, 0x8000000001 } } },
	{ "4K, 1 GiB block", LOWER(4K, 39, 0), .gva = 0x92345678, .gpa = 0x152345678,
	  .entries = { { 0x10010, 0x140000001 } } },
	{ "4K, block at level 0", LOWER(4K, 48, 0), .gva = 0x1000, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x10000, 0x1 } } },
	{ "4K, block at level 3", LOWER(4K, 30, 0), .gva = 0x1000, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x10000, 0x2003 }, { 0x2008, 0x77001 } } },
	{ "16K, 48 bits", LOWER(16K, 48, 0), .gva = 0x802006013abc, .gpa = 0x77abc,
	  .entries = { { 0x10008, 0x4003 }, { 0x4010, 0x8003 }, { 0x8018, 0xc003 },
		       { 0xc020, 0x74003 } } },
	{ "16K, 32 MiB block", UPPER(16K, 36, 0), .gva = 0xfffffff007234567, .gpa = 0x41234567,
	  .entries = { { 0x60018, 0x40000001 } } },
	{ "64K, 52 bits", LOWER(64K, 52, IPS_52), .gva = 0xf0400400a5abc, .gpa = 0xa000000075abc,
	  .entries = { { 0x11e08, 0x20003 }, { 0x20010, 0x30003 }, { 0x30050, 0x7a003 } } },
	{ "64K, 512 MiB block", LOWER(64K, 42, 0), .gva = 0x52345678, .gpa = 0x92345678,
	  .entries = { { 0x10010, 0x80000001 } } },
	{ "52-bit table address", PAGING(TCR_T0SZ(39) | TCR_DS, 0x10004), .gva = 0x1000,
	  .end = PERF_GUEST_END_NOT_RAM, .entries = { { 0x10000, 0x1 } } },
	{ "beyond T0SZ", LOWER(4K, 39, 0), .gva = 0x8000000000, .end = PERF_GUEST_END_BAD_FRAME,
	  .entries = { { 0x10000, 0x1 } } },
	{ "EPD0", LOWER(4K, 39, TCR_EPD0_MASK), .gva = 0x1000, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x10000, 0x1 } } },
	{ "user page", LOWER(4K, 39, 0), USER, .gva = 0x1000, .gpa = 0x1000,
	  .entries = { { 0x10000, 0x41 } } },
	{ "kernel page", LOWER(4K, 39, 0), USER, .gva = 0x1000, .end = PERF_GUEST_END_BAD_FRAME,
	  .entries = { { 0x10000, 0x1 } } },
	{ "APTable", LOWER(4K, 39, 0), USER, .gva = 0x1000, .end = PERF_GUEST_END_BAD_FRAME,
	  .entries = { { 0x10000, 0x2000000000002003 }, { 0x2000, 0x41 } } },
	{ "APTable under HPD", LOWER(4K, 39, TCR_HPD0), USER, .gva = 0x1000, .gpa = 0x1000,
	  .entries = { { 0x10000, 0x2000000000002003 }, { 0x2000, 0x41 } } },
	{ "indirect, readable", LOWER(4K, 39, 0), PIE(8, PIE_RW), .gva = 0x1000, .gpa = 0x1000,
	  .entries = { { 0x10000, 0x40000000000001 } } },
	{ "indirect, execute only", LOWER(4K, 39, 0), PIE(1, PIE_X_O), .gva = 0x1000,
	  .end = PERF_GUEST_END_BAD_FRAME, .entries = { { 0x10000, 0x41 } } },
};

KUNIT_ARRAY_PARAM_DESC(walk, walks, name);

static void test_pac_and_tags(struct kunit *test)
{
	static const struct kvm_perf_cpu cpu = {
		.ip = 0x1000, .fp = 0x5a00000000002100, .word = sizeof(u64),
		.arch = { .lower_extra = GENMASK(63, 39), .upper_extra = GENMASK(63, 48) },
	};
	static const u64 ips[] = { 0x7f00001234, 0xffff800000005678 };

	kvm_perf_test_poke(test, 0x2100, 0xa500000000002200, sizeof(u64));
	kvm_perf_test_poke(test, 0x2108, 0x123456ff00001234, sizeof(u64));
	kvm_perf_test_poke(test, 0x2200, 0x2300, sizeof(u64));
	kvm_perf_test_poke(test, 0x2208, 0x12b4800000005678, sizeof(u64));
	/* A marker, once it is stripped. */
	kvm_perf_test_poke(test, 0x2308, 0x1280ffffffffff80, sizeof(u64));
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_MARKER, ips, ARRAY_SIZE(ips));
}

static struct kunit_case arm64_cases[] = {
	KUNIT_CASE_PARAM(kvm_perf_test_walk, walk_gen_params),
	KUNIT_CASE(test_pac_and_tags),
	{}
};

static struct kunit_suite arm64_suite = {
	.name		= "kvm_perf_arm64",
	.init		= kvm_perf_test_init,
	.test_cases	= arm64_cases,
};

kunit_test_suite(arm64_suite);
