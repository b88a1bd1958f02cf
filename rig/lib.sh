# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# Paths and helpers for the scripts of the rig.

set -euo pipefail

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=$(realpath -m "${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kvm-guest-perf}")
# Each checkout has its own kernel tree and objects; the rest is shared.
WORK=$(realpath -m "${WORK:-$CACHE/work/$(printf %s "$REPO" | sha256sum | cut -c-12)}")
TREE=$WORK/linux

say() {
	printf '== %s\n' "$*" >&2
}

die() {
	printf 'error: %s\n' "$*" >&2
	exit 1
}

# need PROGRAM PACKAGE
need() {
	command -v "$1" >/dev/null ||
		die "$1 is missing. Install it with: sudo apt-get install $2"
}

# Hold the lock FILE until the calling shell or subshell ends.
lock() {
	mkdir -p "$(dirname "$1")"
	exec 9>"$1"
	flock 9
}

in_root() {
	[ "$REPO" = /rig/repo ]
}

# Start the calling script again in the build root, unless it is there.
enter_root() {
	in_root || exec "$REPO/rig/enter" "rig/${0##*/}" "$@"
}

# Set ARCH, and its names in the kernel, Debian, GCC and QEMU.
set_arch() {
	ARCH=${1:-x86_64}
	case $ARCH in
	x86_64) KARCH=x86 DEBARCH=amd64 CPU=x86_64 QEMU_PACKAGE=x86 IMAGE=bzImage ;;
	arm64) KARCH=arm64 DEBARCH=arm64 CPU=aarch64 QEMU_PACKAGE=arm IMAGE=Image ;;
	riscv) KARCH=riscv DEBARCH=riscv64 CPU=riscv64 QEMU_PACKAGE=riscv IMAGE=Image ;;
	*) die "ARCH is x86_64, arm64 or riscv, not '$ARCH'" ;;
	esac
	TRIPLET=$CPU-linux-gnu
	BUILD=$WORK/build/$ARCH
}
