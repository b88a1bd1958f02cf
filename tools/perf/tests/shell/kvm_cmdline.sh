#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf kvm: options, default files and event attributes
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

perf record -e cpu-clock:u -o /dev/null -q true || exit 2

test_option_places() {
	guest_kallsyms > kallsyms
	guest_profile cpu-clock | guest_data perf.data.guest
	run perf kvm --host --guestkallsyms=kallsyms report --stdio -s sym
	has out '40.00% +\[g\] guest_leaf'
	# The tip is random.
	grep -v Tip: out > expected
	for args in "report --host --guestkallsyms=kallsyms --stdio -s sym" \
		"rep --stdio --guestkallsyms kallsyms -s sym --host" \
		"--guestkallsyms kallsyms report --stdio --guest --host -s sym" \
		"report --no-guestmount --host --stdio -s sym --guestkallsyms kallsyms"; do
		# shellcheck disable=SC2086
		run perf kvm $args
		same "$(cat expected)" "$(grep -v Tip: out)"
	done

	perf kvm report --guestkallsyms > out 2> err && fail "no value was accepted"
	has err 'guestkallsyms. requires a value'
}

test_workload_options() {
	run perf kvm record -e cpu-clock:u --host echo --no-guest --guestkallsyms x
	same "--no-guest --guestkallsyms x" "$(cat out)"
	run perf kvm record -Te cpu-clock:u --host --no-guest -- echo --guest
	same "--guest" "$(cat out)"
	same "perf.data.host perf.data.kvm" "$(echo perf.data.*)"
}

# shown ARGUMENT...: the processes that 'perf kvm script' shows.
shown() {
	run perf kvm script -F pid "$@"
	uniq out | xargs
}

# recorded FILE DATE HOST_PID GUEST_PID
recorded() {
	guest_data "$1" <<-EOF
	event cpu-clock
	sample 1 user $3 $3 0x1000
	sample 1 guest-user $4 $4 0x1000
	EOF
	touch -d "$2" "$1"
}

test_default_file() {
	recorded perf.data.kvm 2020-01-02 1 2
	same "1 2" "$(shown)"
	has err 'Reading perf.data.kvm'
	same "2" "$(shown --guest)"

	recorded perf.data.guest 2020-01-01 3 4
	same "1 2" "$(shown)"
	same "4" "$(shown --guest)"
	same "4" "$(shown -i perf.data.guest)"
	lacks err Reading

	touch perf.data.guest
	same "4" "$(shown)"
	lacks err Reading
	same "1 2" "$(shown --host)"

	recorded perf.data.host tomorrow 5 6
	same "5" "$(shown)"
	same "4" "$(shown -fi perf.data.guest)"
}

# attr ARGUMENT...: what the first event is recorded with, in the file out.
attr() {
	run perf kvm record -o perf.data "$@" true
	perf evlist -v -i perf.data | head -n 1 > out
}

test_sides() {
	for event in "" -ecpu-clock{,:u,:P,:uP,:uD} '-e{cpu-clock,task-clock}:u'; do
		attr --host --guest ${event:+"$event"}
		lacks out 'exclude_(guest|host)'
		attr ${event:+"$event"}
		has out exclude_host
		lacks out exclude_guest
		attr ${event:+"$event"} --host --no-guest
		has out exclude_guest
		lacks out exclude_host
	done
	attr --host -e cpu-clock:uH
	has out exclude_guest
}

test_dwarf() {
	attr -e cpu-clock:u --call-graph dwarf
	has out CALLCHAIN
	lacks out 'STACK_USER|REGS_USER'
	attr --host -e cpu-clock:u --call-graph dwarf
	has out STACK_USER
}

run_tests test_option_places test_workload_options test_default_file test_sides test_dwarf
