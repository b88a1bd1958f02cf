# SPDX-License-Identifier: GPL-2.0
# Read 'perf script --ns -F vm,vcpu,cpu,time,event,trace,ip,sym' of a merged run
# of clock-exits, and count the faults that lie between an entry of their vCPU,
# on their host CPU, and the exit that they cause. Takes the exiting address
# as pc. Prints: faults, misplaced faults, vCPUs, fewest moves of a vCPU.

$1 !~ /^VM:/ { next }

{ vcpu = $1 $2 }

$5 == "kvm:kvm_entry:" {
	moves[vcpu] += vcpu in cpu && cpu[vcpu] != $3
	cpu[vcpu] = $3
	inside[vcpu] = 1
}

$5 == "kvm:kvm_exit:" {
	inside[vcpu] = 0
	if ($0 ~ "(cpuid|CPUID) rip 0x" pc " |TRAP.*DABT_LOW.*PC: 0x0*" pc " |SEPC:0x" pc ", SCAUSE:0x15,") {
		wrong += pending[vcpu] != 1
		pending[vcpu] = 0
	}
}

$5 ~ /^guest:/ && $NF == "fault" {
	faults++
	wrong += !inside[vcpu] || cpu[vcpu] != $3
	pending[vcpu]++
}

END {
	for (vcpu in pending) {
		wrong += pending[vcpu]
		if (!vcpus++ || moves[vcpu] < fewest)
			fewest = moves[vcpu]
	}
	print faults + 0, wrong + 0, vcpus + 0, fewest + 0
}
