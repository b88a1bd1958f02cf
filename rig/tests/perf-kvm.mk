# SPDX-License-Identifier: GPL-2.0
# The examples of perf-kvm(1), for perf-kvm-test to run.

PROGRAMS += $(O)/perf-kvm.examples

$(O)/perf-kvm.examples: $(TREE)/tools/perf/Documentation/perf-kvm.txt
	sed -n 's/^  \$$ //p' $< >$@
