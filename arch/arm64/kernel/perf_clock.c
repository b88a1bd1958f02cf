// SPDX-License-Identifier: GPL-2.0
/* CLOCK_PERF_HW_CLOCK is the architected counter. */
#include <linux/perf_event.h>

#include <clocksource/arm_arch_timer.h>

/* Not plain CNTVCT_EL0, which has a guest's offset in an nVHE host. */
u64 perf_arch_hw_clock(void)
{
	return arch_timer_read_counter();
}

u64 perf_arch_hw_clock_freq(void)
{
	return arch_timer_get_rate();
}
