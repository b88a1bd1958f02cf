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
	in_root || exec "$REPO/rig/enter" "$(realpath --relative-to="$REPO" "$0")" "$@"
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

# side_tree NAME COMMIT: go on in another work folder, with that commit of the tree.
side_tree() {
	local from=$TREE

	export WORK=$WORK/$1 KEEP_TREE=1 KERNEL_WORK='' STOCK=''
	TREE=$WORK/linux
	(
		lock "$WORK/tree.lock"
		git init -q "$TREE"
		echo "$CACHE/base.git/objects" >"$TREE/.git/objects/info/alternates"
		git -C "$TREE" fetch -q --no-auto-gc "$from" +refs/base:refs/base "+$2:refs/side"
		git -C "$TREE" checkout -q --detach refs/side
	)
}

# Bring the tree in step with the repository. With STOCK=1, use the base alone.
use_tree() {
	in_root || [ -n "${KEEP_TREE-}" ] || "$REPO/rig/series" tree
	export KEEP_TREE=1
	[ -z "${STOCK-}" ] || side_tree stock refs/base
}

# The files under PATH... that the series adds or changes.
changed_files() {
	git -C "$TREE" diff --name-only --diff-filter=d refs/base -- "$@"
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

# The options for ARCH in those files of rig/config.
options_in() {
	local part

	for part; do
		grep -hs ^CONFIG_ "$REPO/rig/config/$part"{,".$ARCH"} || :
	done
}

# The options of the kernel flavour $1.
kernel_options() {
	case $1 in
	plain) options_in common "$ARCH" plain ;;
	debug | kasan | modular) options_in common "$ARCH" debug series "$1" ;;
	*) die "KERNEL is debug, plain, kasan or modular, not '$1'" ;;
	esac
}

# configure DIR [MAKE-ARG...]: allnoconfig with the options on standard input,
# where a later one overrides an earlier. Prints those that did not take.
configure() {
	mkdir -p "$1"
	tac | sort -s -u -t= -k1,1 >"$1/options"
	kmake -C "$TREE" O="$1" KCONFIG_ALLCONFIG="$1/options" KCONFIG_CONFIG=wanted "${@:2}" allnoconfig
	cmp -s "$1/wanted" "$1/.config" || cp "$1/wanted" "$1/.config"
	awk -F= 'NR == FNR { have[$1] = $2; next } $2 != ($1 in have ? have[$1] : "n")' \
		"$1/wanted" "$1/options"
}
