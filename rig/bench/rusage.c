// SPDX-License-Identifier: GPL-2.0
/*
 * rusage COMMAND...
 *
 * Print the least CPU seconds and peak MiB of $RUNS or 3 runs, whose output is lost.
 * A run that takes several seconds is steady enough, and is not repeated.
 */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/resource.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	double seconds = INFINITY, mib = INFINITY;

	for (int run = 0; run < atoi(getenv("RUNS") ?: "3"); run++) {
		struct rusage usage;
		int status;

		if (!fork()) {
			if (freopen("/dev/null", "w", stdout))
				execvp(argv[1], argv + 1);
			err(1, "%s", argv[1]);
		}
		if (wait3(&status, 0, &usage) < 0 || status)
			errx(1, "%s failed", argv[1]);

		seconds = fmin(seconds, usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
					(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
		mib = fmin(mib, usage.ru_maxrss / 1024.0);
		if (seconds > 2)
			break;
	}
	printf("%.5f %.1f\n", seconds, mib);
	return 0;
}
