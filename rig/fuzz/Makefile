# SPDX-License-Identifier: GPL-2.0
# $(O)/guest-linux, from the kernel tree $(TREE).

TOOLS := $(TREE)/tools
UTIL := $(TOOLS)/perf/util
SOURCES := guest-linux.c fake-guest.c $(notdir $(wildcard $(UTIL)/guest-linux/*.c)) strbuf.c \
	btf.c btf_iter.c hashmap.c strset.c string.c zalloc.c

CFLAGS := -O1 -g -MMD -MP -ffunction-sections -fno-strict-aliasing -D_GNU_SOURCE \
	-DHAVE_LIBBPF_SUPPORT -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
	-I$(TOOLS)/include -I$(TOOLS)/include/uapi -I$(TOOLS)/arch/x86/include -I$(TOOLS)/lib \
	-I$(UTIL)/include -iquote $(UTIL)

vpath %.c $(UTIL)/guest-linux $(TOOLS)/lib/bpf $(TOOLS)/lib $(UTIL)

$(O)/guest-linux: $(SOURCES:%.c=$(O)/%.o)
	clang -fsanitize=fuzzer,address,undefined -o $@ $^ \
		-Wl,--gc-sections,-z,start-stop-gc,--wrap=process_vm_readv

$(O)/%.o: %.c
	clang $(CFLAGS) -c -o $@ $<

-include $(wildcard $(O)/*.d)
