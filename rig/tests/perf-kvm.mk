# SPDX-License-Identifier: GPL-2.0
# The examples of perf-kvm(1) and what it includes, for perf-kvm-test to run.

MANUAL := $(TREE)/tools/perf/Documentation
PROGRAMS += $(O)/perf-kvm.examples

$(O)/perf-kvm.examples: $(MANUAL)/perf-kvm.txt $(wildcard $(MANUAL)/guest*.txt)
	sed -E 's|^include::(.*)\[\]$$|cat $(MANUAL)/\1|e' $< | sed -n 's/^  \$$ //p' >$@
