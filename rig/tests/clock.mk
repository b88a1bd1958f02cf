# SPDX-License-Identifier: GPL-2.0
# For clock-test.

PROGRAMS := $(filter-out $(O)/clock-spin $(O)/clock-step,$(PROGRAMS))
PROGRAMS += $(O)/clock-alpha $(O)/clock-beta $(O)/clock.examples
ifeq ($(ARCH),x86_64)
PROGRAMS += $(O)/clock-step.so
endif

$(O)/clock-alpha $(O)/clock-beta: $(O)/clock-%: clock-spin.c
	$(CC) $(CFLAGS) -Wl,--build-id -DOWNER=$* -o $@ $<

$(O)/clock-step.so: clock-step.c
	$(CC) $(filter-out -static,$(CFLAGS)) -shared -fPIC -o $@ $<

$(O)/clock.examples: $(TREE)/tools/perf/Documentation/guest-merge.txt
	sed -n 's/^  \(host\|guest\)\$$ /\1 /p' $< >$@
