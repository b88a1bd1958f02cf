// SPDX-License-Identifier: GPL-2.0-only
/* Check who gets to see a guest's frames, and who can keep them from it. */
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/userfaultfd.h>
#include <sys/wait.h>

#include "perf_test.h"

#define DEPTH		20
#define NR_SAMPLES	10

#define OWNER_SWITCH	"/proc/self/guest_introspection"

static struct stack_guest *create_guest(bool user)
{
	perf_test_require(perf_test_host_sees_frames(), "a host that walks frames");
	return stack_guest_create(&(struct stack_config) { .user = user, .depth = DEPTH });
}

static bool is_guest_address(struct stack_guest *g, u64 ip)
{
	return ip >= g->code && ip < g->loop_end;
}

static void assert_no_guest_address(struct stack_guest *g, const u64 *ips, size_t nr)
{
	bool own = false;
	size_t i;

	for (i = 0; i < nr; i++) {
		own |= ips[i] == PERF_CONTEXT_USER;

		/*
		 * This process has no frame pointers, so its own chain can be any
		 * of its data.  That includes where the guest starts and spins.
		 */
		if (own && (ips[i] == g->code || stack_guest_in_loop(g, ips[i])))
			continue;
		TEST_ASSERT(!is_guest_address(g, ips[i]), "Entry %zu is the guest's", i);
	}
}

static void expect_frames(struct perf_sampler *sampler, struct stack_guest *g, bool refused)
{
	struct perf_sample sample;
	int i;

	perf_sampler_drain(sampler);

	for (i = 0; i < NR_SAMPLES; i++) {
		perf_sampler_next_guest(sampler, g->vcpu, &sample);
		TEST_ASSERT(stack_guest_chain_is(g, &sample, refused ? 0 : DEPTH),
			    "A chain of %lu entries", sample.nr_ips);
		TEST_ASSERT_EQ(sample.info.flags,
			       PERF_GUEST_VALID | (refused ? PERF_GUEST_REFUSED : 0));
		TEST_ASSERT_EQ(sample.info.chain_end,
			       refused ? PERF_GUEST_END_NONE : PERF_GUEST_END_ROOT);

		if (sampler->attr.sample_type & PERF_SAMPLE_GUEST_REGS)
			TEST_ASSERT_EQ(!sample.nr_regs, refused);
		if (sampler->attr.sample_type & PERF_SAMPLE_GUEST_STACK)
			TEST_ASSERT_EQ(!sample.stack_size, refused);
	}
}

static void test_privilege(const void *arg)
{
	struct perf_event_attr plain = perf_test_attr(), frames, info;
	struct stack_guest *g = create_guest(true);

	/* Leave out the host's kernel, so that only the guest can be the reason. */
	plain.exclude_kernel = 1;
	plain.exclude_callchain_kernel = 1;
	plain.guest_callchain = 0;
	plain.sample_type &= ~PERF_SAMPLE_GUEST_INFO;
	frames = plain;
	frames.guest_callchain = 1;
	info = plain;
	info.sample_type |= PERF_SAMPLE_GUEST_INFO;

	perf_test_require(perf_set_sysctl("perf_event_paranoid", 2), "root");
	perf_set_capabilities(0);
	TEST_ASSERT_EQ(perf_open_errno(&plain), 0);
	TEST_ASSERT_EQ(perf_open_errno(&frames), EACCES);
	TEST_ASSERT_EQ(perf_open_errno(&info), EACCES);

	frames.sample_type = info.sample_type;
	perf_set_capabilities(BIT_ULL(CAP_PERFMON));
	expect_frames(perf_sampler_open(&frames), g, false);

	perf_set_capabilities(-1);
	perf_set_sysctl("perf_event_paranoid", 1);
	perf_set_capabilities(0);
	expect_frames(perf_sampler_open(&frames), g, false);
}

/* No sample of @attr may tell where the guest is, but for its IP if @ip_shows. */
static void expect_hidden(struct stack_guest *g, struct perf_event_attr *attr, bool ip_shows)
{
	/* A clock, as a PMU may have just one counter for the event. */
	struct perf_event_attr all = perf_sampler_attr();
	struct perf_sampler *control = perf_sampler_open(&all);
	struct perf_sampler *sampler = perf_sampler_open(attr);
	struct perf_sample sample;
	bool ip_seen = false;
	int i;

	perf_sampler_enable(sampler);
	for (i = 0; i < 3 * NR_SAMPLES || ip_seen != ip_shows; i++) {
		TEST_ASSERT(i < 1000 && (ip_shows || !ip_seen), "The IP is wrongly %s",
			    ip_seen ? "shown" : "hidden");
		perf_sampler_next_guest(control, g->vcpu, &sample);
		while (perf_sampler_read_sample(sampler, &sample)) {
			ip_seen |= is_guest_address(g, sample.ip);
			assert_no_guest_address(g, sample.ips, sample.nr_ips);
		}
	}
	perf_sampler_close(sampler);
	perf_sampler_close(control);
}

static void test_exclude_callchain(const void *user)
{
	struct perf_event_attr attr = perf_test_attr();
	struct stack_guest *g = create_guest(user);

	attr.exclude_callchain_user = !!user;
	attr.exclude_callchain_kernel = !user;
	expect_hidden(g, &attr, true);

	attr.exclude_callchain_user = !user;
	attr.exclude_callchain_kernel = !!user;
	expect_frames(perf_sampler_open(&attr), g, false);
}

static void test_exclude_kernel(const void *arg)
{
	struct perf_event_attr attr = perf_test_attr();

	attr.exclude_kernel = 1;
	expect_hidden(create_guest(false), &attr, false);
}

static void test_exclude_guest(const void *arg)
{
	struct perf_event_attr attr = perf_test_attr();

	attr.exclude_guest = 1;
	expect_hidden(create_guest(false), &attr, false);
}

static struct perf_sampler *open_introspecting(void)
{
	struct perf_event_attr attr = perf_test_attr();

	attr.sample_type |= PERF_SAMPLE_GUEST_REGS | PERF_SAMPLE_GUEST_STACK;
	attr.sample_stack_guest = 64;
	return perf_sampler_open(&attr);
}

static int write_switch(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY);
	int error = fd < 0 || write(fd, value, strlen(value)) < 0 ? errno : 0;

	close(fd);
	errno = 0;
	return error;
}

/* A shell is a fork and an exec away. */
static bool switch_is_on_in_shell(void)
{
	return !system("read on <" OWNER_SWITCH " && test $on = 1");
}

static void test_owner_switch(const void *arg)
{
	struct stack_guest *g = create_guest(false);
	struct perf_sampler *sampler = open_introspecting();

	TEST_ASSERT(switch_is_on_in_shell(), "Introspection is off to begin with");
	expect_frames(sampler, g, false);

	perf_set_capabilities(0);
	TEST_ASSERT_EQ(write_switch(OWNER_SWITCH, "0\n"), 0);
	perf_set_capabilities(-1);
	expect_frames(sampler, g, true);

	TEST_ASSERT_EQ(write_switch(OWNER_SWITCH, "1\n"), EPERM);
	TEST_ASSERT(!switch_is_on_in_shell(), "A child got out of the refusal");
	expect_frames(open_introspecting(), create_guest(false), true);
}

/* Another process may throw a VMM's switch only if it has the same owner. */
static void throw_parents_switch(uid_t uid, int error)
{
	char path[64];
	int status;

	snprintf(path, sizeof(path), "/proc/%d/guest_introspection", getpid());
	if (!fork()) {
		TEST_ASSERT_EQ(write_switch(OWNER_SWITCH, "0"), 0);
		perf_test_require(!setuid(uid), "root");
		TEST_ASSERT_EQ(write_switch(path, "0"), error);
		exit(KSFT_PASS);
	}
	wait(&status);
	perf_test_require(WEXITSTATUS(status) != KSFT_SKIP, "another user");
	TEST_ASSERT_EQ(status, 0);
}

static void test_switch_from_outside(const void *arg)
{
	struct stack_guest *g = create_guest(false);
	struct perf_sampler *sampler = open_introspecting();

	throw_parents_switch(getuid() + 1, EACCES);
	expect_frames(sampler, g, false);
	throw_parents_switch(getuid(), 0);
	expect_frames(sampler, g, true);
}

static void *refuse_on_fault(void *uffd)
{
	struct uffd_msg msg;

	TEST_ASSERT_EQ(read((long)uffd, &msg, sizeof(msg)), sizeof(msg));
	TEST_ASSERT_EQ(write_switch(OWNER_SWITCH, "0"), 0);
	close((long)uffd);
	return NULL;
}

/* execve() has made the new mm by the time that it faults on an argument. */
static void test_switch_during_exec(const void *arg)
{
	char *page = kvm_mmap(getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct uffdio_register reg = { { (u64)page, getpagesize() }, UFFDIO_REGISTER_MODE_MISSING };
	long uffd = syscall(__NR_userfaultfd, O_CLOEXEC);
	pthread_t thread;

	perf_test_require(uffd >= 0, "userfaultfd");
	TEST_ASSERT_EQ(ioctl(uffd, UFFDIO_API, &(struct uffdio_api) { UFFD_API }), 0);
	TEST_ASSERT_EQ(ioctl(uffd, UFFDIO_REGISTER, &reg), 0);
	kvm_pthread_create(&thread, NULL, refuse_on_fault, (void *)uffd);

	execl("/bin/sh", "sh", "-c", "read on <" OWNER_SWITCH " && test $on = 0", page, NULL);
	TEST_FAIL("execl() failed");
}

static void test_host_switch(const void *arg)
{
	struct stack_guest *g = create_guest(false);
	struct perf_sampler *sampler = open_introspecting();

	expect_frames(sampler, g, false);
	perf_test_require(perf_set_sysctl(HOST_SWITCH, 0), "root");
	expect_frames(sampler, g, true);
	expect_frames(open_introspecting(), create_guest(false), true);

	perf_set_sysctl(HOST_SWITCH, 1);
	expect_frames(sampler, g, false);
}

#define BPF_DEPTH	32

struct bpf_result {
	u64 runs;
	s64 stack_id;
	u64 stack[BPF_DEPTH];
};

static int bpf(int cmd, union bpf_attr *attr)
{
	return syscall(__NR_bpf, cmd, attr, sizeof(*attr));
}

static int create_map(u32 type, u32 value_size)
{
	int fd = bpf(BPF_MAP_CREATE, &(union bpf_attr) {
		.map_type = type, .key_size = 4, .value_size = value_size, .max_entries = 1,
	});

	perf_test_require(fd >= 0, "BPF");
	return fd;
}

static int lookup(int map, u32 key, void *value)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.key = (u64)&key;
	attr.value = (u64)value;
	return bpf(BPF_MAP_LOOKUP_ELEM, &attr);
}

/* Ask both helpers for the stack, and let the sample through. */
static int load_program(int results, int stacks, int flags)
{
	const struct bpf_insn insns[] = {
		BPF_MOV64_REG(BPF_REG_6, BPF_REG_1),
		BPF_LD_MAP_VALUE(BPF_REG_7, results, 0),

		BPF_MOV64_REG(BPF_REG_2, BPF_REG_7),
		BPF_ALU64_IMM(BPF_ADD, BPF_REG_2, offsetof(struct bpf_result, stack)),
		BPF_MOV64_IMM(BPF_REG_3, BPF_DEPTH * sizeof(u64)),
		BPF_MOV64_IMM(BPF_REG_4, flags),
		BPF_EMIT_CALL(BPF_FUNC_get_stack),

		BPF_MOV64_REG(BPF_REG_1, BPF_REG_6),
		BPF_LD_MAP_FD(BPF_REG_2, stacks),
		BPF_MOV64_IMM(BPF_REG_3, flags | BPF_F_REUSE_STACKID),
		BPF_EMIT_CALL(BPF_FUNC_get_stackid),
		BPF_STX_MEM(BPF_DW, BPF_REG_7, BPF_REG_0, offsetof(struct bpf_result, stack_id)),

		BPF_ST_MEM(BPF_DW, BPF_REG_7, offsetof(struct bpf_result, runs), 1),
		BPF_MOV64_IMM(BPF_REG_0, 1),
		BPF_EXIT_INSN(),
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (u64)insns;
	attr.insn_cnt = ARRAY_SIZE(insns);
	attr.license = (u64)"GPL";
	return bpf(BPF_PROG_LOAD, &attr);
}

static void check_bpf_helpers(struct stack_guest *g, int flags)
{
	int results = create_map(BPF_MAP_TYPE_ARRAY, sizeof(struct bpf_result));
	int stacks = create_map(BPF_MAP_TYPE_STACK_TRACE, BPF_DEPTH * sizeof(u64));
	int program = load_program(results, stacks, flags);
	struct perf_event_attr attr = perf_test_attr();
	struct perf_sampler *sampler;
	struct bpf_result result;

	TEST_ASSERT(program >= 0, __KVM_SYSCALL_ERROR("BPF_PROG_LOAD", program));

	/* So that the program's last run is on a guest's sample. */
	attr.exclude_host = 1;
	sampler = perf_sampler_open(&attr);
	TEST_ASSERT_EQ(ioctl(sampler->fd, PERF_EVENT_IOC_SET_BPF, program), 0);
	expect_frames(sampler, g, false);

	TEST_ASSERT(!lookup(results, 0, &result) && result.runs, "The program never ran");
	assert_no_guest_address(g, result.stack, BPF_DEPTH);
	TEST_ASSERT_EQ(result.stack_id, -EFAULT);
}

static void test_bpf(const void *user)
{
	struct stack_guest *g = create_guest(user);

	check_bpf_helpers(g, 0);
	check_bpf_helpers(g, BPF_F_USER_STACK);
}

static void cases(void)
{
	perf_test_case(test_exclude_callchain, NULL, "exclude_callchain_kernel");
	perf_test_case(test_exclude_callchain, "user", "exclude_callchain_user");
	perf_test_case(test_exclude_kernel, NULL, "exclude_kernel");
	perf_test_case(test_exclude_guest, NULL, "exclude_guest");
	perf_test_case(test_owner_switch, NULL, "the owner's switch");
	perf_test_case(test_switch_from_outside, NULL, "the owner's switch, from outside");
	perf_test_case(test_switch_during_exec, NULL, "the owner's switch, during exec");
	perf_test_case(test_host_switch, NULL, "the host's switch");

	/* These rely on filters that a PMU need not have. */
	if (!perf_test_event_is_clock())
		return;

	perf_test_case(test_privilege, NULL, "privilege");
	perf_test_case(test_bpf, NULL, "BPF stack helpers, kernel");
	perf_test_case(test_bpf, "user", "BPF stack helpers, user");
}

int main(int argc, char *argv[])
{
	perf_test_main(argc, argv, cases);
}
