// SPDX-License-Identifier: GPL-2.0
/* CLOCK_PERF_HW_CLOCK is the time CSR. */
#include <linux/delay.h>
#include <linux/perf_event.h>
#include <linux/timex.h>

u64 perf_arch_hw_clock(void)
{
	return get_cycles64();
}

u64 perf_arch_hw_clock_freq(void)
{
	return riscv_timebase;
}
