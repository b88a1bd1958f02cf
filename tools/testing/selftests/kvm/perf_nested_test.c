// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check that the samples of a guest's own guest are flagged, and hold its IP
 * alone.  L2 shares L1's page tables and has a good frame, so a walk that KVM
 * should not attempt would succeed.
 */
#include "perf_test.h"
#include "processor.h"
#include "ucall_common.h"

#define CALLER		0x1234560

const u64 frame[2] __aligned(16) = { 0, CALLER };

#ifdef __x86_64__
#include "svm_util.h"
#include "vmx.h"

/* Spin in a function that CALLER seems to have called. */
STACK_CODE(spin, "lea frame(%rip), %rbp\nmov %rbp, %rsp\nsti\n1: jmp 1b");
#define LOOP_SIZE	2

static void l1_code(void *data)
{
	if (this_cpu_has(X86_FEATURE_VMX)) {
		GUEST_ASSERT(prepare_for_vmx_operation(data));
		GUEST_ASSERT(load_vmcs(data));
		prepare_vmcs(data, (void *)spin.start);
		GUEST_ASSERT(!vmlaunch());
	} else {
		struct svm_test_data *svm = data;

		generic_svm_setup(svm, (void *)spin.start);
		run_guest(svm->vmcb, svm->vmcb_gpa);
	}
	GUEST_FAIL("L2 exited");
}

static void prepare_l1(struct kvm_vcpu *vcpu, bool stage2)
{
	struct kvm_vm *vm = vcpu->vm;
	gva_t data;

	perf_test_require(kvm_cpu_has(X86_FEATURE_VMX) || kvm_cpu_has(X86_FEATURE_SVM),
			  "nested virtualization");
	if (stage2) {
		perf_test_require(kvm_cpu_has_tdp(), "nested paging for guests");
		vm_enable_tdp(vm);
	}

	if (kvm_cpu_has(X86_FEATURE_VMX))
		vcpu_alloc_vmx(vm, &data);
	else
		vcpu_alloc_svm(vm, &data);
	if (stage2)
		tdp_identity_map_default_memslots(vm);
	vcpu_args_set(vcpu, 1, data);
}
#else
STACK_CODE(spin, "adr x29, frame\nmov sp, x29\n1: b 1b");
#define LOOP_SIZE	4

static void l1_code(void)
{
	write_sysreg_s(read_sysreg(mair_el1), SYS_MAIR_EL12);
	write_sysreg_s(read_sysreg(tcr_el1), SYS_TCR_EL12);
	write_sysreg_s(read_sysreg(ttbr0_el1), SYS_TTBR0_EL12);
	write_sysreg_s(read_sysreg(sctlr_el1), SYS_SCTLR_EL12);
	sysreg_clear_set(hcr_el2, HCR_EL2_TGE, 0);
	write_sysreg(spin.start, elr_el2);
	write_sysreg(PSR_MODE_EL1h | PSR_I_BIT | PSR_F_BIT, spsr_el2);
	asm volatile("isb; eret");
}

static void prepare_l1(struct kvm_vcpu *vcpu, bool stage2)
{
	perf_test_require(vcpu_has_el2(vcpu), "nested virtualization");
}
#endif

static void sample_spin(struct kvm_vcpu *vcpu, struct perf_sample *sample)
{
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sampler *sampler;
	int i = 0;

	attr.sample_type |= PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK;
	attr.sample_stack_guest = 64;
	sampler = perf_sampler_open(&attr);

	do {
		TEST_ASSERT(i++ < 10000, "The guest stays at %#lx", sample->ip);
		perf_sampler_next_guest(sampler, vcpu, sample);
	} while (sample->ip != (u64)spin.end - LOOP_SIZE);

	perf_test_print_sample(sample);
	TEST_ASSERT(sample->nr_ips >= 2, "The chain lacks the IP");
	TEST_ASSERT_EQ(sample->ips[0], PERF_CONTEXT_GUEST_KERNEL);
	TEST_ASSERT_EQ(sample->ips[1], sample->ip);
}

static void test_l1(const void *arg)
{
	struct perf_sample sample;
	struct kvm_vcpu *vcpu;

	vm_create_with_one_vcpu(&vcpu, (void *)spin.start);
	prepare_l1(vcpu, false);
	sample_spin(vcpu, &sample);

	TEST_ASSERT_EQ(sample.info.flags, PERF_GUEST_VALID);
	TEST_ASSERT_EQ(sample.nr_ips, 3);
	TEST_ASSERT_EQ(sample.ips[2], CALLER);
}

static void test_l2(const void *stage2)
{
	struct perf_sample sample;
	struct kvm_vcpu *vcpu;

	vm_create_with_one_vcpu(&vcpu, l1_code);
	prepare_l1(vcpu, stage2);
	sample_spin(vcpu, &sample);

	TEST_ASSERT_EQ(sample.info.flags, PERF_GUEST_VALID | PERF_GUEST_NESTED);
	TEST_ASSERT_EQ(sample.nr_ips, 2);
	TEST_ASSERT_EQ(sample.nr_regs, 0);
	TEST_ASSERT_EQ(sample.stack_size, 0);
}

static void cases(void)
{
	perf_test_case(test_l1, NULL, "a guest that can host guests");
	perf_test_case(test_l2, NULL, "its guest");
#ifdef __x86_64__
	perf_test_case(test_l2, "stage 2", "its guest, with nested paging");
#endif
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
