# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the benchmark's scripts share.

# shellcheck source=rig/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

# The benchmark builds against its own kernels.
export KERNEL_WORK=

prepare() {
	set_arch "$1"
	use_tree
	"$REPO/rig/build" kernel "$ARCH" plain
	"$REPO/rig/bench/build" "$ARCH"
}

# Print the measurements NAME... of a host that counts instructions.
measure() {
	echo "/files/measure $*" >"$BUILD/bench/script"
	ARCH=$ARCH ICOUNT=1 BARE=1 MEMORY=1G SCRIPT=$BUILD/bench/script FILES=$BUILD/bench/files \
		"$REPO/rig/run"
}
