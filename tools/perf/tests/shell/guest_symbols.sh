#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# guest symbol files
# shellcheck disable=SC2317

# shellcheck source=lib/guest.sh
. "$(dirname "$0")/lib/guest.sh"

# The guest of guest_kallsyms, with code in two modules. Its kernel is at $1.
kallsyms_at() {
	guest_kallsyms | sed "s/^ffffffff81/$1/"
	printf '%s %s %s\t%s\n' \
		ffffffffc0001000 t disk_read '[disk]' ffffffffc0900000 d disk_data '[disk]' \
		ffffffffc0003000 t bpf_prog_a '[bpf]' ffffffffc0005000 t net_send '[net]' \
		ffffffffc0007000 t bpf_prog_b '[bpf]'
}

# record [LINE...]: VM 100 with its kernel at ffffffff81000000.
record() {
	{
		printf '%s\n' 'event cpu-clock' 'vm 100 web' "$@"
		cat <<-EOF
		sample 2 guest-kernel 100 101 0xffffffffc0001010
		sample 1 guest-kernel 100 101 0xffffffffc0005010
		sample 1 guest-kernel 100 101 0xffffffffc0007010
		sample 6 guest-kernel 100 101 0xffffffff81003010
		sample 3 guest-kernel 100 101 0xffffffff81001000
		EOF
	} | guest_data perf.data.guest
}

kernel="3 guest_main, 6 guest_leaf"
all="1 bpf_prog_b, 1 net_send, 2 disk_read, ${kernel}"
located="mmap guest-kernel 100 0xffffffff81000000 0x4000 0xffffffff81000000"
located+=" [guest.kernel.kallsyms.100]_text"

# shows PROFILE OPTION...
shows() {
	run perf kvm script -F ip,sym "${@:2}"
	same "$1" "$(awk '$2 != "[unknown]" { print $2 }' out | sort | uniq -c | sort -n |
		     awk '{ printf "%s%s %s", sep, $1, $2; sep = ", " }')"
}

# refused REGEX OPTION...
refused() {
	perf kvm script "${@:2}" > out 2> err && fail "${*:2} was accepted"
	has err "$1"
}

test_either_step() {
	kallsyms_at ffffffff81 > k
	record
	shows "${all}" --guestkallsyms=k
	same "" "$(cat err)"
	run perf report -i perf.data.guest --guestkallsyms=k --stdio -s dso,sym
	has out '\[disk\] +\[g\] disk_read'
	has out '\[guest.kernel.kallsyms\] +\[g\] guest_leaf'

	record "symbols k"
	rm k
	shows "${all}"
	run perf inject -i perf.data.guest -o injected
	shows "${all}" -i injected
}

test_text_forms() {
	local form

	kallsyms_at ffffffff81 > k
	record
	sed 's/$/\r/' k > crlf
	tr '\n' '\r' < k > cr
	{ printf '\xef\xbb\xbf'; sed 1d k; } > bom
	sed G k > blank-lines
	{ echo 'debian@a:~# cat /proc/kallsyms'; cat k; printf 'debian@a:~# '; } > prompt
	sed 's/\t/    /; s/^/  /; s/$/ /' k > pasted
	sed 's/ /\xc2\xa0/g' k > nbsp
	sort -k3 k > by-name
	printf %s "$(cat k)" > no-newline
	cp k 'a=b@1'
	for form in crlf cr bom blank-lines prompt pasted nbsp by-name no-newline 'a=b@1'; do
		shows "${all}" --guestkallsyms="${form}"
		same "${form}" "${form}$(cat err)"
	done
	shows "${all}" --guestkallsyms=<(cat k)
	shows "${all}" --guestvmlinux=k
	HOME=${PWD} shows "${all}" --guestkallsyms='~/k'

	sed 's/guest_leaf/a\x1b[2Jb/' k > escape
	run perf kvm script --guestkallsyms=escape
	has out 'a\?\[2Jb'

	sed '3i[  12.5] eth0: link up' k > console
	shows "${all}" --guestkallsyms=console
	has err 'damaged at line 3'
}

test_unusable() {
	kallsyms_at ffffffff81 > k
	record
	sed 's/^[0-9a-f]*/0000000000000000/' k > zeros
	printf '\xff\xfef\0f\0' > utf16
	printf '\x1f\x8b\x08\0' > k.gz
	printf '\177ELF' > elf
	echo 'ffffffffffffffff B The real System.map is in the linux-image-dbg package' > stub
	: > empty

	refused 'missing cannot be read: No such file' --guestkallsyms=missing
	refused 'Is a directory' --guestkallsyms=.
	refused 'only zeros.*kptr_restrict' --guestkallsyms=zeros
	refused 'UTF-16' --guestkallsyms=utf16
	refused 'compressed' --guestvmlinux=k.gz
	refused 'as ELF' --guestvmlinux=elf
	refused 'placeholder' --guestkallsyms=stub
	refused 'no functions' --guestkallsyms=empty
}

test_another_boot() {
	kallsyms_at ffffffff81 > k
	kallsyms_at ffffffff92 > stale
	grep -v '\[' stale > System.map

	record
	run perf kvm report --stdio --guestkallsyms=stale
	has err 'VM web: .*stale misses 69% .* another boot'

	# The recording knows where the kernel was.
	record "${located}"
	shows "${kernel}" --guestkallsyms=stale
	has err 'another boot.*modules are left out'
	shows "${kernel}" --guestkallsyms=System.map
	shows "${kernel}" --guestkallsyms=System.map --no-guestvmlinux

	record "symbols k"
	shows "${all}" --guestkallsyms=stale
	shows "${all}" --guestkallsyms=System.map
	same "" "$(cat err)"

	record "symbols stale"
	shows "${all}" --guestkallsyms=k
	same "" "$(cat err)"
}

test_modules_file() {
	guest_kallsyms > k
	printf '%s\r\n' 'disk 8192 0 - Live 0xffffffffc0001000 (OE)' \
			'net 16384 1 disk, Live 0xffffffffc0005000' > modules
	sed 's/0x[0-9a-f]*/0x0000000000000000/' modules > zeros
	: > none
	record

	run perf kvm report --stdio -n -s dso --guestkallsyms=k --guestmodules=modules
	has out ' 2 +\[disk\]'
	has out ' 2 +\[net\]'
	lacks err misses
	shows "${kernel}" --guestkallsyms=k --guestmodules=none
	shows "${kernel}" --guestkallsyms=k --guestmodules=zeros
	has err 'only zeros'
}

test_several_vms() {
	local vm

	for vm in a b c; do
		guest_kallsyms | sed "s/guest_/${vm}_/" > "${vm}"
	done
	guest_data perf.data.guest <<-EOF
	event cpu-clock
	vm 100 web
	sample 1 guest-kernel 100 101 0xffffffff81003010
	sample 2 guest-kernel 200 201 0xffffffff81003010
	sample 3 guest-kernel 300 301 0xffffffff81003010
	EOF

	shows "1 a_leaf, 2 b_leaf, 3 c_leaf" --guestkallsyms={web=a,200=b,c}
	shows "4 a_leaf" --guestkallsyms=web,300=a
	run perf kvm report --stdio -s sym --guestkallsyms={web=a,200=b,c}
	same 3 "$(grep -c '_leaf' out)"
	shows "6 c_leaf" --guestkallsyms={c,db=a}
	has err "no VM 'db'"
}

# address ELF SYMBOL [PLUS]
address() {
	printf '0x%x' $((0x$(nm "$1" | awk -v s="$2" '$3 == s { print $1 }') + ${3-0}))
}

# record_elf ELF SLIDE [LINE...]
record_elf() {
	printf '%s\n' 'event cpu-clock' "${@:3}" \
		"sample 1 guest-kernel 100 101 $(address "$1" guest_boot "$2")" \
		"sample 2 guest-kernel 100 101 $(address "$1" guest_leaf "$2")" |
		guest_data perf.data.guest
}

build() {
	cc -nostdlib -Wl,-e,_text,--build-id -x c -o "$@" - <<-EOF || fail "cannot build $1"
	void _text(void) {}
	int guest_leaf(int n) { while (n & 1) n /= 3; return n; }
	__attribute__((section(".boot"))) int guest_boot(int n) { return n * ${version-7}; }
	EOF
}

test_elf() {
	local both="1 guest_boot, 2 guest_leaf" slide=0x2000000 text

	build vmlinux -static -fno-pie -no-pie -Wl,-Ttext-segment=0x10000000
	record_elf vmlinux 0
	shows "${both}" --guestvmlinux=vmlinux
	shows "${both}" --guestkallsyms=vmlinux
	same "" "$(cat err)"

	# As under KASLR.
	text=$(address vmlinux _text "${slide}")
	printf '%016x T _text\n' "${text}" > k
	record_elf vmlinux "${slide}"
	shows "" --guestvmlinux=vmlinux
	has err 'misses 100% .*KASLR'
	shows "${both}" --guestvmlinux=vmlinux --guestkallsyms=k
	shows "${both}" --guestvmlinux=vmlinux@0x12000000
	record_elf vmlinux "${slide}" "symbols k"
	shows "${both}" --guestvmlinux=vmlinux
	record_elf vmlinux "${slide}" \
		"mmap guest-kernel 100 ${text} 0x4000 ${text} [guest.kernel.kallsyms.100]_text"
	shows "${both}" --guestvmlinux=vmlinux

	build unikernel -fpie -pie
	record_elf unikernel 0x200000 "symbols unikernel@0x200000"
	shows "${both}"
	version=9 build unikernel -fpie -pie
	shows ""
	has err 'rebuilt since'

	build stripped -static -s
	refused 'stripped' --guestvmlinux=stripped
	build object -c
	refused 'not a linked' --guestvmlinux=object
}

test_annotate() {
	local slide=0x2000000 name

	build vmlinux -static -fno-pie -no-pie -Wl,-Ttext-segment=0x10000000
	printf '%016x T _text\n' "$(address vmlinux _text "${slide}")" > k
	record_elf vmlinux "${slide}" "symbols k"

	for name in guest_leaf guest_boot; do
		run perf kvm annotate --stdio --guestvmlinux=vmlinux "${name}"
		has out "^ +100.00 +: +$(address vmlinux "${name}" | cut -c3-): +[a-z]"
		same "" "$(cat err)"
	done

	record_elf vmlinux 0
	nm vmlinux > System.map
	perf kvm annotate --stdio --guestkallsyms=System.map > out 2> err
	has err 'with --guestvmlinux'
}

if ! hash cc nm objdump || ! perf check feature -q libelf; then
	echo "Needs libelf, cc and binutils"
	exit 2
fi

test_guestmount() {
	mkdir -p mnt/100/proc
	kallsyms_at ffffffff81 > k
	cp k mnt/100/proc/kallsyms
	record
	shows "${all}" --guestmount=mnt

	sed 's/$/\r/' k > mnt/100/proc/kallsyms
	record "${located}"
	shows "${all}" --guestmount=mnt

	sed 's/guest_leaf/a\x1b[2Jb/' k > mnt/100/proc/kallsyms
	run perf kvm script --guestmount=mnt
	has out 'a\?\[2Jb'
}

run_tests test_either_step test_text_forms test_unusable test_another_boot test_modules_file \
	test_several_vms test_elf test_annotate test_guestmount
