#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# guest flame graph
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

# PERF_CONTEXT_GUEST_USER
guest_user=0xfffffffffffff600

# record [LINE...]: guest_profile, with more.
record() {
	guest_kallsyms > k
	{
		guest_profile cpu-clock guest_callchain | grep -v '^mmap guest'
		printf '%s\n' 'symbols k' 'vm 100 web' "$@"
	} | guest_data perf.data.guest
}

# folds OPTION... < STACKS
folds() {
	run perf kvm flamegraph --folded "$@" < /dev/null
	same "$(cat)" "$(cat out)"
}

test_folded() {
	record 'comm 7 7 cron;d' 'sample 1 user 7 7 0x1000' \
	       "sample 1 guest-kernel 200 201 0xffffffff81001010 0x10 ${guest_user} 0x20 0x30"

	folds <<-EOF
	VM 200;:201;[unknown];[unknown];guest_main 1
	VM web;CPU 0/KVM;[unknown] 2
	VM web;CPU 0/KVM;guest_main;guest_work 2
	VM web;CPU 0/KVM;guest_main;guest_work;guest_leaf 4
	EOF

	folds --host --addresses --comms='CPU 0/KVM,cron;d' <<-EOF
	VM web;CPU 0/KVM;0x400200;0x400100 2
	VM web;CPU 0/KVM;0x400400_[host];0x400300_[host] 2
	VM web;CPU 0/KVM;guest_main;guest_work 2
	VM web;CPU 0/KVM;guest_main;guest_work;guest_leaf 4
	host;cron:d;0x1000_[host] 1
	EOF

	folds --time=1.000005,1.000006 <<-EOF
	VM web;CPU 0/KVM;guest_main;guest_work 2
	EOF
}

test_namesakes() {
	record 'vm 200 web' 'sample 1 guest-user 200 201 0x10'
	run perf kvm flamegraph --folded
	has out '^VM web \(100\);'
	has out '^VM web \(200\);'
}

test_no_callchains() {
	guest_kallsyms > k
	guest_profile cpu-clock | guest_data perf.data.guest
	folds --guestkallsyms=k <<-EOF
	VM 100;CPU 0/KVM;[unknown] 2
	VM 100;CPU 0/KVM;guest_leaf 4
	VM 100;CPU 0/KVM;guest_work 2
	EOF
}

# hue KIND: of the boxes of that kind.
hue() {
	sed -n "s/.*($1, .*hsl(\([0-9]*\),.*/\1/p" flamegraph.svg | sort -u
}

test_svg() {
	record "sample 2 guest-kernel 100 101 0x10 ${guest_user} 0x20" \
	       'sample 8 kernel 100 101 0xffffffff00000000'
	run perf kvm --host flamegraph
	has err 'Wrote flamegraph.svg'
	has flamegraph.svg '^<svg x="0.0000%" .* width="100.0000%" .*>all \(20 samples, 100.00%\)'
	has flamegraph.svg 'width="20.0000%" .*>guest_leaf \(guest kernel, 4 samples, 20.00%\)'
	has flamegraph.svg '>\[vmm\] \(host user, 2 samples'
	has flamegraph.svg '>\[unknown\] \(guest kernel, 2 samples'
	has flamegraph.svg '>\[unknown\] \(guest user, 4 samples'
	lacks flamegraph.svg 'href|src=|url\(|import'
	same 4 "$(for kind in {guest,host}\ {kernel,user}; do hue "${kind}"; done |
		sort -u | wc -l)"

	run perf kvm --host flamegraph -o - --percent-limit=25
	has out '>guest_work'
	lacks out '>guest_leaf'
}

test_names_stay_text() {
	record 'vm 200 <script>&x;]]>' $'comm 200 201 \e[2J\xff"' 'sample 1 guest-user 200 201 0x10'
	run perf kvm flamegraph --title '</text>'
	has flamegraph.svg '>VM &#60;script&#62;&#38;x;\]\]&#62;<'
	has flamegraph.svg '>\?\[2J\?"<'
	has flamegraph.svg '>&#60;/text&#62;<'
}

test_errors() {
	record
	cp perf.data.guest copy
	echo precious > flamegraph.svg

	perf kvm flamegraph -o perf.data.guest 2> err && fail "wrote over the recording"
	run cmp copy perf.data.guest
	perf kvm flamegraph -e cycles 2> err && fail "drew another event"
	has err 'To see cpu-clock'
	perf kvm flamegraph --comms=none 2> err && fail "drew nothing"
	has err 'no samples'
	same precious "$(cat flamegraph.svg)"
	perf kvm flamegraph -o /dev/full 2> err && fail "wrote to a full disk"
	has err 'No space left'
}

test_nameless_vm() {
	record 'vcpu 200 201 0 0' 'sample 5 user 200 201 0x10' 'sample 1 guest-user 200 201 0x10'
	run perf kvm flamegraph --folded --host
	has out '^VM 200;.*_\[host\] 5$'
}

run_tests test_folded test_namesakes test_no_callchains test_svg test_names_stay_text test_errors \
	test_nameless_vm
