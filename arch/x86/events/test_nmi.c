// SPDX-License-Identifier: GPL-2.0
/*
 * A PMU that samples from NMI, for testing on machines that have no real one.
 * A timer on the next CPU sends each CPU its NMIs, since one that a CPU sent
 * itself would only ever hit the sender. The period is in nanoseconds.
 */
#include <linux/cpu.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/perf_event.h>

#include <asm/apic.h>
#include <asm/nmi.h>

#define MIN_PERIOD	(10 * NSEC_PER_USEC)

struct test_cpu {
	struct perf_event *event;
	/* That event's period while it runs, else 0. */
	unsigned long period;
	bool nmi_sent;
	unsigned int cpu;
	/* These run on the sender. */
	struct irq_work start;
	struct hrtimer timer;
};

static DEFINE_PER_CPU(struct test_cpu, test_cpus);

static enum hrtimer_restart send_nmi(struct hrtimer *timer)
{
	struct test_cpu *target = container_of(timer, struct test_cpu, timer);
	unsigned long period = READ_ONCE(target->period);

	if (!period)
		return HRTIMER_NORESTART;

	if (!xchg(&target->nmi_sent, true))
		__apic_send_IPI(target->cpu, NMI_VECTOR);

	hrtimer_forward_now(timer, period);
	return HRTIMER_RESTART;
}

static void start_timer(struct irq_work *work)
{
	struct test_cpu *target = container_of(work, struct test_cpu, start);

	if (!hrtimer_active(&target->timer))
		hrtimer_start(&target->timer, READ_ONCE(target->period),
			      HRTIMER_MODE_REL_PINNED_HARD);
}

static int handle_nmi(unsigned int type, struct pt_regs *regs)
{
	struct test_cpu *cpu = this_cpu_ptr(&test_cpus);
	struct perf_event *event = cpu->event;
	struct perf_sample_data data;

	if (!READ_ONCE(cpu->nmi_sent))
		return NMI_DONE;

	if (READ_ONCE(cpu->period) &&
	    !(perf_guest_state() ? event->attr.exclude_guest : event->attr.exclude_host)) {
		local64_add(event->hw.sample_period, &event->count);
		perf_sample_data_init(&data, 0, event->hw.sample_period);
		perf_event_overflow(event, &data, regs);
	}

	WRITE_ONCE(cpu->nmi_sent, false);
	return NMI_HANDLED;
}

static int test_event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;

	if (event->attr.freq || event->attr.sample_period < MIN_PERIOD ||
	    event->attr.sample_period > NSEC_PER_SEC)
		return -EINVAL;

	if (num_online_cpus() < 2 || has_branch_stack(event))
		return -EOPNOTSUPP;

	return 0;
}

static void test_event_start(struct perf_event *event, int flags)
{
	struct test_cpu *cpu = this_cpu_ptr(&test_cpus);

	/* The NMI handler may use the event as soon as it sees a period. */
	barrier();
	WRITE_ONCE(cpu->period, event->hw.sample_period);
	irq_work_queue_on(&cpu->start, cpumask_next_wrap(cpu->cpu, cpu_online_mask));
}

static void test_event_stop(struct perf_event *event, int flags)
{
	this_cpu_write(test_cpus.period, 0);
	barrier();
}

static int test_event_add(struct perf_event *event, int flags)
{
	if (this_cpu_read(test_cpus.event))
		return -EAGAIN;

	this_cpu_write(test_cpus.event, event);
	if (flags & PERF_EF_START)
		test_event_start(event, 0);
	return 0;
}

static void test_event_del(struct perf_event *event, int flags)
{
	test_event_stop(event, 0);
	this_cpu_write(test_cpus.event, NULL);
}

static void test_event_read(struct perf_event *event)
{
}

static struct pmu test_pmu = {
	.event_init	= test_event_init,
	.add		= test_event_add,
	.del		= test_event_del,
	.start		= test_event_start,
	.stop		= test_event_stop,
	.read		= test_event_read,
};

static int __init test_nmi_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct test_cpu *target = per_cpu_ptr(&test_cpus, cpu);

		target->cpu = cpu;
		target->start = IRQ_WORK_INIT_HARD(start_timer);
		hrtimer_setup(&target->timer, send_nmi, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_HARD);
	}

	return register_nmi_handler(NMI_LOCAL, handle_nmi, 0, "test_nmi") ?:
	       perf_pmu_register(&test_pmu, "test_nmi", -1);
}
device_initcall(test_nmi_init);
