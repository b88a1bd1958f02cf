# SPDX-License-Identifier: GPL-2.0
# Describe a recording to perf's guest_data workload: @samples samples, spread
# over @vms guests, or else as many host processes. Each has a binary of its own
# with @functions functions, and 200 stacks of 8 frames.

function address(function_nr) {
	return sprintf(guest ? "0xffffffff81%06x" : "0x1%06x", 4096 + function_nr * 64 + 16)
}

BEGIN {
	print "event cpu-clock", guest ? "guest_callchain" : "callchain"
	for (vm = 1000; vm < 1000 + vms; vm++) {
		print "comm", vm, vm, "vm" vm
		if (guest)
			print "vm", vm, "vm" vm
		else
			print "mmap user", vm, "0x1000000 0x1000000 0", dir "/binary" vm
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
	}
}
