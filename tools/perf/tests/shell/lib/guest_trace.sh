#!/bin/bash
# SPDX-License-Identifier: GPL-2.0

# check_trace_timeline FILE VCPUS ITRACE [OPTION...]
#
# FILE has a trace, kvm:kvm_entry and kvm:kvm_exit. VCPUS has a line "TID VM
# INDEX" for each vCPU. Once a vCPU has run, each trace record of its thread must
# name it. One from guest mode must lie between a VM entry and the next exit, and
# one from the host must not, give or take the code around the two tracepoints.
check_trace_timeline() {
	perf kvm --host --guest "${@:4}" script -i "$1" --itrace="$3" --ns -G \
		-F vm,vcpu,tid,misc,time,event |
	awk -v slack="${TRACE_SLACK_NS-20000}" '
	function wrong(why) {
		if (errors++ < 10)
			print why ": " $0
	}

	# Judge the records of the stretch that ends now.
	function close_stretch(inside,    i, t) {
		for (i = 0; i < nr[tid]; i++) {
			t = held[tid, i]
			if (t > since[tid] + slack && t < time - slack)
				wrong((inside ? "host" : "guest") " record at " t " ns, before")
		}
		nr[tid] = 0
		since[tid] = time
		in_guest[tid] = !inside
	}

	NR == FNR { name[$1] = sprintf("VM:%s VCPU:%03d", $2, $3); next }
	NF < 4 { next }
	{
		tid = $(NF - 3)
		split($(NF - 1), clock, /[.:]/)
		if (first == "")
			first = clock[1]
		time = (clock[1] - first) * 1e9 + clock[2]
	}
	!(tid in name) { next }
	$NF ~ /^kvm:kvm_entry/ { close_stretch(0); next }
	!(tid in since) || $NF ~ /^cpu-clock/ { next }
	$NF ~ /^kvm:kvm_exit/ { close_stretch(1); next }
	{
		records[tid]++
		if ($1 " " $2 != name[tid])
			wrong("not " name[tid])
		guest = $(NF - 2) ~ /[Gg]/
		guest_records += guest
		if (guest != in_guest[tid])
			held[tid, nr[tid]++] = time
	}
	END {
		for (tid in name) {
			print name[tid] ": " records[tid] + 0 " trace records"
			errors += !records[tid]
		}
		print guest_records + 0 " of them in guest mode"
		exit errors > 0
	}' "$2" -
}
