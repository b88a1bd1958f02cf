# SPDX-License-Identifier: GPL-2.0
"""
A make-believe CPU that writes Intel PT for a scene.

It enters and leaves guests, moves vCPUs and changes guest tasks when the scene
did, and leaves each guest at the IP of the real sample that follows. In between
it runs short random stretches of the real code, and gets from one to the next
by an interrupt. libipt encodes the packets.
"""

import collections
import random
import struct
import subprocess

import perfdata as pd
import x86code

TSC_PER_CTC, MTC_PERIOD, BUS_RATIO = 100, 3, 24
TICK = TSC_PER_CTC << MTC_PERIOD
MTC_BIT = 1 << 9
HOST_CR3 = 0x1000
KERNEL = 1 << 63
HANDLERS = ["ktime_get", "do_syscall_64", "kfree", "scheduler_ipi", "update_process_times", "vfs_read"]
INFO_TIME_MULT, INFO_SNAPSHOT, INFO_CTC_N = 2, 8, 12

Executed = collections.namedtuple("Executed", "time ip tid guest program")


def tick_after(time):
    return (time + 16) // TICK * TICK + TICK


def as_walked(callers, walked):
    """Frame pointers miss the caller of a function that has no frame, which a trace does not."""
    return any(some and tuple(some) == walked[:len(some)] for some in (callers, callers[1:]))


class Stream:
    """The packets of one CPU."""

    def __init__(self, mtc):
        self.mtc = mtc
        self.packets = []
        self.executed, self.psbs, self.times = [], [], []
        self.buffers, self.gaps = [], []
        self.bits, self.calls = [], []
        self.time = self.last_ip = 0
        self.runner = None
        self.dropping = False
        self.synced = False

    def put(self, name, a=0, b=0):
        if self.bits:
            bits, self.bits = self.bits, []
            self.put("tnt", len(bits), int("".join(bits), 2))
        if not self.dropping:
            self.packets.append((name, a, b))

    def put_bit(self, taken):
        self.bits.append("01"[taken])
        if len(self.bits) == 6:
            self.put("pad")

    def put_ip(self, name, ip):
        for form, bits in ((1, 16), (2, 32)):
            if ip >> bits == self.last_ip >> bits:
                break
        else:
            form, bits = 3, 48
        self.put(name, form, ip % 2**bits)
        self.last_ip = ip

    def put_tsc(self, counter):
        self.put("tsc", counter % 2**56, self.time)
        if self.mtc:
            self.put("tma", self.time // TSC_PER_CTC % 2**16)

    def put_psb(self, counter, pip, vmcs, ip):
        self.put("psb")
        self.last_ip, self.calls, self.synced = 0, [], True
        # Their order is open.
        if len(self.psbs) % 2:
            self.put_tsc(counter)
        self.put("pip", *pip)
        self.put("vmcs", vmcs)
        if not len(self.psbs) % 2:
            self.put_tsc(counter)
        self.put("cbr", BUS_RATIO)
        self.put("mode64")
        if ip:
            self.put_ip("fup", ip)
        self.put("psbend")
        if not self.dropping:
            self.psbs.append((self.time, pip[1], len(self.packets)))

    def put_mtcs(self, time):
        # Enough of them for a decoder to count the wraps.
        for tick in [*range(self.time // TICK + 200, time // TICK, 200), time // TICK]:
            self.put("mtc", tick % 256)


class Task:
    """A task of a guest. What a decoder can know of it is stamped with its time."""

    def __init__(self, number, program):
        self.cr3 = (number + 2) << 12
        self.program = program
        self.user_ip = program and program.symbols[f"{program.path[-4:]}_loop"]
        self.returns = []
        self.stack, self.branches = [], []


class Runner:
    """A vCPU and its thread."""

    def __init__(self, machine, vcpu):
        self.machine, self.vcpu, self.random = machine, vcpu, machine.random
        self.kernel = x86code.kernel(vcpu.vm.path)
        self.stream = self.task = None
        self.in_guest = False
        self.ip = self.guest_ip = None
        self.exit_time = 0
        self.exit_seen = False

    @property
    def code(self):
        if not self.in_guest:
            return self.machine.kernel
        return self.kernel if self.ip & KERNEL else self.task.program

    @property
    def pip(self):
        return (self.task.cr3, 1) if self.in_guest else (HOST_CR3, 0)

    def known(self, entries, time=None):
        """Drop what was traced before the last gap."""
        gap = self.machine.last_gap(time or self.stream.time)
        entries[:] = [entry for entry in entries if entry[0] >= gap]
        return entries

    def branch(self, target, call=None, returns=False):
        if self.in_guest and not self.stream.dropping:
            stack, time = self.known(self.task.stack), self.stream.time
            self.task.branches[:-15] = []
            self.task.branches.append((time, (self.ip, target)))
            # A call of the next instruction is none.
            if call and call[0] != target:
                stack.append((time, *call))
            for i in reversed(range(len(stack) if returns else 0)):
                if stack[i][2] == target:
                    del stack[i:]
                    break
        self.ip = target

    def execute(self):
        if not self.stream.dropping:
            program = self.in_guest and not self.ip & KERNEL and self.task.program.path[-4:]
            self.stream.executed.append(Executed(self.stream.time, self.ip, self.vcpu.tid,
                                                 self.in_guest, program))

    def step(self, returns, taken=None):
        insn, stream = self.code[self.ip], self.stream
        self.execute()
        if insn.kind == "branch":
            taken = self.random.random() < 0.5 if taken is None else taken
            stream.put_bit(taken)
        if insn.kind == "jump" or insn.kind == "branch" and taken:
            self.branch(insn.target)
        elif insn.kind == "call":
            returns.append(insn.next)
            stream.calls.append(insn.next)
            self.branch(insn.target, call=(insn.next, insn.next))
        elif insn.kind == "return":
            target = returns.pop()
            if stream.calls:
                assert stream.calls.pop() == target
                stream.put_bit(True)
            else:
                stream.put_ip("tip", target)
            self.branch(target, returns=True)
        elif insn.kind == "syscall":
            self.task.user_ip = insn.next
            stream.calls = []
            stream.put_ip("tip", self.handler())
            self.branch(stream.last_ip, call=(insn.next, insn.next))
            self.run_kernel()
            self.leave_kernel()
        else:
            self.ip = insn.next

    def handler(self):
        symbols = (self.kernel if self.in_guest else self.machine.kernel).symbols
        return symbols[self.random.choice([name for name in HANDLERS if name in symbols])]

    def run_kernel(self):
        returns, seen = [], set()
        for _ in range(self.random.randrange(1, 20)):
            insn = self.code[self.ip]
            seen.add(self.ip)
            if (insn.kind not in ("plain", "jump", "call", "branch", "return") or
                    insn.kind == "return" and not returns or insn.target in (*seen, insn.next)):
                break
            self.step(returns)

    def interrupt(self, target, pip=False):
        if self.in_guest and not self.ip & KERNEL:
            self.task.user_ip = self.ip
        self.stream.put_ip("fup", self.ip)
        if pip:
            self.stream.put("pip", *self.pip)
        self.stream.put_ip("tip", target)
        self.stream.calls = []
        self.branch(target, call=(self.ip, self.ip))

    def enter_kernel(self):
        self.interrupt(self.handler())
        self.run_kernel()

    def leave_kernel(self):
        self.interrupt(self.kernel.find("native_irq_return_iret", "iret"))
        self.execute()
        self.stream.put_ip("tip", self.task.user_ip)
        self.branch(self.task.user_ip, returns=True)

    def run_guest(self):
        # Perf's estimate of the time must not pass a task switch.
        if not self.task.program or self.task is not self.machine.task(self.vcpu, self.stream.time + TICK):
            return
        if self.ip & KERNEL:
            self.leave_kernel()
        for _ in range(self.random.randrange(1, 20)):
            self.step(self.task.returns)

    def route(self, ip, callers):
        """The decisions that take the task to ip, if possible with those callers."""
        code, start = self.task.program, (self.ip, tuple(self.task.returns))
        routes, queue = {start: []}, collections.deque([start])
        while queue:
            at, stack = state = queue.popleft()
            insn = code[at]
            ways = {"jump": [(None, insn.target, stack)],
                    "branch": [(True, insn.target, stack), (False, insn.next, stack)],
                    "call": [(None, insn.target, (*stack, insn.next))],
                    "return": [(None, stack and stack[-1], stack[:-1])]}
            for taken, *after in ways.get(insn.kind, [(None, insn.next, stack)]):
                if tuple(after) not in routes:
                    routes[tuple(after)] = routes[state] + [taken]
                    queue.append(tuple(after))
        found = [(not as_walked(stack[::-1], callers), -len(stack), len(route), route)
                 for (at, stack), route in routes.items() if at == ip]
        return min(found, key=lambda entry: entry[:3])[3] if found else []

    def go_to(self, sample):
        if sample.ip & KERNEL:
            self.enter_kernel()
            self.interrupt(sample.ip)
        elif self.task.program:
            if self.ip & KERNEL:
                self.leave_kernel()
            for taken in self.route(sample.ip, sample.chain[2:]):
                self.step(self.task.returns, taken)

    def put_psb(self, ip):
        time = self.stream.time
        self.stream.put_psb(self.machine.counter(self.vcpu, time) if self.in_guest else time,
                            self.pip, self.vcpu.tid << 12, ip)

    def wait(self, time):
        """Time passes only here, and an interrupt, exit or entry has to follow."""
        stream = self.stream
        if time <= stream.time:
            return
        if stream.mtc:
            stream.put_mtcs(time)
        stream.time = time
        stream.times.append(time)
        if not stream.mtc or self.random.random() < 0.3:
            self.put_psb(self.ip)

    def start(self, stream, time):
        if stream.runner:
            stream.runner.stop()
        if self.stream:
            self.stop()
        self.stream, stream.runner = stream, self
        stream.time = max(time, stream.time)
        stream.times.append(stream.time)
        if stream.dropping and self.machine.gap_ends(stream):
            stream.dropping = stream.synced = False
        if not stream.synced or self.random.random() < 0.5:
            self.put_psb(None)
        else:
            stream.put_tsc(stream.time)
        self.ip = self.handler()
        stream.put("mode64")
        stream.put_ip("pge", self.ip)
        stream.calls = []
        self.run_kernel()

    def stop(self):
        assert not self.in_guest
        stream, self.stream = self.stream, None
        stream.put_ip("fup", self.ip)
        stream.put("pgd")
        stream.runner = None
        if not stream.buffers or len(stream.packets) - stream.buffers[-1][0] > 3000:
            stream.buffers.append((len(stream.packets), stream.time + 50 * TICK))

    def enter(self, time):
        self.wait(time)
        self.interrupt(self.machine.kernel.find("__vmx_vcpu_run", "vmresume"))
        self.execute()

        self.in_guest = True
        self.task = self.task or self.machine.task(self.vcpu, time)
        self.ip = self.guest_ip or self.kernel.symbols["ktime_get"]
        resume, dice = self.ip, self.random.random()
        if dice < 0.3 and self.code[self.ip].kind == "plain":
            resume = self.code[self.ip].next
        target = resume
        if 0.15 < dice < 0.5 and not 0 <= (handler := self.handler()) - self.ip < 16:
            target = handler
        if not resume & KERNEL:
            self.task.user_ip = resume

        self.stream.put("pip", *self.pip)
        self.stream.put_ip("tip", target)
        if target != resume and self.saw_exit(self.stream.time):
            self.branch(target, call=(self.ip, resume))
        self.ip = target
        self.machine.trouble(self)
        if target != resume:
            self.run_kernel()
        self.run_guest()

    def saw_exit(self, time):
        return self.exit_seen and self.exit_time >= self.machine.last_gap(time)

    def leave(self, time, sample):
        if sample:
            self.go_to(sample)
        self.wait(time)
        self.guest_ip, self.in_guest = self.ip, False
        self.exit_time, self.exit_seen = self.stream.time, not self.stream.dropping
        self.interrupt(self.machine.kernel.symbols["vmx_vmexit"], pip=True)
        self.run_kernel()

    def switch(self, time):
        self.enter_kernel()
        self.wait(time)
        self.task = self.machine.task(self.vcpu, time)
        self.interrupt(self.handler(), pip=True)
        self.run_kernel()

    def overflow(self):
        self.stream.put("ovf")
        self.task.stack, self.task.branches = [], []
        if not self.ip & KERNEL:
            self.task.user_ip = self.ip
        self.ip = self.handler()
        self.stream.last_ip, self.stream.calls = 0, []
        self.stream.put_ip("fup", self.ip)
        self.enter_kernel()

    def seen_by(self, sample):
        """The call stack and the branches that the trace holds for a sample."""
        if self.in_guest or self.guest_ip != sample.ip or not self.saw_exit(sample.time):
            return [sample.ip], []
        chain = [sample.ip]
        for _, ip, _ in reversed(self.known(self.task.stack[:], sample.time)):
            if not ip & KERNEL or chain[-1] & KERNEL:
                chain.append(ip)
        branches = self.known(self.task.branches[:], sample.time)
        return chain, [branch for _, branch in reversed(branches)]


class Machine:
    def __init__(self, scene, seed, mtc=True, trouble=False, counter=None):
        self.scene, self.random = scene, random.Random(seed)
        self.kernel = x86code.kernel(scene.host.path)
        self.counter = counter or (lambda vcpu, time: vcpu.counter(time))
        self.streams = collections.defaultdict(lambda: Stream(mtc))
        self.runners = {tid: Runner(self, vcpu) for tid, vcpu in scene.vcpus.items()}
        self.tasks, self.gaps, self.stacks = {}, [0], {}
        self.overflows = []

        length = scene.end - scene.start
        self.troubles = [(scene.start + length // 4, "overflow"),
                         (scene.start + length // 2, "loss")] if trouble else []
        self.run()

        struct.pack_into("QQ", scene.host.trace_info.body, 8 + 8 * INFO_CTC_N, TSC_PER_CTC, 1)
        if not mtc:
            scene.host.trace_event.config &= ~MTC_BIT

    def task(self, vcpu, time):
        _, tid = vcpu.task.at(time) or (None, None)
        key = vcpu.vm, tid or (vcpu.index, tid)
        if key not in self.tasks:
            name = vcpu.vm.programs.get(tid)
            self.tasks[key] = Task(len(self.tasks),
                                   name and x86code.program(f"{self.scene.folder}/{name}"))
        return self.tasks[key]

    def last_gap(self, time):
        return max(gap for gap in self.gaps if gap <= time)

    def trouble(self, runner):
        """Right after a VM entry: let the packets overflow, or the buffer fill up."""
        stream = runner.stream
        if not self.troubles or stream.time < self.troubles[0][0] or not runner.task.program:
            return
        if self.troubles.pop(0)[1] == "overflow":
            self.overflows.append(stream.time)
            runner.overflow()
            return

        cpu = next(cpu for cpu in self.streams if self.streams[cpu] is stream)
        stream.dropping = True
        stream.gaps.append(len(stream.packets))
        self.gaps.append(stream.time + TICK // 2)
        self.scene.host.add(pd.AUX, struct.pack("QQQ", 0, 0, 1), time=self.gaps[-1], cpu=cpu,
                            pid=runner.vcpu.pid, tid=runner.vcpu.tid)

    def gap_ends(self, stream):
        if stream.time > self.gaps[-1] + self.scene.rate // 100:
            self.gaps.append(stream.time)
        return self.gaps[-1] == stream.time

    def steps(self):
        scene, steps, last = self.scene, [], {}
        for record in scene.vm_switches():
            steps.append([tick_after(record.time), record.time,
                          "enter" if record.event is scene.entry else "leave", record, None])
        for record in scene.records:
            if (record.type == pd.SWITCH_CPU_WIDE and record.tid in scene.vcpus and
                    record.misc & pd.SWITCH_OUT):
                steps.append([record.time, record.time, "stop", record, None])
        steps += [[record.time, record.time, "sample", record, None] for record in scene.samples
                  if record.misc & 7 in (pd.GUEST_KERNEL, pd.GUEST_USER)]

        steps.sort(key=lambda step: step[1])
        for step in steps:
            if step[2] == "sample" and step[3].tid in last:
                last.pop(step[3].tid)[4] = step[3]
            elif step[2] == "leave":
                last[step[3].tid] = step

        for vcpu in scene.vcpus.values():
            steps += [[tick_after(time), time, "switch", vcpu, None] for time in vcpu.task.times]
        return sorted(steps, key=lambda step: step[:2])

    def run(self):
        for time, _, what, record, sample in self.steps():
            runner = self.runners[record.tid]
            if what == "enter" and not runner.in_guest:
                stream = self.streams[record.cpu]
                if not stream.packets:
                    self.scene.host.add(pd.ITRACE_START, struct.pack("ii", record.pid, record.tid),
                                        time=record.time, cpu=record.cpu, pid=record.pid,
                                        tid=record.tid)
                if runner.stream is not stream or stream.dropping:
                    runner.start(stream, time)
                runner.enter(time)
            elif what == "leave" and runner.in_guest:
                runner.leave(time, sample)
            elif what == "switch" and runner.in_guest:
                runner.switch(time)
            elif what == "stop" and runner.stream and not runner.in_guest:
                runner.stop()
            elif what == "sample":
                self.stacks[record] = runner.seen_by(record)

        for runner in self.runners.values():
            if runner.in_guest:
                runner.leave(runner.stream.time, None)
            if runner.stream:
                runner.stop()

    def buffers(self):
        """The trace, as (cpu, reference, bytes)."""
        result = []
        for cpu, stream in self.streams.items():
            packets, start = encode(stream.packets), 0
            for end, reference in stream.buffers + [(len(packets), stream.time + 50 * TICK)]:
                if end > start:
                    result.append((cpu, reference, b"".join(packets[start:end])))
                start = end
        return sorted(result, key=lambda buffer: buffer[1])

    def libipt(self, cpu):
        """What libipt decodes, as (ip, time). It knows no guest's TSC, so it gets the host's."""
        stream, image = self.streams[cpu], [(HOST_CR3, self.kernel)]
        for (vm, _), task in self.tasks.items():
            image += [(task.cr3, code) for code in (x86code.kernel(vm.path), task.program) if code]
        image = "".join(f"{cr3:x} {address:x} {size:x} {offset:x} {code.path}\n"
                        for cr3, code in image for address, size, offset in code.segments)

        packets = encode((name, b % 2**56 if name == "tsc" else a, b) for name, a, b in stream.packets)
        for start, end in zip([0] + stream.gaps, stream.gaps + [len(packets)]):
            with open("libipt.pt", "wb") as file:
                file.write(b"".join(packets[start:end]))
            text = codec("decode", "libipt.pt", f"{MTC_PERIOD:x}", f"{TSC_PER_CTC:x}", input=image)
            yield from (tuple(int(word, 16) for word in line.split()) for line in text.splitlines())


def codec(*args, input):
    return subprocess.check_output(["./pt-codec", *args], input=input, text=True)


def encode(packets):
    text = codec("encode", input="".join(f"{name} {a:x} {b:x}\n" for name, a, b in packets))
    return [bytes.fromhex(line) for line in text.splitlines()]
