# SPDX-License-Identifier: GPL-2.0
"""check.py SCENE TEST...: lay traces over a scene, and see what perf makes of them."""

import bisect
import collections
import hashlib
import itertools
import os
import random
import re
import shutil
import struct
import subprocess
import sys
import traceback

import perfdata as pd
import pt
import spe
from scene import CLOCK, CLOCK_AT, NOBODY, Scene, Who

SCENE = sys.argv[1]
SEED = int(os.environ.get("SEED", 1))
GUEST_ROOTS = "--guestmount=guests"
FIELDS = "vm,vcpu,guest_task,tid,cpu,time,event"
START = re.compile(r"(?:VM:(\S+) +)?(?:VCPU:(\d+) +)?(?:TASK:.*:-?\d+/(\d+) +)?"
                   r" *(-?\d+) +\[(\d+)\] +(\d+)\.(\d{9}): +(\S+): *(.*)")

Line = collections.namedtuple("Line", "who tid cpu time event rest")


def perf(*args):
    result = subprocess.run(["perf", *args], capture_output=True, text=True, errors="replace")
    assert not result.returncode, f"perf {' '.join(args)}: {result.returncode}\n{result.stderr}"
    return result


def script(path, itrace, fields, *args, sides=("--host",)):
    """The samples, each with its further lines as part of the rest, and the errors."""
    result = perf("kvm", *sides, GUEST_ROOTS, "script", "-i", path, "--ns", f"--itrace={itrace}",
                  "-F", f"{FIELDS},{fields}", *args)
    lines, errors = [], []
    for text in result.stdout.replace("\n\t", "\t").splitlines():
        if match := START.match(text):
            vm, vcpu, task, tid, cpu, seconds, ns, event, rest = match.groups()
            lines.append(Line(Who(vm, vcpu and int(vcpu), task and int(task)), int(tid), int(cpu),
                              int(seconds + ns), event.split(":")[0].split("/")[0], rest.split()))
        elif "trace error" in text:
            errors.append(text)
        elif text.strip():
            lines[-1].rest.extend(text.split())
    return lines, errors, result.stderr


def merge(scene, path):
    """Bring in the guests' side band, as a user would."""
    for vm in scene.vms.values():
        os.makedirs(f"guests/{vm.pid}/tmp", exist_ok=True)
        for name in set(vm.programs.values()):
            shutil.copy(f"{scene.folder}/{name}", f"guests/{vm.pid}/tmp")
    perf("inject", "-i", path, "-o", f"{path}.merged", GUEST_ROOTS,
         *(f"--guest-data={vm.path}" for vm in scene.vms.values()))
    return f"{path}.merged"


def same(what, got, expected, equal=lambda a, b: a == b):
    for number, (a, b) in enumerate(zip(got, expected)):
        assert equal(a, b), f"{what} {number} is\n{a}\nand should be\n{b}"
    assert len(got) == len(expected), f"{len(got)} of {what}, for {len(expected)}"


def in_order(lines):
    same("line", [line.time for line in lines], sorted(line.time for line in lines))


def on_time(scene, ns, ticks):
    """After a return to user mode, perf adds an estimate for the instructions so far."""
    return scene.ns(ticks) <= ns < scene.ns(ticks + pt.TICK)


def digest(path):
    with open(f"{path}/data", "rb") as file:
        return hashlib.file_digest(file, "sha1").digest()


def lay_pt(name, change=None, merged=True, **options):
    scene = Scene(SCENE, change, merge=merged)
    machine = pt.Machine(scene, SEED, **options)
    scene.host.drop_callchains()
    scene.host.write(name, machine.buffers())
    return scene, machine, merge(scene, name) if merged else name


def check_flow(scene, machine, path):
    before = digest(path)
    lines, errors, _ = script(path, "i1ie", "ip,sym")
    assert digest(path) == before, "the input has changed"
    counts = collections.Counter()

    for cpu, stream in machine.streams.items():
        def equal(line, insn):
            counts["exact"] += line.time == scene.ns(insn.time)
            counts[line.who.vm, line.who.vcpu, cpu] += insn.guest
            counts[line.who.vm, insn.program] += 1
            who = scene.who(insn.tid, insn.time + (line.time - scene.ns(insn.time)) * scene.rate // 10**9)
            return (int(line.rest[0], 16) == insn.ip and on_time(scene, line.time, insn.time) and
                    line.who == who and line.rest[1] != "[unknown]" and
                    line.tid == (who.task if insn.guest and who.task is not None else insn.tid) and
                    (not insn.program or line.rest[1].startswith(insn.program)))

        mine = [line for line in lines if line.event == "instructions" and line.cpu == cpu]
        same(f"CPU {cpu}'s instruction", mine, stream.executed, equal)

        # Where no packet lies between two times, perf gives the first and libipt the second.
        def agrees(line, insn):
            at_once = on_time(scene, line.time, insn[1])
            counts["libipt"] += at_once
            before = stream.times[bisect.bisect_left(stream.times, insn[1]) - 1]
            return int(line.rest[0], 16) == insn[0] and (at_once or on_time(scene, line.time, before))

        same(f"By libipt, CPU {cpu}'s instruction", mine, list(machine.libipt(cpu)), agrees)

    # Both VMs ran on both CPUs, and both programs in each.
    for vm, vcpu in ("web", 1), ("db", 0):
        assert all(counts[vm, vcpu, cpu] for cpu in (0, 1)), counts
        assert all(counts[vm, program] for program in ("ping", "pong")), counts
    samples = [line for line in lines if line.event == "cpu-clock"]
    same("sample", [(line.time, line.who) for line in samples],
         [(scene.ns(r.time), scene.who(r.tid, r.time)) for r in scene.samples],
         lambda got, expected: got == expected)
    same("line", lines[1:], lines[:-1], lambda line, last: line.time > last.time - scene.ns(pt.TICK))
    total = sum(len(stream.executed) for stream in machine.streams.values())
    print(f"# {len(samples)} samples and {total} instructions: {counts['exact']} at the very",
          f"nanosecond, {counts['libipt']} at libipt's time")
    assert counts["libipt"] > total / 2
    return errors


def check_stacks(scene, machine, path, **options):
    lines, _, _ = script(path, "G1000L16", "ip,brstack", "--max-stack=1000", **options)
    lines = {(line.cpu, line.time): line.rest for line in lines if line.event == "cpu-clock"}
    counts = collections.Counter()

    for sample, (chain, branches) in machine.stacks.items():
        words = lines[sample.cpu, scene.ns(sample.time)]
        got = [int(word, 16) for word in words if "/" not in word]
        same("frame", got, chain[:len(got)] if len(got) > 900 else chain)
        same("branch", [tuple(int(ip, 16) for ip in word.split("/")[:2]) for word in words if "/" in word],
             branches)

        # The kernel walked the frame pointers of the real guest. They know nothing of our CPU.
        counts["user" if sample.misc & 7 == pd.GUEST_USER else "kernel"] += len(got) > 1
        counts["as walked"] += len(got) > 2 and pt.as_walked(got[1:], sample.chain[2:])

    print(f"# {len(machine.stacks)} guest samples; with callers: {dict(counts)}")
    assert counts["as walked"] >= 10 and counts["kernel"], counts


def pt_flow():
    """PT: flow, time, VM, vCPU and task of each instruction, and the stacks of samples"""
    scene, machine, path = lay_pt("pt")
    assert len({vcpu.clock.values[0] for vcpu in scene.vcpus.values()}) > 1, "one offset for both VMs"
    same("error", check_flow(scene, machine, path), [])
    check_stacks(scene, machine, path)
    check_stacks(scene, machine, path, sides=())

    expected = collections.Counter(scene.who(insn.tid, insn.time) for stream in machine.streams.values()
                                   for insn in stream.executed)
    same("row", sorted(report(path, "i1i", "instructions").items(), key=str),
         sorted(expected.items(), key=str))

    # Only what lies in the window, though decoding starts at a PSB of a guest.
    start, end = (scene.ns(scene.start + (scene.end - scene.start) * n // 10) for n in (6, 7))
    window = ",".join(f"{ns // 10**9}.{ns % 10**9:09}" for ns in (start, end))
    lines = [[line for line in script(path, "i1i", "ip", *args)[0] if start <= line.time <= end]
             for args in (["--time", window], [])]
    same("line in the window", *(sorted(some, key=lambda line: line.cpu) for some in lines))

    perf("inject", "-i", path, "-o", "pt.samples", GUEST_ROOTS, "--itrace=i1i")
    lines = [[line[:5] for line in script(file, "i1i", "ip")[0] if line.event == "instructions"]
             for file in ("pt.samples", path)]
    same("injected sample", *(sorted(some, key=lambda line: line[2:4]) for some in lines))


def pt_lost():
    """PT: the same with an overflow and lost data, and with no MTC packets"""
    scene, machine, path = lay_pt("pt-lost", mtc=False, trouble=True)
    errors = check_flow(scene, machine, path)
    assert len(errors) == 2 and "Overflow" in errors[0] and "Lost trace data" in errors[1], errors
    check_stacks(scene, machine, path)


def set_clocks(scene, clock_of):
    for record in scene.host.records:
        if record.type == pd.GUEST_VCPU:
            CLOCK.pack_into(record.body, CLOCK_AT, *clock_of(scene.vms[record.pid].name, record))


def check_psbs(scene, machine, path, unknown=False):
    """These need no code, and so no guest side band."""
    lines, _, warnings = script(path, "qp", "ip")
    for cpu, stream in machine.streams.items():
        assert any(guest for _, guest, _ in stream.psbs)
        same(f"CPU {cpu}'s PSB", [line for line in lines if line.event == "psb" and line.cpu == cpu],
             stream.psbs, lambda line, psb: on_time(scene, line.time, psb[0]))
    assert unknown in (None, "fit no vCPU" in warnings), warnings


def pt_scaled():
    """PT: a scaled TSC that wraps its packet, and an offset that changes"""
    def change(scene):
        times = [r.time for r in scene.host.in_order() if r.type == pd.GUEST_VCPU]
        middle, mult = times[len(times) // 2], 0x5432_10fe_dcba
        set_clocks(scene, lambda vm, record:
                   (7 * 2**56 - (middle * mult >> 48), mult, 48) if vm == "web" else
                   (scene.rate * (3600 if record.time < middle else 1), 1 << 48, 48))

    # The host's time is known to a guest's tick, so let that begin on the host's.
    def counter(vcpu, time):
        return vcpu.counter(time - 1) + 1

    check_psbs(*lay_pt("pt-scaled", change, merged=False, mtc=False, counter=counter))


def pt_close():
    """PT: two VMs whose counters are 5 ms apart"""
    def change(scene):
        set_clocks(scene, lambda vm, _: (2**64 - 10**9 + scene.rate // 200 * (vm == "db"), 1, 0))

    check_psbs(*lay_pt("pt-close", change, merged=False, mtc=False))


def pt_refused():
    """PT: a VM that keeps its offset secret is timed by MTC packets"""
    def change(scene):
        set_clocks(scene, lambda vm, record:
                   (0, 0, 0) if vm == "db" else CLOCK.unpack_from(record.body, CLOCK_AT))

    def counter(vcpu, time):
        return time + 10**12 if vcpu.vm.name == "db" else vcpu.counter(time)

    check_psbs(*lay_pt("pt-refused", change, merged=False, counter=counter), unknown=True)


def pt_snapshot():
    """PT: snapshots that begin in a guest, and that overlap or leave gaps"""
    def fits_two(cpu, time, end):
        counter = scene.vcpus[scene.threads[cpu].at(time)[1]].counter(time)
        times = ((vcpu, (counter - vcpu.clock.values[0][0]) % 2**64) for vcpu in scene.vcpus.values())
        return any(other != time and vcpu.since <= other <= end + 50 * pt.TICK and
                   scene.threads[cpu].at(other) == (vcpu.pid, vcpu.tid) for vcpu, other in times)

    scene = Scene(SCENE, merge=False)
    machine, buffers = pt.Machine(scene, SEED, mtc=False), []
    struct.pack_into("Q", scene.host.trace_info.body, 8 + 8 * pt.INFO_SNAPSHOT, 1)
    for cpu, stream in machine.streams.items():
        packets, psbs = pt.encode(stream.packets), stream.psbs
        starts = [i for i, psb in enumerate(psbs) if psb[1]]
        cuts = [starts[len(starts) * n // 8] for n in range(8)]
        for first, last in (1, 3), (2, 4), (6, 7):
            data = packets[psbs[cuts[first] - 1][2]:psbs[cuts[last]][2]]
            buffers.append((cpu, psbs[cuts[last]][0] + 50 * pt.TICK, b"".join(data)))
        stream.psbs = [psb for first, last in ((1, 4), (6, 7)) for psb in itertools.dropwhile(
            lambda psb: psb[1] and fits_two(cpu, psb[0], psbs[cuts[3 if first == 1 else last]][0]),
            psbs[cuts[first]:cuts[last] + 1])]
    scene.host.write("pt-snapshot", sorted(buffers))
    check_psbs(scene, machine, "pt-snapshot", unknown=None)


def pt_unmerged():
    """PT: without side band from the guests, each instruction still has its VM and vCPU"""
    scene, machine, path = lay_pt("pt-unmerged", merged=False)
    lines, _, _ = script(path, "qi", "ip")
    lines = [line for line in lines if line.event == "instructions"]
    assert len(lines) > 1000
    for line in lines:
        vcpu = scene.vcpus[line.tid]
        assert line.who == Who(vcpu.vm.name, vcpu.index, None), line


def pt_correlated():
    """PT: the recipe for recordings without vCPU records does no harm to one with them"""
    scene, machine, path = lay_pt("pt-correlated", merged=False)
    before = digest(path)
    perf("inject", "-i", path, "--vm-time-correlation", "--force")
    assert digest(path) == before
    check_psbs(scene, machine, path)


def report(path, itrace, event):
    """The samples of each VM, vCPU and guest task."""
    text = perf("kvm", "--host", GUEST_ROOTS, "report", "-i", path, "--stdio", f"--itrace={itrace}",
                "-g", "none", "--no-children", "-t", "|", "-F", "sample,vm,vcpu,guest_task").stdout
    section, = (part for part in text.split("# Samples: ") if f"of event '{event}" in part)
    rows = collections.Counter()
    for line in section.splitlines():
        if "|" in line and not line.startswith("#"):
            count, vm, vcpu, task = (None if word.strip() == "-" else word.strip()
                                     for word in line.split("|"))
            rows[Who(vm, vcpu and int(vcpu), task and int(task.split(":")[0]))] += int(count)
    return rows


def lay_spe(name, context=False, damage=False, per_task=False):
    scene = Scene(SCENE)
    loads = spe.loads(scene, SEED)
    spe.make_spe(scene.host)
    if per_task:
        spe.per_task(scene)
        loads = [load for load in loads if load.pid in scene.vms]
    buffers, loads = spe.buffers(scene, loads, context, damage)
    scene.host.write(name, buffers)
    return scene, loads, merge(scene, name)


def check_spe(scene, loads, path):
    lines, errors, _ = script(path, "fe", "ip,addr", "-G", "-F", "sw:" + FIELDS, "-F", "trace:" + FIELDS)
    in_order(lines)
    assert sum(line.event == "cpu-clock" for line in lines) == len(scene.samples)
    for event in "l1d-access", "l1d-miss":
        same(event, sorted((line.cpu, line.time, line.tid, line.who, *(int(w, 16) for w in line.rest))
                           for line in lines if line.event == event),
             sorted((load.cpu, scene.ns(load.time), load.tid, scene.who(load.tid, load.time),
                     load.address, load.ip) for load in loads if load.miss or event == "l1d-access"))

    misses = collections.Counter(scene.who(load.tid, load.time) for load in loads if load.miss)
    same("row", sorted(report(path, "f", "l1d-miss").items(), key=str), sorted(misses.items(), key=str))
    for vm in scene.vms.values():
        assert all(any(who.vm == vm.name and who.task == tid for who in misses) for tid in vm.programs)
    print(f"# {len(loads)} records, {sum(misses.values()) - misses[NOBODY]} misses for guests")
    return errors


def spe_switches():
    """SPE: time, thread, VM, vCPU and task of each record, by CPU-wide switch records"""
    same("error", check_spe(*lay_spe("spe")), [])


def spe_per_task():
    """SPE: the same by per-task switch records"""
    same("error", check_spe(*lay_spe("spe-task", per_task=True)), [])


def spe_lost():
    """SPE: the same by CONTEXT packets, with broken records and lost data"""
    errors = check_spe(*lay_spe("spe-lost", context=True, damage=True))
    same("error", sorted(error.split(": ")[-1] for error in errors),
         ["Broken record"] * 4 + ["Lost trace data"] * 2)


def spe_streamed():
    """SPE: without times, buffers that come after a task's exit are decoded too"""
    scene = Scene(SCENE, merge=False)
    spe.make_spe(scene.host)
    buffers, loads = spe.buffers(scene, spe.loads(scene, SEED), True, False)
    scene.host.write("spe-streamed", buffers, streamed=True)
    events = perf("script", "-i", "spe-streamed", "--itrace=Zf", "-F", "event").stdout
    assert events.count("l1d-access") == len(loads), f"{events.count('l1d-access')} of {len(loads)}"


def manual():
    """The manual's examples, over traces in place of those that it records"""
    def record(command):
        spe_trace = "arm_spe" in command
        for name in "perf.data.kvm", "merged.data":
            shutil.rmtree(name, ignore_errors=True)
        scene = Scene(SCENE)
        if spe_trace:
            loads = spe.loads(scene, SEED)
            spe.make_spe(scene.host)
            buffers = spe.buffers(scene, loads, False, False)[0]
        else:
            buffers = pt.Machine(scene, SEED).buffers()
            scene.host.drop_callchains()
        scene.host.write("perf.data.kvm", buffers)

    expected = {" inject ": "", " script ": r"VM:web +VCPU:\d+ +TASK:trace-ping.* branches.*ping",
                "itrace=G": r"\[u\] ping\w+\n[ |]+\n[ |]+--.*", "itrace=f": r"% +web +\d+:trace-ping +\[k\]"}
    env = dict(os.environ, PERF_BUILDID_DIR=os.path.abspath("cache"))
    with open(f"{os.environ['TREE']}/tools/perf/Documentation/guest-trace.txt") as file:
        commands = re.findall(r"^  # (.*)", file.read(), re.M)
    assert len(commands) > 2
    os.symlink(f"{SCENE}/web.data", "guest.data")
    subprocess.run(f"perf buildid-cache --add {SCENE}/trace-ping,{SCENE}/trace-pong".split(), env=env)

    for command in commands:
        if " record " in command:
            record(command)
            continue
        pattern, = (pattern for word, pattern in expected.items() if word in command)
        result = subprocess.run(command, shell=True, env=env, capture_output=True, text=True)
        assert not result.returncode and re.search(pattern, result.stdout), \
            f"{command}\n{result.stdout[:3000]}{result.stderr}"


def no_rate():
    """Timed data without a conversion gets a message"""
    for make in lambda host: None, spe.make_spe:
        host = Scene(SCENE, merge=False).host
        make(host)
        for event in host.events:
            host.head[event.at + 43] &= ~2  # use_clockid
        # The kernel gives Intel PT's flag and parameters together, but a file need not.
        if make is not spe.make_spe:
            struct.pack_into("QQQ", host.trace_info.body, 8 + 8 * pt.INFO_TIME_MULT, 0, 0, 1)
        host.write("no-rate", [])
        result = subprocess.run(["perf", "script", "-i", "no-rate"], capture_output=True, text=True)
        assert result.returncode > 0 and "lacks the parameters" in result.stderr, result.stderr


def hardware_test():
    """The check of the perf test for real hardware accepts both traces, and not a wrong clock"""
    def accepts(scene, path, itrace):
        with open("vcpus", "w") as file:
            file.writelines(f"{vcpu.tid} {vcpu.vm.name} {vcpu.index}\n" for vcpu in scene.vcpus.values()
                            if sum(record.tid == vcpu.tid for record in scene.vm_switches()) > 10)
        command = f'. "$TREE/tools/perf/tests/shell/lib/guest_trace.sh"; check_trace_timeline {path} vcpus'
        result = subprocess.run(["bash", "-c", f"{command} {itrace}"], capture_output=True, text=True)
        assert "of them in guest mode" in result.stdout, result.stderr
        return not result.returncode

    def fast(vcpu, time):
        return vcpu.counter(time) + scene.rate // 10**4

    scene, _, path = lay_pt("hardware", merged=False)
    assert accepts(scene, path, "qi")
    scene, _, path = lay_pt("hardware", merged=False, mtc=False, counter=fast)
    assert not accepts(scene, path, "qi")

    for microseconds in 0, 100:
        scene = Scene(SCENE, merge=False)
        loads = [load._replace(time=load.time + microseconds * scene.rate // 10**6)
                 for load in spe.loads(scene, SEED)]
        spe.make_spe(scene.host)
        scene.host.write("hardware", spe.buffers(scene, loads, True, False)[0])
        assert accepts(scene, "hardware", "i1i") == (not microseconds)


def mangle(rng, buffers):
    result = []
    for cpu, reference, data in buffers:
        data = bytearray(data[:rng.randrange(len(data)) + 1] if rng.random() < 0.5 else data)
        for _ in range(len(data) // rng.choice([20, 200, 2000]) + 1):
            at = rng.randrange(len(data))
            data[at:at + rng.randrange(3)] = rng.randbytes(rng.randrange(1, 4))
        result.append((cpu, rng.choice([reference] * 8 + [0, rng.getrandbits(64)]), bytes(data)))
    return result


def corrupt():
    """Truncated and corrupt streams give errors, and no crash"""
    scene = Scene(SCENE)
    traces = [("i1ig16l8GLe", pt.Machine(scene, SEED).buffers()),
              ("fMe", spe.buffers(scene, spe.loads(scene, SEED), True, False)[0])]
    scene.host.drop_callchains()
    for itrace, buffers in traces:
        for seed in range(SEED, SEED + int(os.environ.get("ROUNDS", 1))):
            scene.host.write("corrupt", mangle(random.Random(seed), buffers))
            shutil.rmtree("corrupt.merged", ignore_errors=True)
            result = perf("kvm", "--host", GUEST_ROOTS, "script", "-i", merge(scene, "corrupt"),
                          f"--itrace={itrace}", "-F", "cpu")
            assert "trace error" in result.stdout, f"no error with seed {seed}"
        spe.make_spe(scene.host)


TESTS = [pt_flow, pt_lost, pt_scaled, pt_close, pt_refused, pt_snapshot, pt_unmerged,
         pt_correlated, spe_switches, spe_per_task, spe_lost, spe_streamed, manual, no_rate,
         hardware_test, corrupt]

os.makedirs("guests", exist_ok=True)
chosen = [test for test in TESTS if test.__name__.startswith(tuple(sys.argv[2:] or [""]))]
for number, test in enumerate(chosen, 1):
    try:
        test()
        print("ok", number, test.__doc__, flush=True)
    except Exception:
        print("not ok", number, test.__doc__)
        print(re.sub("^", "# ", traceback.format_exc(-2)[-4000:], flags=re.M), flush=True)
print(f"1..{len(chosen)}")
