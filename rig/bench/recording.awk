# SPDX-License-Identifier: GPL-2.0
# Describe a recording to perf's guest_data workload: @samples samples of @vms
# programs, each with @functions functions of its own and 200 stacks of 8 frames.
#
# @kind is "guest" for guest kernels, "host" for host processes, "timeline" for
# guests whose vCPUs are announced, and "inside" for what one of those recorded.

function address(function_nr) {
	return sprintf(guest ? "0xffffffff81%06x" : "0x1%06x", 4096 + function_nr * 64 + 16)
}

BEGIN {
	guest = kind == "guest" || kind == "timeline"
	print "event cpu-clock" (kind == "timeline" ? ":GH identifier" : ""),
	      guest ? "guest_callchain" : "callchain"
	if (span)
		print "clock 1000000000\nall_cpus\nat 1000000000 0", int(span / samples)

	for (vm = 1000; vm < 1000 + vms; vm++) {
		print "comm", vm, vm, "vm" vm
		if (guest)
			print "vm", vm, "vm" vm
		else
			print "mmap user", vm, "0x1000000 0x1000000 0", dir "/binary" vm
		if (kind == "guest")
			print "symbols", vm "=" dir "/kallsyms" vm
		if (kind == "timeline")
			print "vcpu", vm, vm, 0, 0
	}

	# Stacks share their outer frames, as real ones do.
	for (stack = 0; stack < 200; stack++)
		for (frame = 0; frame < 8; frame++)
			stacks[stack] = stacks[stack] " " \
				address((int(stack / 2 ^ frame) * 8 + frame) * 3 % functions)

	srand(1)
	for (; samples > 0; samples -= 5) {
		vm = 1000 + int(rand() * vms)
		print "sample 5", guest ? "guest-kernel" : "user", vm, vm stacks[int(rand() * 200)]
		if (samples % 1000 == 0)
			print "round"
	}
}
