# SPDX-License-Identifier: GPL-2.0
# The rig's C programs, one from each file, in $(O). Any tests/*.mk may set
# their flags, add rules, and change PROGRAMS.

SOURCES := demo-workload.c $(wildcard tests/*.c tests/*/*.c)
ifeq ($(ARCH),x86_64)
SOURCES += tsc-khz.c
endif
PROGRAMS := $(addprefix $(O)/,$(notdir $(SOURCES:.c=)))
CFLAGS := -static -O2 -g -Wall -Werror -MMD -MP -pthread \
	-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls

vpath %.c $(dir $(SOURCES))

.DEFAULT_GOAL := all
-include $(wildcard tests/*.mk $(O)/*.d)

.PHONY: all
all: $(PROGRAMS)

$(O)/%: %.c
	$(CC) $(CFLAGS) -o $@ $< $(LDLIBS)
