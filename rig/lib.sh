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

# Bring the tree in step with the repository. With STOCK=1, go on in a work
# folder whose tree is the base alone.
use_tree() {
	local base

	in_root || [ -n "${KEEP_TREE-}" ] || "$REPO/rig/series" tree
	export KEEP_TREE=1
	[ -n "${STOCK-}" ] || return 0
	base=$(git -C "$TREE" rev-parse refs/base)
	export WORK=$WORK/stock STOCK='' KERNEL_WORK=''
	TREE=$WORK/linux
	git init -q -b stock "$TREE"
	echo "$CACHE/base.git/objects" >"$TREE/.git/objects/info/alternates"
	git -C "$TREE" update-ref refs/base "$base"
	git -C "$TREE" checkout -q --detach refs/base
}

# The files under PATH... that the series adds, committed or not.
added_files() {
	git -C "$TREE" diff --name-only --diff-filter=A --no-renames refs/base -- "$@"
	git -C "$TREE" ls-files --others --exclude-standard -- "$@"
}

# Write the current folder to standard output as an initramfs.
pack() {
	find . | cpio --quiet -o -H newc -R 0:0
}

# Set HOST, its architecture, EMULATOR and HOST_ARGS from a line of rig/hosts:
# that of host $1, or else the first for ARCH.
set_host() {
	local arch

	[ -n "$1" ] || set_arch "${ARCH-}"
	read -r HOST arch EMULATOR HOST_ARGS < <(awk -v host="$1" -v arch="${ARCH-}" \
		'host ? $1 == host : $2 == arch' "$REPO/rig/hosts") ||
		die "HOST is one of $(awk '/^[a-z]/ { printf "%s ", $1 }' "$REPO/rig/hosts")but not '$1'"
	set_arch "$arch"
}

# Kbuild for ARCH, which does not see the variables given to our own Makefile.
kmake() {
	MAKEFLAGS='' nice make -s -j"$(nproc)" ARCH="$KARCH" CROSS_COMPILE="$TRIPLET-" "$@" >&2
}

# Keep the diagnostics on standard input that are about lines the series adds.
on_our_lines() {
	awk -F: -v tree="$TREE/" '
		FILENAME != "-" {
			if (/^\+\+\+ b\//)
				file = substr($0, 7)
			if (/^@@/ && split($0, hunk, " ") && split(hunk[3], range, ","))
				for (i = 0; i < (2 in range ? range[2] : 1); i++)
					ours[file ":" range[1] + i] = 1
			next
		}
		/[Ww]arning|error/ && match($0, /[^ :]+:[0-9]+/) {
			place = substr($0, RSTART, RLENGTH)
			sub("^" tree, "", place)
			while (sub(/[^\/]+\/\.\.\//, "", place))
				;
			if (place in ours)
				print
		}' <(git -C "$TREE" diff -U0 refs/base) - | sort -u
}
