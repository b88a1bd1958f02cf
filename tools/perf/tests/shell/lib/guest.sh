#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# For tests of guest profiles that need no VM. Sourcing this moves to a scratch
# directory. End the test with: run_tests FUNCTION...

# shellcheck disable=SC2034
guest_tests=$(cd "$(dirname "$0")" && pwd)
guest_tmp=$(mktemp -d /tmp/__perf_test.guest.XXXXX)
trap 'rm -rf "${guest_tmp}"' EXIT
cd "${guest_tmp}" || exit 1
export PERF_CONFIG=/dev/null HOME=${guest_tmp}
guest_err=0

fail() {
	echo "FAIL ${guest_test}: $*"
	guest_err=1
}

# run COMMAND...: it must succeed. Leaves its output in the files out and err.
run() {
	"$@" > out 2> err || { fail "'$*' returned $?"; cat err; }
}

# has FILE REGEX, lacks FILE REGEX
has() {
	grep -Eq -- "$2" "$1" || { fail "no '$2' in $1:"; cat "$1"; }
}

lacks() {
	! grep -E -- "$2" "$1" || fail "'$2' in $1"
}

# same EXPECTED ACTUAL
same() {
	[ "$1" = "$2" ] || fail "expected '$1', got '$2'"
}

# Each test starts in an empty directory.
run_tests() {
	for guest_test; do
		echo "${guest_test}"
		mkdir "${guest_tmp}/${guest_test}" && cd "${guest_tmp}/${guest_test}" || exit 1
		"${guest_test}"
	done
	exit "${guest_err}"
}

# guest_data FILE < DESCRIPTION: see tests/workloads/guest_data.c.
guest_data() {
	perf test -w guest_data "$1" 2> guest_data.err || fail "$(cat guest_data.err)"
}

# The symbols of the guest that guest_profile describes.
guest_kallsyms() {
	cat <<-EOF
	ffffffff81000000 T _text
	ffffffff81001000 T guest_main
	ffffffff81002000 T guest_work
	ffffffff81003000 T guest_leaf
	ffffffff81004000 T _etext
	EOF
}

# guest_profile EVENT [FLAG...]: describe VM 100, whose vCPU thread 101 spends
# 6 samples in the guest's kernel, 2 in its user space and 2 in the VMM.
guest_profile() {
	local text=0xffffffff81000000

	cat <<-EOF
	event $*
	comm 100 100 vmm
	comm 100 101 CPU 0/KVM
	mmap user 100 0x400000 0x1000 0 /vmm
	mmap guest-kernel 0 ${text} 0x4000 ${text} [guest.kernel.kallsyms]_text
	sample 4 guest-kernel 100 101 0xffffffff81003010 0xffffffff81002010 0xffffffff81001010
	sample 2 guest-kernel 100 101 0xffffffff81002020 0xffffffff81001010
	sample 2 guest-user 100 101 0x400100 0x400200
	sample 2 user 100 101 0x400300 0x400400
	EOF
}
