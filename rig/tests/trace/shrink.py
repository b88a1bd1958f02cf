# SPDX-License-Identifier: GPL-2.0
"""
shrink.py SCENE: make the folder that record-trace-scene wrote fit to keep, as
scene.tar.xz. Code that the made-up CPU does not get to becomes int3, at which
a decoder stops at once, and the kernels' symbols for it go.
"""

import sys

import pt
import x86code
from scene import Scene

PAGE = 4096
LANDMARKS = {"_text", "_stext", "_etext", "__switch_to"}

for seed in range(1, 4):
    scene = Scene(sys.argv[1])
    pt.Machine(scene, seed)

kernels = [x86code.kernel(source.path) for source in (scene.host, *scene.vms.values())]
programs = [x86code.program(f"{scene.folder}/trace-{name}") for name in ("ping", "pong")]

for code in kernels + programs:
    keep = {ip // PAGE for ip in code.insns}
    with open(code.path, "r+b") as file:
        for address, size, offset in code.segments:
            for at in range(address, address + size, PAGE):
                if not {at // PAGE, (at + PAGE - 1) // PAGE} & keep:
                    file.seek(offset + at - address)
                    file.write(b"\xcc" * min(PAGE, address + size - at))

    if code in kernels:
        with open(code.path.removesuffix("kcore") + "kallsyms", "r+") as file:
            lines = [line for line in file
                     if int(line.split()[0], 16) // PAGE in keep or line.split()[2] in LANDMARKS]
            file.seek(0)
            file.writelines(lines)
            file.truncate()
