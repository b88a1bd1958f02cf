// SPDX-License-Identifier: GPL-2.0-only
/* Check PERF_SAMPLE_GUEST_INFO and PERF_SAMPLE_GUEST_REGS against KVM's own view. */
#include "perf_test.h"
#include "processor.h"

#define NR_SAMPLES	20
/* Page aligned and canonical, so that any register can hold it. */
#define PLANTED(n)	(0x5a000000 + (n) * 0x10000UL)

/*
 * Each architecture has:
 *
 * plant_regs()	gives the registers that it can different values
 * get_regs()	asks KVM for them all, in the order of the ABI
 * live_loop	counts in COUNTER, and copies that to the live_regs, which KVM
 *		may leave in the hardware across an exit
 */
#if defined(__x86_64__)

#define NR_REGS		PERF_GUEST_X86_MAX
#define COUNTER		PERF_GUEST_X86_BX

STACK_CODE(still_loop, "1: jmp 1b");
STACK_CODE(live_loop, "1: add $8, %rbx\nmov %rbx, %rsp\nwrgsbase %rbx\nswapgs\n"
		      "wrgsbase %rbx\njmp 1b");
static const int live_regs[] = {
	PERF_GUEST_X86_SP, PERF_GUEST_X86_GS_BASE, PERF_GUEST_X86_KERNEL_GS_BASE,
};

static void plant_regs(struct kvm_vcpu *vcpu)
{
	struct kvm_sregs sregs;
	struct kvm_regs regs;
	__u64 *gpr;

	perf_test_require(kvm_cpu_has(X86_FEATURE_FSGSBASE), "FSGSBASE");
	vcpu_regs_get(vcpu, &regs);
	for (gpr = &regs.rax; gpr < &regs.rip; gpr++)
		*gpr = PLANTED(gpr - &regs.rax);
	vcpu_regs_set(vcpu, &regs);

	vcpu_sregs_get(vcpu, &sregs);
	sregs.cr4 |= X86_CR4_FSGSBASE;
	sregs.gs.base = PLANTED(20);
	vcpu_sregs_set(vcpu, &sregs);
	vcpu_set_msr(vcpu, MSR_KERNEL_GS_BASE, PLANTED(21));
}

static void get_regs(struct kvm_vcpu *vcpu, u64 *all)
{
	struct kvm_sregs s;
	struct kvm_regs r;

	vcpu_regs_get(vcpu, &r);
	vcpu_sregs_get(vcpu, &s);
	memcpy(all, ((u64 [NR_REGS]) {
		r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
		r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip,
		s.cr0, s.cr3, s.cr4, s.efer, s.gs.base, vcpu_get_msr(vcpu, MSR_KERNEL_GS_BASE),
	}), NR_REGS * sizeof(*all));
}

#elif defined(__aarch64__)

#define NR_REGS		PERF_GUEST_ARM64_MAX
#define COUNTER		(PERF_GUEST_ARM64_X0 + 19)

STACK_CODE(still_loop, "1: b 1b");
STACK_CODE(live_loop, "1: add x19, x19, #2048\nmov sp, x19\nmsr sp_el0, x19\n"
		      "msr tpidr_el1, x19\nmsr vbar_el1, x19\nb 1b");
static const int live_regs[] = {
	PERF_GUEST_ARM64_SP, PERF_GUEST_ARM64_SP_EL0,
	PERF_GUEST_ARM64_TPIDR_EL1, PERF_GUEST_ARM64_VBAR_EL1,
};

static u64 reg_id(struct kvm_vcpu *vcpu, int reg)
{
	bool el0 = !(vcpu_get_reg(vcpu, ARM64_CORE_REG(regs.pstate)) & PSR_MODE_MASK);
	const u64 ids[] = {
		el0 ? ARM64_CORE_REG(regs.sp) : ARM64_CORE_REG(sp_el1),
		ARM64_CORE_REG(regs.pc), ARM64_CORE_REG(regs.pstate), ARM64_CORE_REG(regs.sp),
		KVM_ARM64_SYS_REG(SYS_TPIDR_EL1), KVM_ARM64_SYS_REG(SYS_VBAR_EL1),
		KVM_ARM64_SYS_REG(SYS_SCTLR_EL1), KVM_ARM64_SYS_REG(SYS_TCR_EL1),
		KVM_ARM64_SYS_REG(SYS_TTBR0_EL1), KVM_ARM64_SYS_REG(SYS_TTBR1_EL1),
	};

	if (reg <= PERF_GUEST_ARM64_LR)
		return ARM64_CORE_REG(regs.regs[reg]);
	return ids[reg - PERF_GUEST_ARM64_SP];
}

static bool can_plant(int reg)
{
	return reg <= PERF_GUEST_ARM64_VBAR_EL1 &&
	       reg != PERF_GUEST_ARM64_PC && reg != PERF_GUEST_ARM64_PSTATE;
}

#else

#define NR_REGS		PERF_GUEST_RISCV_MAX
#define COUNTER		9

STACK_CODE(still_loop, "1: j 1b");
STACK_CODE(live_loop, "1: addi s1, s1, 8\ncsrw sscratch, s1\ncsrw stvec, s1\ncsrw sepc, s1\nj 1b");
static const int live_regs[] = {
	PERF_GUEST_RISCV_SSCRATCH, PERF_GUEST_RISCV_STVEC, PERF_GUEST_RISCV_SEPC,
};

static u64 reg_id(struct kvm_vcpu *vcpu, int reg)
{
	const u64 ids[] = {
		RISCV_GENERAL_CSR_REG(satp), RISCV_GENERAL_CSR_REG(sscratch),
		RISCV_GENERAL_CSR_REG(stvec), RISCV_GENERAL_CSR_REG(sepc),
	};

	if (reg < PERF_GUEST_RISCV_SATP)
		return RISCV_CORE_REG(regs.pc) + reg;
	return ids[reg - PERF_GUEST_RISCV_SATP];
}

static bool can_plant(int reg)
{
	return reg != PERF_GUEST_RISCV_PC && reg != PERF_GUEST_RISCV_SATP;
}

#endif

#ifndef __x86_64__
static void plant_regs(struct kvm_vcpu *vcpu)
{
	int reg;

	for (reg = 0; reg < NR_REGS; reg++) {
		if (can_plant(reg))
			vcpu_set_reg(vcpu, reg_id(vcpu, reg), PLANTED(reg));
	}
}

static void get_regs(struct kvm_vcpu *vcpu, u64 *all)
{
	int reg;

	for (reg = 0; reg < NR_REGS; reg++)
		all[reg] = vcpu_get_reg(vcpu, reg_id(vcpu, reg));
}
#endif

/* Without a callchain, which would take most of the same state along. */
static struct perf_sampler *open_sampler(u64 fields)
{
	struct perf_event_attr attr = perf_test_attr();

	perf_test_require(perf_test_host_sees_frames(), "a host that sees registers");
	attr.guest_callchain = 0;
	attr.sample_type = PERF_SAMPLE_IP | fields;
	return perf_sampler_open(&attr);
}

static void test_info(const void *arg)
{
	struct perf_sampler *sampler = open_sampler(PERF_SAMPLE_GUEST_INFO);
	struct stack_config cfg = { .depth = 1 };
	struct perf_sample sample;
	struct stack_guest *g;
	int idx;

	for (idx = 0; idx < 3; idx++) {
		g = stack_guest_create(&cfg);
		cfg.vm = g->vm;
		perf_sampler_drain(sampler);

		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		TEST_ASSERT_EQ(sample.info.vcpu_idx, idx);
		TEST_ASSERT_EQ(sample.info.flags, PERF_GUEST_VALID);
		TEST_ASSERT_EQ(sample.info.chain_end, PERF_GUEST_END_NONE);
		TEST_ASSERT_EQ(sample.info.__reserved, 0);
	}
}

static void test_values(const void *user)
{
	struct perf_sampler *sampler = open_sampler(PERF_SAMPLE_GUEST_REGS);
	struct stack_guest *g = stack_guest_create(&(struct stack_config) { .user = user });
	struct perf_sample sample;
	u64 regs[NR_REGS];
	int i, reg;

	stack_guest_jump(g, &still_loop);
	plant_regs(g->vcpu);

	for (i = 0; i < NR_SAMPLES; i++) {
		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		get_regs(g->vcpu, regs);
		TEST_ASSERT_EQ(sample.nr_regs, NR_REGS);
		for (reg = 0; reg < NR_REGS; reg++)
			TEST_ASSERT(sample.regs[reg] == regs[reg], "Register %d is %#lx, not %#lx",
				    reg, sample.regs[reg], regs[reg]);
	}
}

static void test_live(const void *arg)
{
	struct perf_sampler *sampler = open_sampler(PERF_SAMPLE_GUEST_REGS);
	struct stack_guest *g = stack_guest_create(&(struct stack_config) {});
	u64 first = PLANTED(NR_REGS);
	struct perf_sample sample;
	int i, nr;

	stack_guest_jump(g, &live_loop);
	plant_regs(g->vcpu);

	for (nr = 0; nr < NR_SAMPLES; ) {
		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		TEST_ASSERT_EQ(sample.nr_regs, NR_REGS);
		/* The loop has yet to overwrite what was planted. */
		if (sample.regs[COUNTER] < first)
			continue;

		for (i = 0; i < ARRAY_SIZE(live_regs); i++)
			TEST_ASSERT(sample.regs[COUNTER] - sample.regs[live_regs[i]] <= 2048,
				    "Register %d is at %#lx, the guest at %#lx", live_regs[i],
				    sample.regs[live_regs[i]], sample.regs[COUNTER]);
		nr++;
	}
}

static void cases(void)
{
	perf_test_case(test_info, NULL, "info names the vCPU");
	perf_test_case(test_values, NULL, "every register, kernel");
	perf_test_case(test_values, "user", "every register, user");
	perf_test_case(test_live, NULL, "registers that stay in the hardware");
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
