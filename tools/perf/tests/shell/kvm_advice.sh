#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf kvm: advice on what a profile lacks
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

syms=--guestkallsyms=../kallsyms
guest_kallsyms > kallsyms

leaf=0xffffffff81003010
caller=0xffffffff81002010
host_sample="sample 9 user 100 100 0x400300"

# recording LINE...
recording() {
	printf '%s\n' "$@" "vm 100 web" | guest_data perf.data
}

# advises REGEX [ARGUMENT...]: the reading verbs give this advice, and no other.
advises() {
	for verb in "report --stdio" script "flamegraph --folded"; do
		# shellcheck disable=SC2086
		perf kvm $verb -i perf.data "${@:2}" > out 2> err
		if [ -n "$1" ]; then
			has err "^$1"
			same 1 "$(grep -c '^No ' err)"
		else
			lacks err '^No '
		fi
	done
}

test_complete() {
	guest_profile cpu-clock guest_callchain | guest_data perf.data
	advises '' "$syms"
	advises '' "$syms" --host
	advises '' --host --no-guest
}

test_no_vm() {
	recording "event cpu-clock" "$host_sample"
	advises 'No guest samples: no VM ran\.$'
	advises 'No guest samples: no VM ran\.$' --host
	advises '' --host --no-guest
	run perf kvm report --stdio --quiet -i perf.data
	lacks err '^No '

	recording "event cpu-clock workload" "$host_sample"
	advises 'No guest samples: no VM ran in the command'
	has err 'Add -a'
}

test_events() {
	recording "event cpu-clock:pp hardware" "$host_sample"
	advises 'No guest samples: .* is precise'

	recording "event cpu-clock:H" "$host_sample"
	advises 'No guest samples: .* excludes guests'

	recording "event cpu-clock:G hardware no_guest" "$host_sample"
	advises 'No guest samples: .* mediated PMU'

	recording "event page-faults" "$host_sample"
	advises 'No guest samples: page-faults.* only in the host'
	advises '' --host
}

test_not_walked() {
	recording "event cpu-clock callchain" "sample 9 guest-kernel 100 101 $leaf"
	advises 'No guest callers: guest stacks were not walked' "$syms"

	recording "event cpu-clock:u callchain" "sample 9 guest-kernel 100 101 $leaf"
	advises 'No guest callers: .* without privilege' "$syms"

	recording "event cpu-clock" "sample 9 guest-kernel 100 101 $leaf"
	advises '' "$syms"
}

# walked FLAGS END COUNT: COUNT of 10 samples have that guest info, and no callers.
walked() {
	recording "event cpu-clock guest_callchain" \
		"sample $((10 - $3)) guest-kernel 100 101 $leaf $caller" \
		"info $1 $2" "sample $3 guest-kernel 100 101 $leaf"
}

test_no_callers() {
	while read -r flags end cause; do
		walked "$flags" "$end" 9
		advises "${cause:+No .*callers for VM web: .*$cause}" "$syms"
		walked "$flags" "$end" 5
		advises '' "$syms"
	done <<-EOF
	0x02 0 opted out
	0x04 0 protected
	0x08 0 guests of its own
	0 1 frame pointers
	0 2
	0 3 frame pointers
	0 7 not in RAM
	0 9 CPU mode
	EOF
}

test_no_address() {
	recording "event cpu-clock guest_callchain" "info 0x04 0" "sample 9 guest-kernel 100 101 0"
	advises 'No addresses for VM web: it is protected'
}

test_no_symbols() {
	recording "event cpu-clock" "sample 9 guest-kernel "{100,200,300}" 101 $leaf"
	advises 'No kernel symbols for VM web \(and 2 more\)'
	has err guestkallsyms
	advises 'No kernel symbols for VM 300: ' --guestkallsyms=web,200=../kallsyms

	recording "event cpu-clock" "sample 9 guest-user 100 101 0x400100"
	advises 'No user symbols for VM web'
}

# Those who profile the host are left alone, unless guests fill their profile.
test_plain_tools() {
	recording "event cpu-clock" "$host_sample"
	run perf report --stdio
	lacks err '^No '

	recording "event cpu-clock" "$host_sample" "sample 2 guest-kernel 100 101 $leaf"
	run perf report --stdio
	lacks err '^No '

	recording "event cpu-clock" "$host_sample" "sample 20 guest-kernel 100 101 $leaf"
	run perf report --stdio
	has err '^No kernel symbols for VM web'

	recording "event cpu-clock:G" "$host_sample"
	run perf report --stdio
	has err '^No guest samples: no VM ran'
}

test_no_profile() {
	recording "event cpu-clock:G" "$host_sample"
	for command in "kvm buildid-list" "inject -o injected"; do
		# shellcheck disable=SC2086
		run perf $command -i perf.data
		lacks err '^No '
	done
}

test_record() {
	perf record -e cpu-clock:u -o /dev/null -q true || return

	run perf kvm record -e cpu-clock:u true
	has err '^No guest samples: no VM ran in the command'

	# This is known beforehand, so it is said even if nothing is read back.
	for args in "" "-o -"; do
		# shellcheck disable=SC2086
		run perf kvm record -e page-faults:u $args true
		same 1 "$(grep -c '^No guest samples: page-faults.* only in the host' err)"
		same 1 "$(grep -c '^No ' err)"
	done
}

test_old_kernel() {
	perf record -e cpu-clock:u -o /dev/null -q true || return
	run perf kvm record -g -e cpu-clock:u true
	perf evlist -v -i perf.data.guest | grep -q guest_callchain ||
		has err '^No guest (callers: .*(cannot walk|privilege)|kernel samples or callers)'
	run perf kvm script -F pid --host
}

run_tests test_complete test_no_vm test_events test_not_walked test_no_callers test_no_address \
	test_no_symbols test_plain_tools test_no_profile test_record test_old_kernel
