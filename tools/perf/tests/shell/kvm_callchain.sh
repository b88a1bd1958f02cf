#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# perf kvm: guest samples and their callchains
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

syms=--guestkallsyms=kallsyms

profile() {
	guest_kallsyms > kallsyms
	guest_profile "$@" | guest_data perf.data
}

# The symbols of each sample in 'perf script' output, a line for each distinct stack.
stacks() {
	awk '/^\t/ { s = s " " $2 } /^$/ && s { print s; s = "" }' out | uniq | tr '\n' ';'
}

test_report() {
	profile cpu-clock guest_callchain
	for order in caller callee; do
		run perf kvm report -i perf.data "$syms" --stdio --no-children \
			-g "folded,0,$order,count"
		if [ "$order" = caller ]; then
			has out '^4 guest_main;guest_work;guest_leaf$'
		else
			has out '^4 guest_leaf;guest_work;guest_main$'
		fi
	done
}

test_children() {
	profile cpu-clock guest_callchain
	run perf kvm report -i perf.data "$syms" --stdio --children -g none -s sym
	has out '75.00% +0.00% +\[g\] guest_main'
	has out '75.00% +25.00% +\[g\] guest_work'
	has out '50.00% +50.00% +\[g\] guest_leaf'
	has out '25.00% +0.00% +\[u\] 0x0*400200'

	# The second address is PERF_CONTEXT_GUEST_USER.
	guest_data perf.data <<-EOF
	event cpu-clock guest_callchain
	sample 1 guest-kernel 100 101 0xffffffff81003010 0xfffffffffffff600 0x400500
	EOF
	run perf kvm report -i perf.data "$syms" --stdio --children -g none -s sym
	has out '\[u\] 0x0*400500'
}

test_script() {
	profile cpu-clock guest_callchain
	run perf kvm script -i perf.data "$syms" -F ip,sym
	same ' guest_leaf guest_work guest_main; guest_work guest_main; [unknown] [unknown];' \
		"$(stacks)"
	has out '400200'
}

# Kernels that walk no guest stack leave only the host's markers.
test_no_frames() {
	for flags in callchain "callchain defer_callchain"; do
		profile cpu-clock "$flags"
		run perf kvm script -i perf.data "$syms" -F ip,sym
		same ' guest_leaf; guest_work; [unknown];' "$(stacks)"
		has out '400100'
	done
}

# A guest's own guest has another kernel at the same addresses.
test_nested() {
	guest_kallsyms > kallsyms
	guest_data perf.data <<-EOF
	event cpu-clock guest_callchain
	sample 1 guest-kernel 100 101 0xffffffff81003010
	info 0x08 0
	sample 3 guest-kernel 100 101 0xffffffff81003010
	EOF
	run perf kvm script -i perf.data "$syms" -F ip,sym
	same ' guest_leaf; [unknown];' "$(stacks)"
	run perf kvm report -i perf.data "$syms" --stdio --no-children -g none -s sym
	has out '25.00% +\[g\] guest_leaf'
	has out '75.00% +\[g\] 0xffffffff81003010'
	lacks err misses
}

test_plain_tools() {
	profile cpu-clock guest_callchain
	run perf script -G -F ip
	same 10 "$(wc -l < out)"
	run perf report --stdio --no-children -g none -s sym
	has out '40.00% +\[g\] '
	has out '20.00% +\[u\] '
	has out '20.00% +\[\.\] '
}

# Older kernels give this mode to whatever fires in an interrupt from a guest.
test_synchronous() {
	guest_kallsyms > kallsyms
	guest_profile page-faults | grep -v 'mmap guest' | guest_data perf.data
	run perf script -F ip
	lacks out ffffffff81003010
	run perf script "$syms" -F ip,sym
	has out guest_leaf
}

# With one file for all VMs, their stacks add up.
test_two_vms() {
	guest_kallsyms > kallsyms
	guest_data perf.data <<-EOF
	event cpu-clock guest_callchain
	sample 2 guest-kernel 100 101 0xffffffff81002020 0xffffffff81001010
	sample 3 guest-kernel 200 201 0xffffffff81002020 0xffffffff81001010
	EOF
	run perf kvm report -i perf.data "$syms" --stdio --no-children -s sym \
		-g folded,0,caller,count
	has out '^5 guest_main;guest_work$'
}

# Such a kernel has no frame pointers, so what KVM followed was chance.
test_orc() {
	for symbol in unwind_module_init orc_find.part.0; do
		{ guest_kallsyms; echo "ffffffff81003800 t ${symbol}"; } > kallsyms
		guest_profile cpu-clock guest_callchain | sed '1a info 0 1' | guest_data perf.data
		run perf kvm script -i perf.data "$syms" -F ip,sym
		same ' guest_leaf [truncated]; guest_work [truncated]; [unknown] [unknown];' \
			"$(stacks)"
	done
}

test_percentages() {
	profile cpu-clock
	run perf kvm report -i perf.data "$syms" --stdio -s sym
	has out 'Samples: 8 '
	has out '50.00% +\[g\] guest_leaf'
	run perf kvm --host report -i perf.data "$syms" --stdio -s sym
	has out '40.00% +\[g\] guest_leaf'
	run perf kvm --host --no-guest report -i perf.data --stdio -s sym
	has out '100.00% +\[\.\] '
	run perf kvm diff "$syms" -s sym perf.data perf.data
	has out '50.00% .* guest_leaf'
}

test_thread_name() {
	{
		guest_profile cpu-clock
		echo "comm 100 101 renamed"
		echo "sample 1 guest-kernel 100 101 0xffffffff81003010"
	} | guest_data perf.data
	run perf kvm script -i perf.data -F comm
	same "8 CPU 0/KVM 1 renamed" "$(uniq -c out | xargs)"
}

test_host_state() {
	profile cpu-clock guest_callchain host_state
	run perf script -G -F ip,iregs,uregs
	same 2 "$(grep -c '400300.*0x4057.*0x4057' out)"
	same 2 "$(grep -c 0x4057 out)"
}

test_convert() {
	profile cpu-clock guest_callchain
	run perf data convert --to-json out.json
	same 4 "$(grep -c '"ip": "0xffffffff81003010"' out.json)"
	same 6 "$(grep -c '"ip": "0xffffffff81001010"' out.json)"
	same 10 "$(grep -c '"comm": "CPU 0/KVM"' out.json)"
}

test_inject() {
	profile cpu-clock guest_callchain host_state
	run perf kvm script -i perf.data "$syms" -F ip,sym
	mv out expected
	for mode in --build-ids --convert-callchain; do
		[ "$mode" = --build-ids ] || perf check feature -q libdw-dwarf-unwind || continue
		run perf inject "$mode" -i perf.data -o injected
		run perf kvm script -i injected "$syms" -F ip,sym
		same "$(cat expected)" "$(cat out)"
	done
}

test_python() {
	perf check feature -q libpython || return
	profile cpu-clock guest_callchain
	PERF_EXEC_PATH=$scripts/../.. \
		run perf kvm script -i perf.data "$syms" -s "$scripts/stackcollapse.py" -- --kernel
	has out '^CPU_0/KVM;guest_main_\[k\];guest_work_\[k\];guest_leaf_\[k\] 4$'
}

scripts=$guest_tests/../../scripts/python
# The patterns by which stackcollapse-perf.pl and speedscope read a sample.
test_other_viewers() {
	profile cpu-clock guest_callchain
	run perf kvm script -i perf.data "$syms"
	same 8 "$(grep -Ec '^CPU 0/KVM +101 .* [0-9]+\.[0-9]+: +[0-9]+ +[^ ]+: *$' out)"
	same 20 "$(grep -Ec $'^\t *[0-9a-f]+ .+ \\([^ ]*\\)$' out)"
	same 8 "$(grep -c '^$' out)"
	same 36 "$(wc -l < out)"
}

run_tests test_report test_children test_script test_no_frames test_nested test_plain_tools \
	test_synchronous test_two_vms test_percentages test_thread_name test_host_state \
	test_convert test_inject test_python test_other_viewers test_orc
