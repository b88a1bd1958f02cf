// SPDX-License-Identifier: GPL-2.0
/* KUnit tests of how samples are classed, against a mock hypervisor. */
#include <kunit/test.h>
#include <linux/perf_event.h>

#define GUEST_IP	0x1234
#define GUEST_CALLER	0x5678

struct fixture {
	struct perf_guest_info_callbacks *real;
	struct perf_event *event;
	struct perf_sample_data data;
	struct perf_event_header header;
	struct pt_regs regs;
	u64 chain[3];
	u64 chain_nr;
};

/* Only this thread is in the guest, and only while it takes a sample. */
static struct task_struct *mock_thread;
static unsigned int mock_state;
static unsigned long mock_ip;

static unsigned int mock_get_state(void)
{
	return current == mock_thread ? mock_state : 0;
}

static unsigned long mock_get_ip(void)
{
	return mock_ip;
}

static void mock_sample(struct perf_guest_sample *sample)
{
	if (sample->chain)
		perf_callchain_store(sample->chain, GUEST_CALLER);
}

static struct perf_guest_info_callbacks mock_callbacks = {
	.state	= mock_get_state,
	.get_ip	= mock_get_ip,
	.sample	= mock_sample,
};

static void open_event(struct kunit *test, u64 config, bool exclude_guest, bool exclude_kernel)
{
	struct fixture *f = test->priv;
	struct perf_event_attr attr = {
		.type			= PERF_TYPE_SOFTWARE,
		.size			= sizeof(attr),
		.config			= config,
		.sample_period		= NSEC_PER_SEC,
		.sample_type		= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN,
		.sample_max_stack	= 2,
		.disabled		= 1,
		.guest_callchain	= 1,
		.exclude_guest		= exclude_guest,
		.exclude_kernel		= exclude_kernel,
	};
	struct perf_event *event = perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
	f->event = event;
}

/* @driver does what a PMU's driver would before it hands the sample over. */
static void take_sample(struct fixture *f, void (*driver)(struct fixture *f))
{
	guard(irqsave)();
	guard(rcu)();

	perf_fetch_caller_regs(&f->regs);
#ifdef CONFIG_X86
	f->regs.flags |= PERF_EFLAGS_EXACT;
#endif
	mock_thread = current;
	perf_sample_data_init(&f->data, 0, 1);
	if (driver)
		driver(f);
	perf_prepare_sample(&f->data, f->event, &f->regs);
	perf_prepare_header(&f->header, &f->data, f->event, &f->regs);
	mock_thread = NULL;

	f->chain_nr = f->data.callchain->nr;
	memcpy(f->chain, f->data.callchain->ip,
	       min(f->chain_nr, ARRAY_SIZE(f->chain)) * sizeof(u64));
}

static void expect_host(struct kunit *test)
{
	u16 exact = IS_ENABLED(CONFIG_X86) ? PERF_RECORD_MISC_EXACT_IP : 0;
	struct fixture *f = test->priv;

	KUNIT_EXPECT_EQ(test, f->header.misc, PERF_RECORD_MISC_KERNEL | exact);
	KUNIT_EXPECT_EQ(test, f->data.ip, instruction_pointer(&f->regs));
	KUNIT_ASSERT_GE(test, f->chain_nr, 2);
	KUNIT_EXPECT_EQ(test, f->chain[0], PERF_CONTEXT_KERNEL);
	KUNIT_EXPECT_TRUE(test, kernel_text_address(f->chain[1]));
}

/* Which also means that the IP is not called exact. */
static void expect_guest(struct kunit *test, u16 misc, u64 marker)
{
	struct fixture *f = test->priv;

	KUNIT_EXPECT_EQ(test, f->header.misc, misc);
	KUNIT_EXPECT_EQ(test, f->data.ip, mock_ip);
	KUNIT_ASSERT_EQ(test, f->chain_nr, 3);
	KUNIT_EXPECT_EQ(test, f->chain[0], marker);
	KUNIT_EXPECT_EQ(test, f->chain[1], mock_ip);
	KUNIT_EXPECT_EQ(test, f->chain[2], GUEST_CALLER);
}

static void test_guest_kernel(struct kunit *test)
{
	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, false);
	take_sample(test->priv, NULL);
	expect_guest(test, PERF_RECORD_MISC_GUEST_KERNEL, PERF_CONTEXT_GUEST_KERNEL);
}

static void test_guest_user(struct kunit *test)
{
	mock_state |= PERF_GUEST_USER;
	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, true);
	take_sample(test->priv, NULL);
	expect_guest(test, PERF_RECORD_MISC_GUEST_USER, PERF_CONTEXT_GUEST_USER);
}

static void test_exclude_guest(struct kunit *test)
{
	open_event(test, PERF_COUNT_SW_CPU_CLOCK, true, false);
	take_sample(test->priv, NULL);
	expect_host(test);
}

static void test_synchronous_event(struct kunit *test)
{
	open_event(test, PERF_COUNT_SW_PAGE_FAULTS, false, false);
	take_sample(test->priv, NULL);
	expect_host(test);
}

static void pebs(struct fixture *f)
{
	perf_sample_set_host(&f->data);
	perf_sample_save_callchain(&f->data, f->event, &f->regs);
}

static void test_pebs_record(struct kunit *test)
{
	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, false);
	take_sample(test->priv, pebs);
	expect_host(test);
}

static void ibs_in_host(struct fixture *f)
{
	perf_sample_classify_ip(&f->data, instruction_pointer(&f->regs));
	perf_sample_save_callchain(&f->data, f->event, &f->regs);
}

static void ibs_in_guest(struct fixture *f)
{
	perf_sample_classify_ip(&f->data, GUEST_IP - 4);
	perf_sample_save_callchain(&f->data, f->event, &f->regs);
}

static void test_ibs_record(struct kunit *test)
{
	struct fixture *f = test->priv;

	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, false);
	take_sample(test->priv, ibs_in_host);
	expect_host(test);

	take_sample(test->priv, ibs_in_guest);
	expect_guest(test, PERF_RECORD_MISC_GUEST_KERNEL, PERF_CONTEXT_GUEST_KERNEL);

	/* A guest whose text is where the host's is. */
	mock_ip = (unsigned long)perf_prepare_sample;
	take_sample(test->priv, ibs_in_host);
	expect_guest(test, PERF_RECORD_MISC_GUEST_KERNEL, PERF_CONTEXT_GUEST_KERNEL);

	/* Or may be, as its IP is secret. */
	mock_ip = 0;
	take_sample(f, ibs_in_host);
	KUNIT_EXPECT_EQ(test, f->header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
			PERF_RECORD_MISC_GUEST_KERNEL);
}

static void test_skid_into_guest_kernel(struct kunit *test)
{
	struct fixture *f = test->priv;

	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, true);
	take_sample(f, NULL);
	KUNIT_EXPECT_EQ(test, f->data.ip, 0);
	KUNIT_EXPECT_EQ(test, f->chain_nr, 0);
}

static void test_secret_ip(struct kunit *test)
{
	struct fixture *f = test->priv;

	mock_ip = 0;
	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, false);
	take_sample(f, NULL);
	KUNIT_EXPECT_EQ(test, f->header.misc, PERF_RECORD_MISC_GUEST_KERNEL);
	KUNIT_EXPECT_EQ(test, f->chain_nr, 0);
}

static void test_ip_is_a_marker(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!IS_ENABLED(CONFIG_64BIT))
		kunit_skip(test, "no 32-bit address is a marker");

	mock_ip = (unsigned long)PERF_CONTEXT_KERNEL;
	open_event(test, PERF_COUNT_SW_CPU_CLOCK, false, false);
	take_sample(f, NULL);
	KUNIT_ASSERT_EQ(test, f->chain_nr, 1);
	KUNIT_EXPECT_EQ(test, f->chain[0], PERF_CONTEXT_GUEST_KERNEL);
	KUNIT_EXPECT_EQ(test, f->data.guest.info.chain_end, PERF_GUEST_END_MARKER);
}

static int guest_test_init(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	if (!f)
		return -ENOMEM;

	test->priv = f;
	mock_state = PERF_GUEST_ACTIVE;
	mock_ip = GUEST_IP;

	f->real = rcu_dereference_protected(perf_guest_cbs, true);
	if (f->real)
		perf_unregister_guest_info_callbacks(f->real);
	perf_register_guest_info_callbacks(&mock_callbacks);
	return 0;
}

static void guest_test_exit(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!f)
		return;

	if (f->event)
		perf_event_release_kernel(f->event);

	perf_unregister_guest_info_callbacks(&mock_callbacks);
	if (f->real)
		perf_register_guest_info_callbacks(f->real);
}

static struct kunit_case guest_test_cases[] = {
	KUNIT_CASE(test_guest_kernel),
	KUNIT_CASE(test_guest_user),
	KUNIT_CASE(test_exclude_guest),
	KUNIT_CASE(test_synchronous_event),
	KUNIT_CASE(test_pebs_record),
	KUNIT_CASE(test_ibs_record),
	KUNIT_CASE(test_skid_into_guest_kernel),
	KUNIT_CASE(test_secret_ip),
	KUNIT_CASE(test_ip_is_a_marker),
	{}
};

static struct kunit_suite guest_test_suite = {
	.name		= "perf_guest",
	.init		= guest_test_init,
	.exit		= guest_test_exit,
	.test_cases	= guest_test_cases,
};

kunit_test_suite(guest_test_suite);
