# SPDX-License-Identifier: GPL-2.0
"""Arm SPE records for a scene, by the Arm ARM's chapter on the sample record format."""

import collections
import random
import struct

import perfdata as pd

AUXTRACE_ARM_SPE = 4
PC, DATA_VA, TOTAL_LATENCY, CONTEXT_EL2, LOAD, EVENTS, TIMESTAMP = (
    0xb0, 0xb2, 0x98, 0x65, 0x49, 0x52, 0x71)
RETIRED, L1D_ACCESS, L1D_REFILL = 2, 4, 8
NS_EL2 = 0xc0 << 56
BAD_HEADER = 0xff

Load = collections.namedtuple("Load", "time cpu pid tid ip address miss")


def encode(load, context):
    data = struct.pack("<BQ", PC, NS_EL2 | load.ip % 2**56)
    if context:
        data += struct.pack("<BI", CONTEXT_EL2, load.tid)
    events = RETIRED | L1D_ACCESS | L1D_REFILL * load.miss
    data += struct.pack("<BBBHBHBQ", LOAD, 0, EVENTS, events, TOTAL_LATENCY, 40, DATA_VA, load.address)
    return data + bytes(55 - len(data)) + struct.pack("<BQ", TIMESTAMP, load.time)


def loads(scene, seed):
    """One while the host handles each VM exit, and one after each of its context switches."""
    rng, result = random.Random(seed), []
    ips = [r.ip for r in scene.samples if r.misc & 7 == 1]
    for record in scene.records:
        if not scene.start < record.time < scene.end:
            continue
        if (record.type == pd.SAMPLE and record.event is scene.exit or
                record.type == pd.SWITCH_CPU_WIDE and not record.misc & pd.SWITCH_OUT):
            # A nanosecond has to lie between the two.
            time = record.time + scene.rate // 10**9 + 2
            if record.tid >= 0 and scene.threads[record.cpu].at(time) == (record.pid, record.tid):
                result.append(Load(time, record.cpu, record.pid, record.tid, rng.choice(ips),
                                   rng.getrandbits(40), rng.random() < 0.5))
    return result


def make_spe(recording):
    """A recording for Intel PT has all the side band of one for SPE."""
    info = recording.trace_info
    if info.body[0] != AUXTRACE_ARM_SPE:
        info.body[:] = struct.pack("IIQQ", AUXTRACE_ARM_SPE, 0, pd.MOCK_TYPE, 1)


def per_task(scene):
    """Keep only the switch records that perf record -p would get for the VMs."""
    kept = []
    for record in scene.host.records:
        if record.type == pd.SWITCH_CPU_WIDE:
            if record.pid not in scene.vms:
                continue
            record.type = pd.SWITCH
            del record.body[:8]
        kept.append(record)
    scene.host.records = kept


def buffers(scene, all_loads, context, damage):
    """Return the trace as (cpu, reference, bytes), and the loads that are whole in it."""
    result, whole = [], []
    for cpu in sorted({load.cpu for load in all_loads}):
        mine = [load for load in all_loads if load.cpu == cpu]
        size = len(mine) // 4 + 1
        for number, start in enumerate(range(0, len(mine), size)):
            chunk = mine[start:start + size]
            records = [encode(load, context) for load in chunk]
            if damage and number == 1:
                # One record is broken. Then the buffer fills up within another.
                del records[size // 2:], chunk[size // 2:]
                records[1] = records[1][:9] + bytes([BAD_HEADER]) + records[1][9:]
                records[-1] = records[-1][:9]
                cut = chunk.pop()
                del chunk[1]
                scene.host.add(pd.AUX, struct.pack("QQQ", 0, 0, 1), time=cut.time, cpu=cpu,
                               pid=cut.pid, tid=cut.tid)
            result.append((cpu, chunk[-1].time, b"".join(records)))
            whole += chunk
    return sorted(result, key=lambda buffer: buffer[1]), whole
