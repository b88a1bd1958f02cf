# SPDX-License-Identifier: GPL-2.0
# The examples of perf-kvm(1) and what it includes, for perf-kvm-test to run.

MANUAL := $(TREE)/tools/perf/Documentation
PROGRAMS += $(O)/perf-kvm.examples $(O)/guestmount.example

$(O)/perf-kvm.examples: $(MANUAL)/perf-kvm.txt $(wildcard $(MANUAL)/guest*.txt)
	sed -E 's|^include::(.*)\[\]$$|cat $(MANUAL)/\1|e' $< | sed -n 's/^  \$$ //p' >$@

# The rig has no network, so the test copies what the example mounts with sshfs.
$(O)/guestmount.example: $(MANUAL)/guestmount.txt $(MANUAL)/perf-kvm.txt
	sed -n 's/^\t\$$ perf /perf /p' $< | \
		sed "$$(sed -n 's|^:\(GMEXAMPLE.*\): \(.*\)|s/{\1}/\2/|p' $(lastword $^))" >$@
