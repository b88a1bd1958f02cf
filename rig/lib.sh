# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# Paths and helpers for the scripts that run outside the build root.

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
