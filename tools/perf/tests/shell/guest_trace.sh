#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# guest timelines in Intel PT and Arm SPE traces (exclusive)
# shellcheck disable=SC2317

# shellcheck source=lib/guest_trace.sh
. "$(dirname "$0")/lib/guest_trace.sh"
# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

skip() {
	echo "[Skip] $1"
	exit 2
}

pmus=${SYSFS_PATH-/sys}/bus/event_source/devices

if [ -d "${pmus}/intel_pt" ]; then
	[ "$(cat /sys/module/kvm_intel/parameters/pt_mode 2> /dev/null)" != 1 ] ||
		skip "KVM keeps Intel PT for the guests"
	event=intel_pt// itrace=cr options=(--kcore)
elif [ -d "${pmus}/arm_spe_0" ]; then
	event=arm_spe/period=8192/ itrace=i1i options=()
else
	skip "No Intel PT or Arm SPE"
fi

[ "$(id -u)" = 0 ] || skip "Needs root"
perf test -w tiny_vm 1 > /dev/null || skip "Cannot run a VM"
perf record -o /dev/null -B -k perf_hw_clock -e kvm:kvm_entry true 2> /dev/null ||
	skip "No hardware clock, or no KVM tracepoints"

# Two VMs, whose four vCPUs take turns on at most two CPUs.
record() {
	perf kvm --host --guest record -o ../data -k perf_hw_clock -m ,64M "${options[@]}" \
		-e "${event}" -e cpu-clock/period=250000/ -e kvm:kvm_entry -e kvm:kvm_exit -- \
		taskset -c 0,1 sh -c 'perf test -w tiny_vm & perf test -w tiny_vm; wait' \
		> ../vcpus || fail "cannot record"
	same 4 "$(wc -l < ../vcpus)"
}

timeline() {
	check_trace_timeline ../data ../vcpus "${itrace}" --guest-code > out || fail "$(cat out)"

	# Linux turns SPE off in guests.
	if [ "${event}" = intel_pt// ]; then
		lacks out '^0 of them'
	else
		has out '^0 of them'
	fi
}

# The guest has no frame pointers. Its first stack is complete, as it begins in the trace.
stacks() {
	local all whole

	run perf kvm --guest-code script -i ../data --itrace=G -F event,ip,sym
	awk -v RS= '/^ *cpu-clock/ { $1 = $1; print }' out > samples
	all=$(grep -c tiny_vm_inner samples)
	whole=$(grep -c 'tiny_vm_inner .* tiny_vm_outer .* tiny_vm_main$' samples)
	((all >= 10 && whole * 10 >= all * 9)) || fail "${whole} of ${all} stacks are whole"
}

if [ "${event}" = intel_pt// ]; then
	run_tests record timeline stacks
else
	run_tests record timeline
fi
