// SPDX-License-Identifier: GPL-2.0
/*
 * Print the rate of this machine's TSC, which is also that of a host in QEMU.
 * On a busy machine the host would measure it badly, and KVM would keep
 * correcting its guests for the error.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

/* Of many tries, keep the one that was disturbed least. */
static void read_clocks(double *ticks, double *ms)
{
	unsigned long best = -1;

	for (int i = 0; i < 1000; i++) {
		unsigned long before = __rdtsc(), spent;
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
		spent = __rdtsc() - before;
		if (spent < best) {
			best = spent;
			*ticks = before;
			*ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
		}
	}
}

int main(void)
{
	double ticks[2] = {}, ms[2] = {};

	read_clocks(&ticks[0], &ms[0]);
	usleep(50000);
	read_clocks(&ticks[1], &ms[1]);
	printf("%.0f\n", (ticks[1] - ticks[0]) / (ms[1] - ms[0]));
	return 0;
}
