#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# guest timeline: the hardware clock and perf inject --guest-data
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

# A second, in ticks.
s=2000000000

# host < LINES, guest [FILE] < LINES: a recording with the hardware clock.
host() {
	printf '%s\n' "event cpu-clock:GH identifier guest_callchain" "clock $s" all_cpus "$(cat)" |
		perf test -w guest_data host.data || fail "bad host"
}

guest() {
	printf '%s\n' "event page-faults callchain" "clock $s" "$(cat)" |
		perf test -w guest_data "${1:-guest.data}" || fail "bad guest"
}

# in_guest FROM TO PID TID: the host samples a vCPU each second after FROM.
in_guest() {
	echo "at $(($1 * s)) 0 $s"
	echo "sample $(($2 - $1)) guest-user $3 $4 0x400010"
}

# faults CPU TICKS...: the guest's task 7 takes a sample at each.
faults() {
	local ticks

	for ticks in "${@:2}"; do
		echo "at $ticks $1 0"
		echo "sample 1 user 7 7 0x400010"
	done
}

merge() {
	run perf inject -i host.data -o merged.data --guest-samples "${@/#/--guest-data=}"
}

# The lines of perf script, joined by '|'.
script() {
	perf script -G --ns -i merged.data "$@" 2> err |
		sed 's/  */ /g; s/^ //; s/:* *$//' | paste -sd'|'
}

guest_times() {
	perf script -G --ns -i merged.data -F event,time 2> err |
		awk '/guest:/ { print $1 + 0 }' | paste -sd' '
}

# refused REGEX GUEST-DATA...: with no change to any file.
refused() {
	local before args=("${@:2}")

	echo precious > merged.data
	before=$(cksum ./*.data*)
	! perf inject -i host.data -o merged.data "${args[@]/#/--guest-data=}" 2> err ||
		fail "merged ${args[*]}"
	has err "$1"
	same "${before}" "$(cksum ./*.data*)"
}

test_ticks() {
	# Beyond what a double holds.
	host <<-EOF
	at $((9000000 * s + 2)) 0 $s
	sample 3 user 1 1 0x10
	EOF
	run perf inject -i host.data -o merged.data
	same "9000001.000000001|9000002.000000001|9000003.000000001" "$(script -F time)"
	same "9000002.000000001" "$(script -F time --time 9000001.5,9000002.5)"

	perf inject -i host.data | perf script --ns -F time -i - > out
	has out 9000003.000000001
	perf inject -i host.data > pipe.data
	perf trace -i pipe.data > out 2> err
	lacks err 'lacks the rate'
	run perf report --header-only -i merged.data
	has out "hardware clock : $s Hz"
	run perf report --stdio -i merged.data --sort time --time-quantum 1s
	has out '33.33% +9000002\.0'
	run perf data convert -i merged.data --to-json out.json
	has out.json '"timestamp": 9000001000000001,'
}

test_clock_ids() {
	local id

	for id in 0x10000000 268435456 perf_hw_clock CLOCK_PERF_HW_CLOCK; do
		perf record -k "${id}" -e dummy:u -o perf.data true 2> err &&
			perf evlist -v -i perf.data > err
		has err 'clockid: 268435456|perf_hw_clock'
	done
	for id in 1x 0x 0x100000001; do
		! perf record --dry-run -k "${id}" 2> err || fail "took -k ${id}"
		has err 'unknown clockid'
	done
}

test_automatic() {
	host <<-EOF
	vm 100 web
	vm 200 db
	at $((1000 * s)) 0
	vcpu 100 101 0 $((-990 * s))
	at $((1000 * s)) 1
	vcpu 100 102 1 $((-980 * s))
	vcpu 200 201 0 $((-500 * s))
	at $((1002 * s)) 1
	vcpu 100 101 0 $((-990 * s))
	round
	at $((1010 * s)) 0
	sample 1 user 1 1 0x10
	round
	EOF
	{ faults 0 $((9 * s)) $((11 * s + 2)) $((13 * s)); faults 1 $((22 * s)); } | guest web.data
	faults 0 $((504 * s)) | guest db.data

	merge web.data db.data
	has err 'Leaving out 1 samples of web.data'
	same "VM:web VCPU:000 [000] 1001.000000001|VM:web VCPU:001 [001] 1002.000000000|\
VM:web VCPU:000 [001] 1003.000000000|VM:db VCPU:000 [001] 1004.000000000|[000] 1010.000000500" \
		"$(script -F vm,vcpu,cpu,time)"
	lacks err 'out of order'

	same 1004.000000000 "$(script -F time --vm db)"
	same 1002.000000000 "$(script -F time --vm 100,nope --vcpu 1-3)"
	same "" "$(script -F time --vm nope)"
	has err 'No sample in the recording matches --vm nope'
	run perf report --stdio -i merged.data --sort vm,vcpu
	has out '66.67% +web +0$'

	perf inject -i host.data --guest-data=db.data --guest-samples 2> err |
		perf script -F vm,event -i - > out
	has out 'VM:db +guest:page-faults'

	run perf inject -i host.data --guest-data=web.data -o merged.data
	same "" "$(guest_times)"
}

test_scaling() {
	host <<-EOF
	at $((9000000 * s)) 0
	vcpu 100 101 0 $((-13499990 * s)) $((3 << 47)) 48
	$(in_guest 9000000 9000010 100 101)
	EOF
	faults 0 $((13 * s + 3)) | guest
	merge guest.data
	script -F time > out
	has out '\|9000002\.000000001\|'

	merge guest.data,100,$((-13499990 * s)),1.5
	script -F time > out
	has out '\|9000002\.000000001\|'
}

# changes OFFSET: the vCPU runs for 10 seconds, pauses for 10, and goes on with OFFSET.
changes() {
	host <<-EOF
	at $((100 * s)) 0
	vcpu 100 101 0 0
	$(in_guest 100 110 100 101)
	at $((120 * s)) 0
	vcpu 100 101 0 $(($1 * s))
	$(in_guest 120 130 100 101)
	EOF
}

test_offset_changes() {
	changes 1000
	faults 0 $((105 * s)) $((1125 * s)) | guest
	merge guest.data
	same "105 125" "$(guest_times)"

	# The VMM hides the pause.
	changes -10
	faults 0 $((105 * s)) $((115 * s)) | guest
	merge guest.data
	same "105 125" "$(guest_times)"

	changes -100
	faults 0 $((105 * s)) $((25 * s)) | guest
	merge guest.data
	same "105 125" "$(guest_times)"

	# The end of one boot and the start of the next cannot make one file.
	faults 0 $((25 * s)) $((105 * s)) | guest
	refused 'maps to two stretches of host time' guest.data

	changes -18
	faults 0 $((105 * s)) | guest
	refused 'maps to two stretches of host time' guest.data
	merge guest.data,100,$((-18 * s))
	same 123 "$(guest_times)"
	script -F time --show-vcpu-events > out
	has out "120.0+: PERF_RECORD_GUEST_VCPU 100/101: .* offset $(printf %#x $((-18 * s))) "
}

test_which_vm() {
	host <<-EOF
	at $((100 * s)) 0
	vcpu 100 101 0 0
	at $((100 * s)) 1
	vcpu 200 201 0 $s
	at $((105 * s)) 1
	switch 200 201 0 0
	$(in_guest 105 110 100 101)
	EOF
	faults 0 $((103 * s)) | guest
	refused 'fits more than one VM.*guest.data,PID' guest.data
	merge guest.data,200
	same 102 "$(guest_times)"
	refused 'already has a recording' guest.data,100 guest.data,100
	refused 'no record of a vCPU with that pid' guest.data,300

	# By then only one of them runs.
	faults 0 $((108 * s)) | guest
	merge guest.data
	same 108 "$(guest_times)"
	refused 'not running' guest.data,200

	faults 0 $((500 * s)) | guest
	refused 'fits no VM' guest.data
}

test_other_clocks() {
	changes 0
	printf '%s\n' "event page-faults" "$(faults 0 53000000000)" |
		perf test -w guest_data guest.data
	refused 'guest.data does not convert to counter ticks' guest.data
	refused 'no-kvmclock' guest.data,100

	# Nanoseconds that began at tick 104 * s.
	printf '%s\n' "event page-faults" "conv -104000000000 512 10" "$(faults 0 1000000000)" |
		perf test -w guest_data guest.data
	merge guest.data
	same 105 "$(guest_times)"

	# A host without the clock or the records, as before them.
	guest_data host.data <<-EOF
	event cpu-clock identifier
	conv 1000000000 512 10
	comm 100 101 CPU 0/KVM
	EOF
	merge guest.data,100,$((5 * s))
	same 101 "$(guest_times)"
	merge guest.data,100
	same 106 "$(guest_times)"
	refused 'no record of a vCPU' guest.data
}

test_bad_requests() {
	local arg

	changes 0
	faults 0 $((105 * s)) | guest
	for arg in '' ,100 guest.data,0 guest.data,x guest.data,100,1x guest.data,100,0,0 \
		guest.data,100,0,nan guest.data,100,0,1,1; do
		refused 'takes =FILE' "${arg}"
	done
	refused 'Cannot merge' absent.data
	! perf inject -i host.data --guest-data=guest.data -o ./guest.data 2> err || fail "wrote"
	has err 'would replace the input'
	! perf inject -b -i host.data --guest-data=guest.data -o out.data 2> err || fail "with -b"
	has err 'run of its own'
}

# The guest runs 7 until 103, 101 until 105, and then 7. It loses records after 107.
two_tasks() {
	host <<-EOF
	comm 100 101 vcpu0
	at $((100 * s)) 0
	vcpu 100 101 0 0
	$(in_guest 100 112 100 101)
	at $((104 * s + 2)) 0 0
	sample 1 kernel 100 101 0xffffffff81000000
	EOF
	guest <<-EOF
	at 0 0
	comm 7 7 alpha
	comm 101 101 beta$(printf '\033')
	$1
	mmap user 7 0x400000 0x1000 0x10000 $PWD/alpha
	$2
	mmap user 101 0x400000 0x1000 0x10000 $PWD/beta
	$(faults 1 $((101 * s + 2)))
	at $((103 * s + 2)) 0
	switch 7 7 101 101
	at $((105 * s + 2)) 0
	switch 101 101 7 7
	$(faults 0 $((107 * s + 2)))
	at $((109 * s + 2)) 0
	lost
	switch 7 7 0 0
	$(faults 1 $((110 * s + 2)))
	EOF
	run perf inject -i host.data --guest-data=guest.data -o merged.data
}

test_tasks() {
	two_tasks
	same "vcpu0|alpha|alpha|beta?|vcpu0|beta?|alpha|alpha|vcpu0|vcpu0|swapper|vcpu0|vcpu0" \
		"$(script -F comm)"
	same "TASK:beta?:101/101 vcpu0" "$(script -F guest_task,comm --time 104.000000001,104.5)"

	# The guest's 101 is not the host's.
	same "400010 ([unknown])" "$(script -F ip,dso --time 108,108.5)"
	run perf report --stdio -g none --no-children -i merged.data --sort guest_task
	has out '30.77% +7:alpha'
}

# program FILE FUNCTION: an ELF file whose offset 0x10010 is in FUNCTION.
program() {
	mkdir -p "$(dirname "$1")"
	printf '.globl @\n.type @,%%function\n@: .fill 0x20000\n.size @,0x20000\n' |
		sed "s/@/$2/g" > program.s
	run cc program.s -nostdlib -static -Wl,--build-id,-e,"$2" -o "$1"
}

symbols() {
	script -F ip,sym --time 103,104 "$@" | sed 's/400010 //g'
}

test_binaries() {
	local root=mnt/100$PWD none='[unknown]|[unknown]'

	program "${root}/alpha" guest_alpha
	program "${root}/beta" guest_beta
	program alpha host_alpha
	program beta host_beta

	two_tasks
	same "${none}" "$(symbols)"
	same "guest_alpha|guest_beta" "$(symbols --guestmount mnt)"
	same "guest_alpha|guest_beta" "$(symbols --symfs mnt/100)"

	two_tasks "buildid ${root}/alpha" "buildid ${root}/beta"
	same "${none}" "$(symbols)"
	run perf buildid-cache --add "${root}/alpha,${root}/beta"
	same "guest_alpha|guest_beta" "$(symbols)"

	two_tasks
	ln -sf "$PWD/beta" "${root}/beta"
	same "guest_alpha|[unknown]" "$(symbols --guestmount mnt)"
}

# le BYTES NUMBER...
le() {
	local number i

	for number in "${@:2}"; do
		for ((i = 0; i < $1; i++)); do
			printf '%b' "\\x$(printf %02x $((number >> 8 * i & 255)))"
		done
	done
}

test_binaries_advice() {
	program "mnt/100$PWD/alpha" guest_alpha
	program "mnt/100$PWD/beta" guest_beta
	two_tasks
	run perf kvm script -i merged.data --time 101,108
	has err '^No user symbols for VM 100: .* programs'
	run perf kvm script -i merged.data --time 101,108 --guestmount mnt
	lacks err '^No user symbols'
}

test_binaries_stay_text() {
	program "mnt/100$PWD/alpha" odd
	run objcopy --redefine-sym $'odd=a\e[2Jb' "mnt/100$PWD/alpha"
	two_tasks
	same 'a?[2Jb|[unknown]' "$(symbols --guestmount mnt)"
}

# A guest's program can name any file of the host as its source.
test_binaries_source() {
	echo secret > host.c
	mkdir -p "mnt/100$PWD"
	printf '%s\n' ".file 1 \"$PWD/host.c\"" .globl\ f f: '.loc 1 1' nop '.fill 0x20000' > f.s
	run cc f.s -nostdlib -static -Wl,-e,f -o "mnt/100$PWD/alpha"
	two_tasks
	script -F ip,srcline,srccode --time 103,104 --guestmount mnt > lines
	has lines 'host.c:1'
	lacks lines secret
}

test_report_filters() {
	host <<-EOF
	vm 100 web
	at $((100 * s)) 0
	vcpu 100 101 0 0
	vcpu 100 102 1 0
	$(in_guest 100 103 100 101)
	$(in_guest 103 104 100 102)
	EOF
	run perf report --stdio -n -g none --no-children -i host.data --sort vm,vcpu --vcpu 1
	has out ' 1 +web +1$'
	lacks out 'web +0$'
	run perf report --stdio -n -g none --no-children -i host.data --sort vm --time 101.5,103.5
	has out ' 2 +web'
}

test_python_times() {
	perf check feature -q libpython || return
	host <<-EOF
	at $((9000000 * s + 2)) 0 $s
	sample 1 user 1 1 0x10
	EOF
	printf '%s\n' 'def process_event(p):' '    print(p["sample"]["time"])' > time.py
	run perf script -i host.data -s time.py
	same 9000001000000001 "$(cat out)"
}

# A JIT that stamps with the counter loads a function at second 102.
test_jitdump() {
	{
		le 4 0x4a695444 1 40 0 0 7; le 8 $((100 * s)) 1
		le 4 0 79; le 8 $((102 * s)); le 4 7 7; le 8 0x500000 0x500000 16 1
		printf 'jitted\0'; le 8 0 0
	} > jit-7.dump
	host <<-EOF
	at $((100 * s)) 0
	mmap user 7 0x400000 0x1000 0 $PWD/jit-7.dump
	at $((99 * s)) 0 $((2 * s))
	sample 2 user 7 7 0x500004
	EOF
	run perf inject --jit -i host.data -o merged.data
	same "101.000000000: 500004 [unknown]|103.000000000: 500004 jitted" \
		"$(script -F time,ip,sym)"
}

if ! command -v cc > /dev/null || ! perf check feature -q libelf || (($(nproc --all) < 2)); then
	echo "Skip: needs a compiler, libelf and two CPUs"
	exit 2
fi

run_tests test_ticks test_clock_ids test_automatic test_scaling test_offset_changes test_which_vm \
	test_other_clocks test_bad_requests test_tasks test_binaries test_binaries_advice \
	test_binaries_stay_text test_binaries_source test_report_filters test_python_times \
	test_jitdump
