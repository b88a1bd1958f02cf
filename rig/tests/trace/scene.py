# SPDX-License-Identifier: GPL-2.0
"""What happened while record-trace-scene ran, read straight from its recordings."""

import bisect
import collections
import struct

import perfdata as pd

HEADER_EVENT_DESC, HEADER_HW_CLOCK = 12, 37
CLOCK = struct.Struct("QQI")
CLOCK_AT = 24

Who = collections.namedtuple("Who", "vm vcpu task")
NOBODY = Who(None, None, None)


class Timeline:
    def __init__(self):
        self.times, self.values = [], []

    def set(self, time, value):
        if not self.values or self.values[-1] != value:
            self.times.append(time)
            self.values.append(value)

    def at(self, time):
        index = bisect.bisect_right(self.times, time)
        return self.values[index - 1] if index else None


def next_task(record):
    """The (pid, tid) that runs after a CPU-wide switch record."""
    if record.misc & pd.SWITCH_OUT:
        return struct.unpack_from("ii", record.body)
    return record.pid, record.tid


class Vcpu:
    def __init__(self, vm, index, record):
        self.vm, self.index, self.pid, self.tid = vm, index, record.pid, record.tid
        self.since = record.time
        self.clock, self.task = Timeline(), Timeline()

    def counter(self, time):
        offset, mult, shift = self.clock.at(time)
        return ((time * mult >> shift) + offset) % 2**64

    def who(self, time):
        task = self.task.at(time)
        return Who(self.vm.name, self.index, task and task[1])


class Vm:
    def __init__(self, folder, name):
        self.name, self.path = name, f"{folder}/{name}.data"
        with open(f"{folder}/{name}.pid") as file:
            self.pid = int(file.read())
        self.vcpus = {}
        self.programs = {}

    def merge(self):
        for record in pd.Recording(self.path).in_order():
            if record.type == pd.SWITCH_CPU_WIDE and record.cpu in self.vcpus:
                vcpu = self.vcpus[record.cpu]
                (offset, mult, shift), = vcpu.clock.values
                assert mult == 1 << shift
                vcpu.task.set((record.time - offset) % 2**64, next_task(record))
            elif record.type == pd.COMM and record.body[8:].startswith(b"trace-p"):
                self.programs[record.tid] = record.body[8:18].decode()


class Scene:
    def __init__(self, folder, change=None, merge=True):
        """change(scene) may edit the host's recording before anything is read from it."""
        self.folder = folder
        self.host = pd.Recording(f"{folder}/host.data")
        self.rate, = struct.unpack("Q", self.host.features[HEADER_HW_CLOCK])
        self.vms = {vm.pid: vm for vm in (Vm(folder, "web"), Vm(folder, "db"))}
        if change:
            change(self)

        self.records = self.host.in_order()
        self.vcpus = {}
        self.threads = collections.defaultdict(Timeline)
        for record in self.records:
            if record.type == pd.GUEST_VCPU:
                vm = self.vms[record.pid]
                index, = struct.unpack_from("I", record.body, 16)
                vcpu = self.vcpus.setdefault(record.tid, Vcpu(vm, index, record))
                vcpu.clock.set(record.time, CLOCK.unpack_from(record.body, CLOCK_AT))
                vm.vcpus[index] = vcpu
            elif record.type == pd.SWITCH_CPU_WIDE:
                self.threads[record.cpu].set(record.time, next_task(record))

        if merge:
            for vm in self.vms.values():
                vm.merge()

        self.entry, self.exit = (e for e in self.host.events if e.type == pd.TRACEPOINT)
        self.samples = [r for r in self.records if r.type == pd.SAMPLE and r.chain is not None]
        self.start = next(r.time for r in self.records if r.type == pd.SAMPLE)
        self.end = self.samples[-1].time

    def who(self, tid, time):
        vcpu = self.vcpus.get(tid)
        return vcpu.who(time) if vcpu and vcpu.since <= time else NOBODY

    def ns(self, ticks):
        return ticks * 10**9 // self.rate

    def vm_switches(self):
        """The records of VM entries and exits, for the vCPUs that KVM has announced."""
        return [r for r in self.records if r.type == pd.SAMPLE and r.event in (self.entry, self.exit)
                and self.who(r.tid, r.time).vm and r.time < self.end]
