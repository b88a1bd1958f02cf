# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the benchmark's scripts share.

# shellcheck source=rig/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

prepare() {
	# The rival is built against the kernel's objects.
	export KERNEL_WORK=
	set_arch "$1"
	use_tree
	"$REPO/rig/build" kernel "$ARCH" plain
	"$REPO/rig/bench/build" "$ARCH" cost
}

# Print the measurements NAME... of a host that counts instructions.
measure() {
	local cpu=

	# QEMU would count each byte of a fast string copy as an instruction.
	[ "$ARCH" != x86_64 ] || cpu='-cpu max,erms=off,fsrm=off'
	echo "/files/measure $*" >"$BUILD/bench/script"
	ARCH=$ARCH ICOUNT=1 BARE=1 MEMORY=1G SCRIPT=$BUILD/bench/script FILES=$BUILD/bench/files \
		QEMU_ARGS="$cpu ${QEMU_ARGS-}" "$REPO/rig/run"
}
