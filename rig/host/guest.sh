# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# For start-guest and its companions. A guest's files are in $vm, which
# /run/guests/PID points to: its jobs, console.out, and the pipes monitor.in
# and console.in.

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

find_guest() {
	pid=$1
	vm=/run/guests/$pid
	[ -L "$vm" ] || die "start-guest started no guest '$pid'"
}

running() {
	grep -qs '^State:.[^Z]' "/proc/$pid/status"
}

# Print a job that runs the arguments in the guest, in our current folder.
job() {
	printf 'cd '
	quote "/host$PWD"
	printf ' &&'
	for word; do
		printf ' '
		quote "$word"
	done
	echo
}

quote() {
	printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}

healthy() {
	running && ! grep -q 'end Kernel panic\|KVM internal error' "$vm/console.out" "$vm/qemu.log"
}

# Wait until the guest has written its file $1.
await() {
	while [ ! -s "$vm/$1" ]; do
		if ! healthy && [ ! -s "$vm/$1" ]; then
			tail -n 30 "$vm/console.out" "$vm/qemu.log" >&2
			die "The guest is gone"
		fi
		sleep 0.2
	done
}

await_end() {
	while running; do
		sleep 0.2
	done
}

# Give the output and status of job $1.
result() {
	cat "$vm/$1.output"
	return "$(cat "$vm/$1.status")"
}
