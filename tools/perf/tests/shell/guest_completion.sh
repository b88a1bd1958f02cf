#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# guest shell completion
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

# offers EXPECTED WORD...: for the last of the words that follow "perf".
offers() {
	COMP_WORDS=(perf "${@:2}")
	COMP_CWORD=$(($# - 1))
	_perf
	same "${*:2}: $1" "${*:2}: $(printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs)"
}

test_verbs() {
	offers flamegraph kvm fl
	offers annotate kvm --host an
	offers 'record report' --no-pager kvm --guestkallsyms k re
	offers 'record report' kvm stat re
	offers '' kvm flamegraph re
}

test_options() {
	local verb

	offers --guestkallsyms kvm --guestk
	for verb in record report top script annotate flamegraph; do
		offers --guestkallsyms kvm "${verb}" --guestk
		offers --host kvm "${verb}" -v --hos
	done
	offers --folded kvm flamegraph --fol
	offers '--vm --vmlinux' kvm --host record --vm
	offers --guest-data inject --guest-d
	for verb in report top script annotate flamegraph; do
		offers --vcpu kvm "${verb}" --vc
	done
	offers --guest-inspect kvm top --guest-i
	offers --guest-raw kvm record --guest-r
	offers --guest-samples inject --guest-s
}

test_values() {
	offers '' kvm --guestkallsyms re
	offers perf_hw_clock kvm record -k perf
	offers perf_hw_clock record --clockid perf
	offers perf_hw_clock kvm top --clockid perf
}

if [ ! -f "${guest_tests}/../../perf-completion.sh" ]; then
	echo "Needs the source tree"
	exit 2
fi

shopt -s extglob
# shellcheck source=/dev/null
. "${guest_tests}/../../perf-completion.sh"
run_tests test_verbs test_options test_values
