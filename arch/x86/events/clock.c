// SPDX-License-Identifier: GPL-2.0
/* CLOCK_PERF_HW_CLOCK is the TSC. */
#include <linux/perf_event.h>
#include <linux/units.h>

#include <asm/tsc.h>

/*
 * Unordered, like the sched_clock() that it replaces: a record's time need not
 * be ordered against memory, and kernel entry and exit bracket it anyway.
 */
u64 perf_arch_hw_clock(void)
{
	return rdtsc();
}

/* Not sched_clock_stable(), which is about kvmclock in a guest. */
u64 perf_arch_hw_clock_freq(void)
{
	if (!boot_cpu_has(X86_FEATURE_TSC) || check_tsc_unstable())
		return 0;

	return (u64)tsc_khz * HZ_PER_KHZ;
}
