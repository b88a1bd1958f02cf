# SPDX-License-Identifier: GPL-2.0
# The rig's C programs, one from each file, in $(O). Any tests/*.mk may set
# their flags, add rules, and change PROGRAMS.

# The tests' programs need the series, so the base alone gets none.
TESTS := $(if $(wildcard $(TREE)/include/uapi/linux/perf_guest.h),tests)

SOURCES := demo-workload.c $(wildcard $(TESTS:=/*.c) $(TESTS:=/*/*.c))
ifeq ($(ARCH),x86_64)
SOURCES += tsc-khz.c
endif
PROGRAMS := $(addprefix $(O)/,$(notdir $(SOURCES:.c=)))
CFLAGS := -std=gnu23 -static -O2 -g -Wall -Werror -MMD -MP -pthread \
	-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls

vpath %.c $(dir $(SOURCES))

.DEFAULT_GOAL := all
-include $(wildcard $(TESTS:=/*.mk) $(O)/*.d)

.PHONY: all
all: $(PROGRAMS)

$(O)/%: %.c
	$(CC) $(CFLAGS) -o $@ $< $(LDLIBS)
