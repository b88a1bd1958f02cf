// SPDX-License-Identifier: GPL-2.0-only
/*
 * Check PERF_RECORD_GUEST_VCPU: when it is sent and to whom, and that its
 * formula yields what the guest reads from its own counter.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "perf_hw_clock.h"
#include "ucall_common.h"

/* Far more ticks than the test lasts. */
#define JUMP		BIT_ULL(48)

struct announcement {
	struct perf_guest_vcpu vcpu;
	struct perf_sample id;
};

/* With an argument, first move the counter from within. */
static void guest_code(u64 jump)
{
	for (;;) {
#ifdef __x86_64__
		if (jump)
			wrmsr(MSR_IA32_TSC, rdtsc() + jump);
#endif
		GUEST_SYNC1(read_counter());
	}
}

static struct kvm_vcpu *create_vcpu(void)
{
	struct kvm_vcpu *vcpu;

	vm_create_with_one_vcpu(&vcpu, guest_code);
	vcpu_args_set(vcpu, 1, 0UL);
	return vcpu;
}

/* As a VMM does that restores or receives a VM. */
static void set_counter(struct kvm_vcpu *vcpu, u64 value)
{
#if defined(__x86_64__)
	u64 offset = value - rdtsc();

	vcpu_device_attr_set(vcpu, KVM_VCPU_TSC_CTRL, KVM_VCPU_TSC_OFFSET, &offset);
#elif defined(__aarch64__)
	vcpu_set_reg(vcpu, KVM_REG_ARM_TIMER_CNT, value);
#else
	vcpu_set_reg(vcpu, RISCV_TIMER_REG(time), value);
#endif
}

static struct perf_event_attr listener_attr(void)
{
	struct perf_event_attr attr = hw_clock_dummy_attr();

	require_stable_counter();
	attr.guest_vcpu = 1;
	return attr;
}

static struct perf_sampler *listen_to(struct perf_event_attr attr, pid_t pid, int cpu)
{
	struct perf_sampler *sampler = __perf_sampler_open(&attr, pid, cpu, -1, getpagesize());

	TEST_ASSERT(sampler, __KVM_SYSCALL_ERROR("perf_event_open()", -1));
	return sampler;
}

static struct perf_sampler *listen_to_self(void)
{
	return listen_to(listener_attr(), 0, -1);
}

static void parse_announcement(struct perf_sampler *sampler, struct announcement *a)
{
	const struct perf_guest_record *record = (void *)sampler->record;

	perf_sampler_parse(sampler, &a->id);
	TEST_ASSERT_EQ(record->pid, a->id.pid);
	TEST_ASSERT_EQ(record->tid, a->id.tid);
	a->vcpu = record->vcpu;
}

/* Drain the buffer.  Returns how many announcements it held, and the last in @a. */
static int drain(struct perf_sampler *sampler, struct announcement *a)
{
	const struct perf_event_header *header;
	int nr = 0;

	while ((header = perf_sampler_read(sampler))) {
		if (header->type == PERF_RECORD_GUEST_VCPU) {
			parse_announcement(sampler, a);
			nr++;
		}
	}
	return nr;
}

static u64 to_guest(const struct announcement *a, u64 host)
{
	return ((__uint128_t)host * a->vcpu.mult >> a->vcpu.shift) + a->vcpu.offset;
}

static u64 guest_counter(struct kvm_vcpu *vcpu)
{
	struct ucall uc;

	vcpu_run(vcpu);
	TEST_ASSERT_EQ(get_ucall(vcpu, &uc), UCALL_SYNC);
	return uc.args[0];
}

/* Run @vcpu, which has to announce itself before the guest reads its counter. */
static struct announcement expect(struct perf_sampler *sampler, struct kvm_vcpu *vcpu)
{
	u64 before = read_counter(), guest = guest_counter(vcpu), after = read_counter();
	struct announcement a;

	TEST_ASSERT(drain(sampler, &a), "vCPU %u was not announced", vcpu->id);
	TEST_ASSERT_EQ(a.id.pid, getpid());
	TEST_ASSERT_EQ(a.id.tid, kvm_gettid());
	TEST_ASSERT_EQ(a.vcpu.vcpu_id, vcpu->id);
	TEST_ASSERT_EQ(a.vcpu.flags & ~PERF_GUEST_VALID,
		       perf_test_host_sees_frames() ? 0 : PERF_GUEST_PROTECTED);
	TEST_ASSERT(ticks_between(before, a.id.time, after), "Announced at %lu", a.id.time);
	TEST_ASSERT(ticks_between(to_guest(&a, a.id.time), guest, to_guest(&a, after)),
		    "The guest read %lu, not in [%lu, %lu]", guest,
		    to_guest(&a, a.id.time), to_guest(&a, after));
	return a;
}

static void expect_silence(struct perf_sampler *sampler, struct kvm_vcpu *vcpu)
{
	struct announcement a;
	int i;

	for (i = 0; i < 20; i++)
		guest_counter(vcpu);
	TEST_ASSERT_EQ(drain(sampler, &a), 0);
}

static void test_attach(const void *arg)
{
	struct perf_event_attr deaf = hw_clock_dummy_attr();
	struct kvm_vcpu *vcpu = create_vcpu();
	struct perf_sampler *first, *second;

	pin_self_to_any_cpu();
	guest_counter(vcpu);

	first = listen_to_self();
	TEST_ASSERT(!perf_sampler_read(first), "A vCPU spoke while it was not running");
	expect(first, vcpu);
	expect_silence(first, vcpu);

	second = listen_to_self();
	expect(second, vcpu);

	perf_sampler_disable(second);
	set_counter(vcpu, JUMP);
	expect_silence(second, vcpu);
	perf_sampler_enable(second);
	expect(second, vcpu);

	second = listen_to(deaf, 0, -1);
	set_counter(vcpu, 2 * JUMP);
	expect_silence(second, vcpu);
}

static pid_t spinner_tid;

static void *spinner(void *vcpu)
{
	WRITE_ONCE(spinner_tid, kvm_gettid());
	vcpu_run(vcpu);
	TEST_FAIL("The guest left its loop");
}

static void start_spinner(struct kvm_vcpu *vcpu)
{
	pthread_t thread;

	kvm_pthread_create(&thread, NULL, spinner, vcpu);
	while (!READ_ONCE(spinner_tid))
		usleep(1000);
}

/* Nothing but the attach itself disturbs this vCPU. */
static void test_attach_in_guest(const void *arg)
{
	struct stack_guest *g = stack_guest_create(&(struct stack_config) { .depth = 1 });
	struct announcement a;
	int round, i;

	start_spinner(g->vcpu);

	for (round = 0; round < 5; round++) {
		struct perf_sampler *sampler = listen_to(listener_attr(), spinner_tid, -1);

		for (i = 0; !drain(sampler, &a); i++) {
			TEST_ASSERT(i < 10000, "The vCPU was not announced");
			usleep(1000);
		}
		TEST_ASSERT_EQ(a.id.tid, spinner_tid);
		perf_sampler_close(sampler);
	}
}

static void test_offsets(const void *arg)
{
	static const u64 values[] = { JUMP, 0, 5 * JUMP, 2 * JUMP, -JUMP, -1000 };
	struct perf_sampler *sampler = listen_to_self();
	struct kvm_vcpu *vcpu = create_vcpu();
	struct announcement a;
	int i;

	pin_self_to_any_cpu();
	expect(sampler, vcpu);

	for (i = 0; i < ARRAY_SIZE(values); i++) {
		set_counter(vcpu, values[i]);
		a = expect(sampler, vcpu);
		TEST_ASSERT(to_guest(&a, a.id.time) - values[i] < JUMP / 2, "No jump took place");
	}

	/* The architecture's other way to the same end. */
#if defined(__x86_64__)
	TEST_ASSERT_EQ(_vcpu_set_msr(vcpu, MSR_IA32_TSC, 7 * JUMP), 1);
	expect(sampler, vcpu);
#elif defined(__aarch64__)
	vm_ioctl(vcpu->vm, KVM_ARM_SET_COUNTER_OFFSET, &(struct kvm_arm_counter_offset) { JUMP });
	TEST_ASSERT_EQ(expect(sampler, vcpu).vcpu.offset, -JUMP);
#endif
}

#ifdef __x86_64__
static void test_guest_writes_tsc(const void *arg)
{
	struct perf_sampler *sampler = listen_to_self();
	struct kvm_vcpu *vcpu = create_vcpu();
	int i;

	pin_self_to_any_cpu();
	vcpu_args_set(vcpu, 1, JUMP);
	for (i = 0; i < 10; i++)
		expect(sampler, vcpu);
}

static void test_scaling(const void *arg)
{
	static const int percents[] = { 50, 300, 133, 100 };
	struct perf_sampler *sampler = listen_to_self();
	struct kvm_vcpu *vcpu = create_vcpu();
	long khz = __vcpu_ioctl(vcpu, KVM_GET_TSC_KHZ, NULL);
	int i;

	perf_test_require(kvm_has_cap(KVM_CAP_TSC_CONTROL), "TSC scaling");
	pin_self_to_any_cpu();
	expect(sampler, vcpu);

	for (i = 0; i < ARRAY_SIZE(percents); i++) {
		struct announcement a;

		vcpu_ioctl(vcpu, KVM_SET_TSC_KHZ, (void *)(khz * percents[i] / 100));
		a = expect(sampler, vcpu);
		TEST_ASSERT_EQ((to_guest(&a, 100000) - to_guest(&a, 0) + 500) / 1000, percents[i]);
		set_counter(vcpu, i * JUMP);
		expect(sampler, vcpu);
	}
}
#endif

#if defined(__x86_64__)
STACK_CODE(counter_loop, "1: rdtsc\nshl $32, %rdx\nlea (%rax, %rdx), %rbx\njmp 1b");
#define COUNTER_REG	PERF_GUEST_X86_BX
#elif defined(__aarch64__)
STACK_CODE(counter_loop, "1: isb\nmrs x19, cntvct_el0\nb 1b");
#define COUNTER_REG	(PERF_GUEST_ARM64_X0 + 19)
#else
STACK_CODE(counter_loop, "1: rdtime s1\nj 1b");
#define COUNTER_REG	9
#endif

/*
 * On arm64 and riscv the offset is the VM's, and a vCPU that is in the guest
 * when it changes goes on with the old one for a while.  The record has to tell
 * what the hardware uses.  Samples show which that is: the guest keeps its
 * counter in a register.
 */
static void test_change_under_running_vcpu(const void *arg)
{
	struct perf_event_attr attr = perf_test_attr();
	const struct perf_event_header *header;
	struct stack_guest *g, *idle;
	int nr = 0, polls = 0, stale = 0;
	struct perf_sampler *sampler;
	struct perf_sample sample;
	struct announcement a = {};
	u64 last = 0;

	require_stable_counter();
	perf_test_require(perf_test_host_sees_frames(), "a host that sees registers");
	g = stack_guest_create(&(struct stack_config) { .depth = 1 });
	idle = stack_guest_create(&(struct stack_config) { .vm = g->vm });
	stack_guest_jump(g, &counter_loop);
	start_spinner(g->vcpu);

	use_hw_clock(&attr);
	attr.sample_type |= PERF_SAMPLE_GUEST_REGS;
	attr.guest_vcpu = 1;
	attr.exclude_host = 1;
	attr.disabled = 0;
	sampler = __perf_sampler_open(&attr, spinner_tid, -1, -1, SZ_512K);
	TEST_ASSERT(sampler, __KVM_SYSCALL_ERROR("perf_event_open()", -1));

	while (nr < 200) {
		header = perf_sampler_read(sampler);
		if (!header) {
			TEST_ASSERT(polls++ < 10000, "Only %d samples", nr);
			set_counter(idle->vcpu, polls * JUMP);
			usleep(5000);
		} else if (header->type == PERF_RECORD_GUEST_VCPU) {
			parse_announcement(sampler, &a);
		} else if (header->type == PERF_RECORD_SAMPLE) {
			perf_sampler_parse(sampler, &sample);
			if (!sample.nr_regs || !a.vcpu.mult || sample.regs[COUNTER_REG] == last)
				continue;
			last = sample.regs[COUNTER_REG];

			/* The first new value may be from before the announcement. */
			stale = to_guest(&a, sample.time) - last < JUMP / 2 ? 0 : stale + 1;
			TEST_ASSERT(stale < 2, "The guest read %#lx at %#lx", last,
				    to_guest(&a, sample.time));
			nr++;
		}
	}
}

static void test_identity(const void *arg)
{
	struct perf_sampler *sampler = listen_to_self();
	struct kvm_vm *vm = vm_create(2);
	struct kvm_vcpu *vcpus[] = {
		vm_vcpu_add(vm, 5, guest_code), vm_vcpu_add(vm, 0, guest_code), create_vcpu(),
	};
	struct perf_guest_vcpu said[ARRAY_SIZE(vcpus)];
	u64 next_id;
	int i;

	kvm_arch_vm_finalize_vcpus(vm);
	for (i = 0; i < ARRAY_SIZE(vcpus); i++) {
		vcpu_args_set(vcpus[i], 1, 0UL);
		set_counter(vcpus[i], i * JUMP);
		said[i] = expect(sampler, vcpus[i]).vcpu;
		TEST_ASSERT_EQ(said[i].vcpu_idx, i % 2);
	}
	TEST_ASSERT_EQ(said[0].vm_id, said[1].vm_id);
	TEST_ASSERT(said[0].vm_id != said[2].vm_id, "Two VMs have one id");

	kvm_vm_free(vm);
	next_id = expect(sampler, create_vcpu()).vcpu.vm_id;
	TEST_ASSERT(next_id != said[0].vm_id && next_id != said[2].vm_id, "An id was reused");
}

/* @pid is 0 for this task's events, and -1 for those of the whole CPU. */
static void test_migration(const void *pid)
{
	struct kvm_vcpu *vcpu = create_vcpu();
	struct perf_sampler *samplers[2];
	int cpus[2], i;
	cpu_set_t set;

	kvm_sched_getaffinity(0, sizeof(set), &set);
	perf_test_require(CPU_COUNT(&set) > 1, "two CPUs");
	for (i = 0; i < 2; i++) {
		cpus[i] = kvm_pick_random_cpu(&set);
		CPU_CLR(cpus[i], &set);
		samplers[i] = listen_to(listener_attr(), *(const pid_t *)pid, cpus[i]);
	}

	for (i = 0; i < 10; i++) {
		pin_self_to_cpu(cpus[i % 2]);
		TEST_ASSERT_EQ(expect(samplers[i % 2], vcpu).id.cpu, cpus[i % 2]);
	}
}

static struct perf_sampler *inherited;

static void *expect_in_thread(void *vcpu)
{
	expect(inherited, vcpu);
	return NULL;
}

static void test_thread_change(const void *arg)
{
	struct perf_event_attr attr = listener_attr();
	struct kvm_vcpu *vcpu = create_vcpu();
	pthread_t thread;

	attr.inherit = 1;
	inherited = listen_to(attr, 0, pin_self_to_any_cpu());
	expect(inherited, vcpu);
	kvm_pthread_create(&thread, NULL, expect_in_thread, vcpu);
	kvm_pthread_join(thread, NULL);
	expect(inherited, vcpu);
}

static void test_pid_namespace(const void *arg)
{
	int status;

	require_stable_counter();
	perf_test_require(!unshare(CLONE_NEWPID), "a PID namespace");
	if (!fork()) {
		TEST_ASSERT_EQ(expect(listen_to_self(), create_vcpu()).id.pid, 1);
		exit(KSFT_PASS);
	}
	wait(&status);
	TEST_ASSERT_EQ(status, 0);
}

static void test_lost(const void *arg)
{
	struct perf_event_attr attr = listener_attr();
	struct kvm_vcpu *vcpu = create_vcpu();
	struct perf_sampler *sampler;
	struct announcement a;
	int i;

	pin_self_to_any_cpu();
	attr.comm = 1;
	sampler = listen_to(attr, 0, -1);
	expect(sampler, vcpu);

	for (i = 0; i < getpagesize() / 16; i++)
		prctl(PR_SET_NAME, "filler");
	set_counter(vcpu, JUMP);
	expect_silence(sampler, vcpu);

	/* Until the vCPU speaks again, nothing tells the reader of its loss. */
	for (i = 0; !drain(sampler, &a); i++) {
		TEST_ASSERT(i < 100, "The lost record was not sent again");
		usleep(20000);
		guest_counter(vcpu);
	}
	TEST_ASSERT(to_guest(&a, a.id.time) - JUMP < JUMP / 2, "The old offset was sent");
	expect_silence(sampler, vcpu);
}

static void cases(void)
{
	perf_test_case(test_change_under_running_vcpu, NULL, "offset changes under a running vCPU");
	if (!perf_test_event_is_clock())
		return;

	perf_test_case(test_attach, NULL, "attach, disable and enable");
	perf_test_case(test_attach_in_guest, NULL, "attach to a vCPU that stays in the guest");
	perf_test_case(test_offsets, NULL, "the VMM changes the offset");
	perf_test_case(test_identity, NULL, "two VMs");
	perf_test_case(test_migration, &(pid_t) { 0 }, "migration, per-task events");
	perf_test_case(test_migration, &(pid_t) { -1 }, "migration, per-CPU events");
	perf_test_case(test_thread_change, NULL, "another thread takes over");
	perf_test_case(test_pid_namespace, NULL, "PID namespace");
	perf_test_case(test_lost, NULL, "lost record");
#ifdef __x86_64__
	perf_test_case(test_guest_writes_tsc, NULL, "the guest writes its TSC");
	perf_test_case(test_scaling, NULL, "TSC scaling");
#endif
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
