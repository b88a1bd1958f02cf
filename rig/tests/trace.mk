# SPDX-License-Identifier: GPL-2.0
# The programs of trace.list.

# libipt is only in the build root, so check-trace compiles pt-codec itself.
PROGRAMS := $(filter-out $(O)/pt-codec $(O)/mock-pmu $(O)/spinner,$(PROGRAMS))
PROGRAMS += $(O)/mock-pmu.so $(O)/trace-ping $(O)/trace-pong $(O)/trace.examples

$(O)/trace.examples: $(TREE)/tools/perf/Documentation/guest-trace.txt
	sed -n 's/^  # //p' $< >$@

$(O)/mock-pmu.so: mock-pmu.c
	$(CC) -shared -fPIC -O2 -Wall -Werror -o $@ $<

$(O)/trace-ping $(O)/trace-pong: $(O)/trace-%: spinner.c
	$(CC) $(CFLAGS) -O1 -DPROGRAM=$* -DIS_$* -o $@ $<
