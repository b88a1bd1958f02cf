// SPDX-License-Identifier: GPL-2.0-only
/* KUnit tests of x86's page walks, frames and protected modes. */
#include "../../../virt/kvm/perf/test.h"

#define PAGING(cr3, cr4, efer)						\
	.cpu.regs = {							\
		[PERF_GUEST_X86_CR0]	= X86_CR0_PG | X86_CR0_PE,	\
		[PERF_GUEST_X86_CR3]	= (cr3),			\
		[PERF_GUEST_X86_CR4]	= (cr4),			\
		[PERF_GUEST_X86_EFER]	= (efer),			\
	}

/* The low bits of CR3 are a PCID. */
#define FOUR_LEVEL	PAGING(0x1abc, X86_CR4_PAE, EFER_LMA)
#define FIVE_LEVEL	PAGING(0x1000, X86_CR4_PAE | X86_CR4_LA57, EFER_LMA)
#define PAE		PAGING(0x1020, X86_CR4_PAE, 0)
#define LEGACY(cr4)	PAGING(0x1000, cr4, 0), .narrow_entries = true

static const struct kvm_perf_walk_case walks[] = {
	{ "paging off", .gva = 0xfedcba98, .gpa = 0xfedcba98 },
	{ "32-bit", LEGACY(0), .gva = 0xc0402abc, .gpa = 0x87654abc,
	  .entries = { { 0x1c04, 0x2001 }, { 0x2008, 0x87654001 } } },
	{ "32-bit, PS without PSE", LEGACY(0), .gva = 0xc0402abc, .gpa = 0x87654abc,
	  .entries = { { 0x1c04, 0x2081 }, { 0x2008, 0x87654001 } } },
	{ "32-bit, PSE-36", LEGACY(X86_CR4_PSE), .gva = 0xc0402abc, .gpa = 0x580002abc,
	  .entries = { { 0x1c04, 0x8000b081 } } },
	{ "PAE, user", PAE, .cpu.user = true, .gva = 0xc0202abc, .gpa = 0x987654abc,
	  .entries = { { 0x1038, 0x2001 }, { 0x2008, 0x3005 }, { 0x3010, 0x987654005 } } },
	{ "PAE, 2 MiB", PAE, .gva = 0xc0202abc, .gpa = 0x980002abc,
	  .entries = { { 0x1038, 0x2001 }, { 0x2008, 0x980001081 } } },
	{ "PAE, PS in a PDPTE", PAE, .gva = 0xc0202abc, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x1038, 0x81 } } },
#ifdef CONFIG_X86_64
	{ "4-level, NX, key and PAT", FOUR_LEVEL, .gva = 0x8080604abc, .gpa = 0xfedcba9876abc,
	  .entries = { { 0x1008, 0x2001 }, { 0x2010, 0x3001 }, { 0x3018, 0x4001 },
		       { 0x4020, 0xf80fedcba9876081 } } },
	{ "4-level, upper half, 2 MiB", FOUR_LEVEL, .gva = 0xffffffff81234567, .gpa = 0x40034567,
	  .entries = { { 0x1ff8, 0x2001 }, { 0x2ff0, 0x3001 }, { 0x3048, 0x40001081 } } },
	{ "4-level, 1 GiB", FOUR_LEVEL, .gva = 0xffff888012345678, .gpa = 0x152345678,
	  .entries = { { 0x1888, 0x2001 }, { 0x2000, 0x140000081 } } },
	{ "4-level, PS in a PML4E", FOUR_LEVEL, .gva = 0x1000, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x1000, 0x81 } } },
	{ "4-level, not present", FOUR_LEVEL, .gva = 0x1000, .end = PERF_GUEST_END_UNMAPPED,
	  .entries = { { 0x1000, 0x2001 }, { 0x2000, 0x86 } } },
	{ "4-level, not canonical", FOUR_LEVEL, .gva = 0x800000000000,
	  .end = PERF_GUEST_END_BAD_FRAME, .entries = { { 0x1800, 0x2001 }, { 0x2000, 0x81 } } },
	{ "4-level, table outside RAM", FOUR_LEVEL, .gva = 0x1000, .end = PERF_GUEST_END_NOT_RAM,
	  .entries = { { 0x1000, 0xfee00001 } } },
	{ "4-level, supervisor table", FOUR_LEVEL, .cpu.user = true, .gva = 0x1000,
	  .end = PERF_GUEST_END_BAD_FRAME, .entries = { { 0x1000, 0x2001 }, { 0x2000, 0x85 } } },
	{ "5-level", FIVE_LEVEL, .cpu.user = true, .gva = 0x5008080604abc, .gpa = 0x77abc,
	  .entries = { { 0x1028, 0x5005 }, { 0x5008, 0x2005 }, { 0x2010, 0x3005 },
		       { 0x3018, 0x4005 }, { 0x4020, 0x77005 } } },
	{ "5-level, upper half", FIVE_LEVEL, .gva = 0xff11000000001234, .gpa = 0x40001234,
	  .entries = { { 0x1888, 0x2001 }, { 0x2000, 0x3001 }, { 0x3000, 0x40000081 } } },
#endif
};

KUNIT_ARRAY_PARAM_DESC(walk, walks, name);

static void test_segment_bases(struct kunit *test)
{
	/* Both sums wrap at 4 GiB. */
	static const struct kvm_perf_cpu cpu = {
		.ip = 0x1000, .fp = 0x12100, .word = sizeof(u32),
		.arch = { .cs_base = 0xf0000000, .ss_base = 0xffff0000 },
	};
	static const u64 ips[] = { 0xf0001234, 0x10005678 };

	kvm_perf_test_poke(test, 0x2100, 0x0000123400012204, sizeof(u64));
	kvm_perf_test_poke(test, 0x2204, 0x2000567800000000, sizeof(u64));
	kvm_perf_test_unwind(test, &cpu, PERF_GUEST_END_ROOT, ips, ARRAY_SIZE(ips));
}

/* A 32-bit kernel's last frame pointer is that of its caller in user mode. */
static void test_kernel_stays_off_user_pages(struct kunit *test)
{
	static const struct kvm_perf_walk_case walk = {
		LEGACY(X86_CR4_PSE), .cpu.word = sizeof(u32),
		.cpu.sp = 0xc0002000, .cpu.fp = 0xc0002100,
	};
	static const u64 ip = 0xc0001234;

	kvm_perf_test_poke(test, 0x1000, 0x85, sizeof(u32));
	kvm_perf_test_poke(test, 0x1c00, 0x81, sizeof(u32));
	kvm_perf_test_poke(test, 0x2100, 0xc000123400003100, sizeof(u64));
	kvm_perf_test_poke(test, 0x3100, 0x0800567800000000, sizeof(u64));
	kvm_perf_test_unwind(test, &walk.cpu, PERF_GUEST_END_BAD_FRAME, &ip, 1);
}

static void expect_protected_by(struct kunit *test, struct kvm_vcpu *vcpu, bool *cause)
{
	*cause = true;
	KUNIT_EXPECT_EQ(test, kvm_arch_perf_flags(vcpu), PERF_GUEST_PROTECTED);
	*cause = false;
}

static void test_protected(struct kunit *test)
{
	struct kvm_vcpu *vcpu = kunit_kzalloc(test, sizeof(*vcpu), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, vcpu);
	vcpu->kvm = kunit_kzalloc(test, sizeof(*vcpu->kvm), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, vcpu->kvm);
	KUNIT_EXPECT_EQ(test, kvm_arch_perf_flags(vcpu), 0);

	/* SEV-ES, SEV-SNP and TDX; a debug TD and software-protected VMs; plain SEV. */
	expect_protected_by(test, vcpu, &vcpu->arch.guest_state_protected);
	expect_protected_by(test, vcpu, &vcpu->kvm->arch.has_private_mem);
	expect_protected_by(test, vcpu, &vcpu->kvm->arch.has_encrypted_mem);

	vcpu->arch.hflags |= HF_GUEST_MASK;
	KUNIT_EXPECT_EQ(test, kvm_arch_perf_flags(vcpu), PERF_GUEST_NESTED);
}

static struct kunit_case x86_cases[] = {
	KUNIT_CASE_PARAM(kvm_perf_test_walk, walk_gen_params),
	KUNIT_CASE(test_segment_bases),
	KUNIT_CASE(test_kernel_stays_off_user_pages),
	KUNIT_CASE(test_protected),
	{}
};

static struct kunit_suite x86_suite = {
	.name		= "kvm_perf_x86",
	.init		= kvm_perf_test_init,
	.test_cases	= x86_cases,
};

kunit_test_suite(x86_suite);
