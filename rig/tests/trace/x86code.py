# SPDX-License-Identifier: GPL-2.0
"""The x86 code of a program or a kcore, as objdump sees it."""

import collections
import functools
import re
import struct
import subprocess
import tempfile

Insn = collections.namedtuple("Insn", "kind next target")

LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.M)
PREFIXES = re.compile(r"^((cs|ds|bnd|notrack|rep[nz]*|data16|lock) +)*")
KINDS = [(re.compile(pattern), kind) for pattern, kind in (
    (r"jmp +0x", "jump"), (r"call +0x", "call"), (r"j[a-z]+ +0x", "branch"), (r"ret *$", "return"),
    (r"syscall", "syscall"), (r"iretq", "iret"), (r"vmresume", "vmresume"),
    (r"j|l?call|l?ret|ljmp|loop|int|ud|sys|vm|iret|eret|xbegin|hlt|\(bad|\.byte|.*%cr", "other"),
    (r"", "plain"))]


class Code:
    def __init__(self, path, symbols):
        self.path = path
        self.symbols = {}
        for line in symbols.splitlines():
            address, _, name = line.split()[:3]
            self.symbols[name] = int(address, 16)
        self.insns = {}

        with open(path, "rb") as file:
            head = file.read(4096)
        at, = struct.unpack_from("Q", head, 32)
        headers = (struct.unpack_from("IIQQQQ", head, at + 56 * i) for i in range(head[56]))
        self.segments = [(address, size, offset) for kind, flags, offset, address, _, size in headers
                         if kind == 1 and flags & 1]

    def disassemble(self, ip):
        for address, size, offset in self.segments:
            if address <= ip < address + size:
                break
        else:
            return

        with open(self.path, "rb") as file, tempfile.NamedTemporaryFile() as piece:
            file.seek(offset + ip - address)
            piece.write(file.read(1024))
            piece.flush()
            text = subprocess.check_output(["objdump", "-Dzw", "-b", "binary", "-m", "i386:x86-64",
                                            f"--adjust-vma={ip:#x}", piece.name], text=True)
        for at, raw, insn in LINE.findall(text):
            at, insn = int(at, 16), PREFIXES.sub("", insn)
            kind = next(kind for pattern, kind in KINDS if pattern.match(insn))
            target = int(insn.split()[1], 16) if kind in ("jump", "call", "branch") else None
            if at < ip + 1000:
                self.insns.setdefault(at, Insn(kind, at + len(raw.split()), target))

    def __getitem__(self, ip):
        if ip not in self.insns:
            self.disassemble(ip)
        return self.insns.setdefault(ip, Insn("other", None, None))

    @functools.cache
    def find(self, symbol, kind):
        """The first instruction of that kind from the symbol on."""
        ip = self.symbols[symbol]
        while self[ip].kind != kind:
            ip = self[ip].next
        return ip


@functools.cache
def kernel(recording):
    with open(f"{recording}/kcore_dir/kallsyms") as file:
        return Code(f"{recording}/kcore_dir/kcore", file.read())


@functools.cache
def program(path):
    return Code(path, subprocess.check_output(["nm", "--defined-only", path], text=True))
