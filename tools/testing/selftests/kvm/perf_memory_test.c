// SPDX-License-Identifier: GPL-2.0-only
/* Check PERF_SAMPLE_GUEST_STACK, PERF_SAMPLE_GUEST_READS and the latter's ioctl. */
#include <limits.h>
#include <linux/capability.h>
#include <sys/prctl.h>

#include "perf_test.h"
#include "processor.h"

#if defined(__x86_64__)
#define SP_INDEX	PERF_GUEST_X86_SP
#define FP_INDEX	PERF_GUEST_X86_BP
#define ROOT_INDEX	PERF_GUEST_X86_CR3
#define NR_REGS		PERF_GUEST_X86_MAX
#elif defined(__aarch64__)
#define SP_INDEX	PERF_GUEST_ARM64_SP
#define FP_INDEX	PERF_GUEST_ARM64_FP
#define ROOT_INDEX	PERF_GUEST_ARM64_TTBR1_EL1
#define NR_REGS		PERF_GUEST_ARM64_MAX
#else
#define SP_INDEX	PERF_GUEST_RISCV_SP
#define FP_INDEX	PERF_GUEST_RISCV_FP
#define ROOT_INDEX	PERF_GUEST_RISCV_SATP
#define NR_REGS		PERF_GUEST_RISCV_MAX
#endif

#define COOKIE		0xc00c1e
#define DEEP		40

#define AT(gva)		((struct perf_guest_read) { PERF_GUEST_BASE_NONE, 0, gva })
#define REG(n, off)	((struct perf_guest_read) { PERF_GUEST_BASE_REG, n, off })
#define READ(n, off)	((struct perf_guest_read) { PERF_GUEST_BASE_READ, n, off })

static struct stack_guest *create_guest(struct stack_config cfg)
{
	perf_test_require(perf_test_host_sees_frames(), "a host that sees guest memory");
	return stack_guest_create(&cfg);
}

static struct perf_event_attr stack_attr(unsigned int size)
{
	struct perf_event_attr attr = perf_test_attr();

	attr.sample_type |= PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK;
	attr.sample_stack_guest = size;
	return attr;
}

static void fresh_sample(struct perf_sampler *sampler, struct stack_guest *g,
			 struct perf_sample *sample)
{
	perf_sampler_drain(sampler);
	perf_sampler_next_guest(sampler, g->vcpu, sample);
}

static gva_t get_sp(struct stack_guest *g)
{
	struct perf_event_attr attr = stack_attr(0);
	struct perf_sampler *sampler = perf_sampler_open(&attr);
	struct perf_sample sample;
	gva_t sp;

	perf_sampler_next_guest(sampler, g->vcpu, &sample);
	sp = sample.regs[SP_INDEX];
	perf_sampler_close(sampler);
	return sp;
}

/* Give each word that the guest has not written a value of its own. */
static void fill_stack(struct stack_guest *g, gva_t sp, size_t size)
{
	gva_t gva;

	stack_guest_populate(g, sp, size);
	for (gva = sp; gva < sp + size; gva += sizeof(u64)) {
		u64 *word = stack_guest_hva(g, gva);

		if (!*word && gva < stack_guest_record(g, g->cfg.depth))
			*word = ~gva;
	}
}

static void expect_stack(struct stack_guest *g, unsigned int asked, unsigned int size)
{
	struct perf_event_attr attr = stack_attr(asked);
	struct perf_sampler *sampler = perf_sampler_open(&attr);
	struct perf_sample sample;
	int round, i;

	/* Enough for large records to wrap around the ring buffer. */
	for (round = 0; round < 20; round++) {
		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		TEST_ASSERT_EQ(sample.stack_size, size);
		for (i = 0; i < size / sizeof(u64); i++)
			TEST_ASSERT_EQ(sample.stack[i],
				       *(u64 *)stack_guest_hva(g, sample.regs[SP_INDEX] + 8 * i));
	}
	perf_sampler_close(sampler);
}

static void test_stack_sizes(const void *arg)
{
	static const int sizes[] = { 0, 8, SZ_2K, SZ_4K + 8, PERF_GUEST_STACK_MAX };
	struct stack_guest *g = create_guest((struct stack_config) { .depth = DEEP });
	int i;

	fill_stack(g, get_sp(g), PERF_GUEST_STACK_MAX);
	for (i = 0; i < ARRAY_SIZE(sizes); i++)
		expect_stack(g, sizes[i], sizes[i]);
}

static void test_stack_aligned(const void *arg)
{
	struct stack_guest *g = create_guest((struct stack_config) { .depth = DEEP });
	gva_t sp = get_sp(g);
	unsigned int size;

	fill_stack(g, sp, PERF_GUEST_STACK_MAX);
	for (size = sizeof(u64); size <= PERF_GUEST_STACK_MAX; size *= 8)
		expect_stack(g, size | PERF_GUEST_STACK_ALIGNED, align_up(sp, size) - sp);
}

static void test_stack_ends(const void *arg)
{
	struct stack_guest *g = create_guest((struct stack_config) { .depth = DEEP });
	gva_t sp = get_sp(g), page = align_down(sp, getpagesize());
	size_t size = getpagesize();

	perf_test_require(size == SZ_4K, "4K pages");
	fill_stack(g, sp, PERF_GUEST_STACK_MAX);

	*(u64 *)addr_gpa2hva(g->vm, stack_guest_entry(g, page + 5 * size, 0)) = 0;
	expect_stack(g, PERF_GUEST_STACK_MAX, page + 5 * size - sp);

	stack_guest_map(g, page + 4 * size, SZ_1G, 0);
	expect_stack(g, PERF_GUEST_STACK_MAX, page + 4 * size - sp);

	perf_test_make_device(stack_guest_hva(g, page + 3 * size));
	expect_stack(g, PERF_GUEST_STACK_MAX, page + 3 * size - sp);

	TEST_ASSERT_EQ(madvise(stack_guest_hva(g, page + 2 * size), size, MADV_DONTNEED), 0);
	expect_stack(g, PERF_GUEST_STACK_MAX, page + 2 * size - sp);

	*(u64 *)addr_gpa2hva(g->vm, stack_guest_entry(g, page, 0)) = 0;
	expect_stack(g, PERF_GUEST_STACK_MAX, 0);
}

static void test_stack_user(const void *arg)
{
	expect_stack(create_guest((struct stack_config) { .depth = DEEP, .user = true }), SZ_2K, 0);
}

static void test_stack_errors(const void *arg)
{
	struct perf_event_attr attr = stack_attr(12);

	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);
	attr = stack_attr(PERF_GUEST_STACK_MAX + 8);
	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);
	attr = stack_attr(24 | PERF_GUEST_STACK_ALIGNED);
	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);
	attr = stack_attr(PERF_GUEST_STACK_ALIGNED);
	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);
	attr = stack_attr(8);
	TEST_ASSERT_EQ(perf_open_errno(&attr), 0);
	attr.sample_type &= ~PERF_SAMPLE_GUEST_STACK;
	TEST_ASSERT_EQ(perf_open_errno(&attr), EINVAL);
}

static struct perf_sampler *open_reader(void)
{
	struct perf_event_attr attr = perf_test_attr();

	attr.sample_type |= PERF_SAMPLE_GUEST_READS;
	return perf_sampler_open(&attr);
}

static int try_reads(struct perf_sampler *sampler, struct perf_guest_reads reads)
{
	int error;

	reads.pid = reads.pid ?: getpid();
	reads.cookie = reads.cookie ?: COOKIE;
	error = ioctl(sampler->fd, PERF_EVENT_IOC_SET_GUEST_READS, &reads) ? errno : 0;
	errno = 0;
	return error;
}

#define set_reads(sampler, ...) \
	TEST_ASSERT_EQ(try_reads(sampler, (struct perf_guest_reads) { __VA_ARGS__ }), 0)

#define refuse_reads(sampler, error, ...) \
	TEST_ASSERT_EQ(try_reads(sampler, (struct perf_guest_reads) { __VA_ARGS__ }), error)

static void __expect_reads(struct perf_sampler *sampler, struct stack_guest *g,
			   const u64 *values, unsigned int nr)
{
	struct perf_sample sample;

	fresh_sample(sampler, g, &sample);
	TEST_ASSERT_EQ(sample.nr_reads, nr);
	while (nr--)
		TEST_ASSERT(sample.reads[nr] == values[nr], "Value %u is %#lx, not %#lx",
			    nr, sample.reads[nr], values[nr]);
}

#define expect_reads(sampler, g, ...) do {					\
	const u64 values[] = { __VA_ARGS__ };					\
										\
	__expect_reads(sampler, g, values, ARRAY_SIZE(values));			\
} while (0)

#ifdef __aarch64__
#define POINTER_TAG	(0x5aUL << 56)
#else
#define POINTER_TAG	0
#endif

/* Walk some frames by reads alone. */
static void test_reads(const void *user)
{
	struct stack_guest *g = create_guest((struct stack_config) { .depth = 5, .user = user });
	const s64 fp = -STACK_FP_BIAS, ra = fp + sizeof(u64);
	struct perf_sampler *sampler = open_reader();
	struct perf_guest_reads reads = { .nr_kernel = 1, .nr_user = 1 };
	const struct perf_guest_read list[PERF_GUEST_READS_MAX] = {
		REG(FP_INDEX, fp), REG(FP_INDEX, ra), READ(0, fp), READ(0, ra), READ(2, ra),
		AT(stack_guest_record(g, 3) ^ POINTER_TAG), READ(5, ra),
		/* Unaligned, and across a page on most architectures. */
		AT(stack_guest_record(g, 4) + 4),
	};

	memcpy(user ? reads.user : reads.kernel, list, sizeof(list));
	*(user ? &reads.nr_user : &reads.nr_kernel) = ARRAY_SIZE(list);
	TEST_ASSERT_EQ(try_reads(sampler, reads), 0);

	expect_reads(sampler, g, COOKIE, stack_guest_fp(g, 1), stack_guest_caller(g, 0),
		     stack_guest_fp(g, 2), stack_guest_caller(g, 1), stack_guest_caller(g, 2),
		     stack_guest_fp(g, 4), stack_guest_caller(g, 4),
		     stack_guest_fp(g, 5) >> 32 | stack_guest_caller(g, 4) << 32);
}

static void test_reads_fail(const void *arg)
{
	struct stack_guest *g = create_guest((struct stack_config) { .depth = 5 });
	gva_t good = stack_guest_record(g, 0), bad = g->base + SZ_512M;
	struct perf_sampler *sampler = open_reader();

	set_reads(sampler, .nr_kernel = 3, .kernel = { AT(good), AT(bad), AT(good) });
	expect_reads(sampler, g, COOKIE, stack_guest_fp(g, 1));

	stack_guest_populate(g, bad, 8);
	*(u64 *)stack_guest_hva(g, bad) = 42;
	expect_reads(sampler, g, COOKIE, stack_guest_fp(g, 1), 42, stack_guest_fp(g, 1));

	perf_test_make_device((void *)align_down((u64)stack_guest_hva(g, bad), getpagesize()));
	expect_reads(sampler, g, COOKIE, stack_guest_fp(g, 1));

	/* Entry code is in kernel mode, with the state of user mode. */
	set_reads(sampler, .nr_kernel = 2, .kernel = { AT(good), AT(bad) },
		  .nr_user = 1, .user = { AT(good + 8) });
	expect_reads(sampler, g, COOKIE, stack_guest_caller(g, 0));
}

/* Under PTI the tables of user mode do not map what perf is after. */
static void test_reads_root(const void *arg)
{
	struct stack_guest *kernel = create_guest((struct stack_config) { .depth = 1 });
	struct stack_guest *user = create_guest((struct stack_config) {
		.depth = 1, .user = true, .vm = kernel->vm,
	});
	struct perf_event_attr attr = stack_attr(0);
	gva_t gva = stack_guest_record(kernel, 0);
	struct perf_sampler *sampler;
	struct perf_sample sample;
	u64 root;

	attr.sample_type |= PERF_SAMPLE_GUEST_READS;
	sampler = perf_sampler_open(&attr);
	fresh_sample(sampler, kernel, &sample);
	root = sample.regs[ROOT_INDEX];

#ifdef __aarch64__
	/* Nothing stands in for TCR_EL1, where this guest's upper half differs. */
	vcpu_set_reg(user->vcpu, KVM_ARM64_SYS_REG(SYS_TCR_EL1),
		     (vcpu_get_reg(user->vcpu, KVM_ARM64_SYS_REG(SYS_TCR_EL1)) & ~GENMASK(31, 16)) |
		     (sample.regs[PERF_GUEST_ARM64_TCR_EL1] & GENMASK(31, 16)));
#endif
	set_reads(sampler, .nr_user = 1, .user = { AT(gva) });
	expect_reads(sampler, user, COOKIE);

	set_reads(sampler, .root = root, .nr_user = 1, .user = { AT(gva) });
	expect_reads(sampler, user, COOKIE, stack_guest_fp(kernel, 1));

	/* Kernel mode goes by its live tables. */
	set_reads(sampler, .root = root + SZ_1M, .nr_kernel = 1, .kernel = { AT(gva) });
	expect_reads(sampler, kernel, COOKIE, stack_guest_fp(kernel, 1));
}

static pid_t fork_idler(void)
{
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	return pid;
}

static void test_reads_scope(const void *arg)
{
	struct stack_guest *g = create_guest((struct stack_config) { .depth = 5 });
	struct perf_sampler *sampler = open_reader(), *other = open_reader();
	gva_t gva = stack_guest_record(g, 0);

	expect_reads(sampler, g);
	set_reads(sampler, .pid = fork_idler(), .nr_kernel = 1, .kernel = { AT(gva) });
	expect_reads(sampler, g);

	set_reads(sampler, .nr_kernel = 1, .kernel = { AT(gva) });
	expect_reads(sampler, g, COOKIE, stack_guest_fp(g, 1));
	expect_reads(other, g);

	set_reads(sampler, .cookie = 7, .nr_kernel = 1, .kernel = { AT(gva + 8) });
	expect_reads(sampler, g, 7, stack_guest_caller(g, 0));

	refuse_reads(sampler, EINVAL, .nr_kernel = 1, .kernel = { READ(0, 0) });
	expect_reads(sampler, g, 7, stack_guest_caller(g, 0));

	set_reads(sampler);
	expect_reads(sampler, g);
}

static struct perf_sampler *inherited;

static void *expect_in_thread(void *arg)
{
	struct stack_guest *g = arg;

	set_reads(inherited, .nr_kernel = 1, .kernel = { AT(stack_guest_record(g, 0)) });
	expect_reads(inherited, g, COOKIE, stack_guest_fp(g, 1));
	return NULL;
}

static void test_reads_inherit(const void *arg)
{
	struct stack_guest *g = create_guest((struct stack_config) { .depth = 5 });
	struct perf_event_attr attr = perf_test_attr();
	pthread_t thread;

	attr.sample_type |= PERF_SAMPLE_GUEST_READS;
	attr.inherit = 1;
	inherited = __perf_sampler_open(&attr, 0, pin_self_to_any_cpu(), -1, SZ_64K);
	TEST_ASSERT(inherited, __KVM_SYSCALL_ERROR("perf_event_open()", -1));
	kvm_pthread_create(&thread, NULL, expect_in_thread, g);
	kvm_pthread_join(thread, NULL);
}

static void test_reads_errors(const void *arg)
{
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sampler *sampler = open_reader();

	refuse_reads(perf_sampler_open(&attr), EINVAL, .nr_kernel = 1);
	refuse_reads(sampler, EINVAL, .nr_kernel = PERF_GUEST_READS_MAX + 1);
	refuse_reads(sampler, EINVAL, .nr_user = PERF_GUEST_READS_MAX + 1);
	refuse_reads(sampler, EINVAL, .nr_kernel = 1, .kernel = { { PERF_GUEST_BASE_READ + 1 } });
	refuse_reads(sampler, EINVAL, .nr_kernel = 1, .kernel = { { PERF_GUEST_BASE_NONE, 1 } });
	refuse_reads(sampler, EINVAL, .nr_kernel = 1, .kernel = { REG(NR_REGS, 0) });
	refuse_reads(sampler, EINVAL, .nr_user = 2, .user = { AT(0), READ(1, 0) });
	set_reads(sampler, .nr_user = 2, .user = { REG(NR_REGS - 1, 0), READ(0, 0) });
	refuse_reads(sampler, ESRCH, .pid = -1, .nr_kernel = 1);
	refuse_reads(sampler, ESRCH, .pid = INT_MAX, .nr_kernel = 1);
	TEST_ASSERT(ioctl(sampler->fd, PERF_EVENT_IOC_SET_GUEST_READS, NULL) && errno == EFAULT,
		    "NULL was accepted");
}

static void test_reads_ptrace(const void *arg)
{
	struct perf_sampler *sampler = open_reader();
	pid_t pid;

	/* The child inherits this. */
	prctl(PR_SET_DUMPABLE, 0);
	pid = fork_idler();

	perf_set_capabilities(BIT_ULL(CAP_PERFMON));
	refuse_reads(sampler, EACCES, .pid = pid, .nr_kernel = 1);
	perf_set_capabilities(BIT_ULL(CAP_SYS_PTRACE));
	set_reads(sampler, .pid = pid, .nr_kernel = 1);
}

static void cases(void)
{
	perf_test_case(test_stack_sizes, NULL, "stack: sizes");
	perf_test_case(test_reads, NULL, "reads: kernel");
	perf_test_case(test_reads, "user", "reads: user");
	if (!perf_test_event_is_clock())
		return;

	perf_test_case(test_stack_ends, NULL, "stack: ends at the first unreadable page");
	perf_test_case(test_stack_aligned, NULL, "stack: ends at a multiple of its size");
	perf_test_case(test_stack_user, NULL, "stack: none in user mode");
	perf_test_case(test_stack_errors, NULL, "stack: bad sizes");
	perf_test_case(test_reads_fail, NULL, "reads: end at the first that fails");
	perf_test_case(test_reads_root, NULL, "reads: another root");
	perf_test_case(test_reads_scope, NULL, "reads: set, replace and remove");
	perf_test_case(test_reads_inherit, NULL, "reads: inherited events");
	perf_test_case(test_reads_errors, NULL, "reads: bad lists");
	perf_test_case(test_reads_ptrace, NULL, "reads: ptrace access");
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
