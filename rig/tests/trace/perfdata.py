# SPDX-License-Identifier: GPL-2.0
"""Read and rewrite perf.data, with none of perf's code."""

import os
import struct

SAMPLE, MMAP2, COMM, AUX, ITRACE_START, SWITCH, SWITCH_CPU_WIDE = 9, 10, 3, 11, 12, 14, 15
EXIT, GUEST_VCPU = 4, 23
USER_TYPES, FINISHED_ROUND, AUXTRACE_INFO, AUXTRACE = 64, 68, 70, 71
SWITCH_OUT = 1 << 13
GUEST_KERNEL, GUEST_USER = 4, 5
TRACEPOINT, MOCK_TYPE = 2, 4242
HEADER_AUXTRACE = 18

CALLCHAIN = 1 << 5
FIELDS = {"id0": (1 << 16, "Q"), "ip": (1, "Q"), "pid tid": (2, "ii"), "time": (4, "Q"),
          "addr": (8, "Q"), "id": (1 << 6, "Q"), "stream": (1 << 9, "Q"),
          "cpu pad": (1 << 7, "II"), "period": (1 << 8, "Q")}
ID_FIELDS = ["pid tid", "time", "id", "stream", "cpu pad", "id0"]


class Event:
    """An entry of the attribute section."""

    def __init__(self, image, at):
        self.at = at
        self.type, _, self.config, _, self.sample_type = struct.unpack_from("IIQQQ", image, at)
        self.ids = []

    def layout(self, fields):
        fields = [name for name in fields if self.sample_type & FIELDS[name][0]]
        return " ".join(fields).split(), struct.Struct("=" + "".join(FIELDS[f][1] for f in fields))


class Record:
    time = 0
    cpu = chain = None

    def __init__(self, kind, misc, body):
        self.type, self.misc, self.body = kind, misc, bytearray(body)

    def __bytes__(self):
        return struct.pack("IHH", self.type, self.misc, 8 + len(self.body)) + self.body


class Recording:
    def __init__(self, path):
        self.path = path
        with open(f"{path}/data" if os.path.isdir(path) else path, "rb") as file:
            image = file.read()
        attr_size, attrs, attrs_size, start, size = struct.unpack_from("5Q", image, 16)
        self.head = bytearray(image[:start])

        self.events = [Event(image, at) for at in range(attrs, attrs + attrs_size, attr_size)]
        for event in self.events:
            at, length = struct.unpack_from("QQ", image, event.at + attr_size - 16)
            event.ids = struct.unpack_from(f"{length // 8}Q", image, at)
        self.by_id = {id_: event for event in self.events for id_ in event.ids}

        self.records = []
        at = start
        while at < start + size:
            kind, misc, length = struct.unpack_from("IHH", image, at)
            self.records.append(self.parse(Record(kind, misc, image[at + 8:at + length])))
            at += length

        self.features = {}
        for bit in range(256):
            if image[72 + bit // 8] >> bit % 8 & 1:
                offset, length = struct.unpack_from("QQ", image, at)
                self.features[bit] = image[offset:offset + length]
                at += 16

    def parse(self, record):
        if record.type >= USER_TYPES:
            return record

        # PERF_SAMPLE_IDENTIFIER, or zero in what perf made up.
        sample = record.type == SAMPLE
        id_, = struct.unpack("Q", record.body[:8] if sample else record.body[-8:])
        record.event = self.by_id.get(id_)
        if record.event:
            names, layout = record.event.layout(FIELDS if sample else ID_FIELDS)
            at = 0 if sample else len(record.body) - layout.size
            vars(record).update(zip(names, layout.unpack_from(record.body, at)))
            if sample and record.event.sample_type & CALLCHAIN:
                count, = struct.unpack_from("Q", record.body, layout.size)
                record.chain = struct.unpack_from(f"{count}Q", record.body, layout.size + 8)
                record.chain_at = layout.size
        return record

    def in_order(self):
        return sorted((record for record in self.records if record.time), key=lambda r: r.time)

    @property
    def trace_event(self):
        return next(event for event in self.events if event.type == MOCK_TYPE)

    @property
    def trace_info(self):
        return next(record for record in self.records if record.type == AUXTRACE_INFO)

    def drop_callchains(self):
        for record in self.records:
            if record.chain is not None:
                del record.body[record.chain_at:record.chain_at + 8 + 8 * len(record.chain)]
        for event in self.events:
            event.sample_type &= ~CALLCHAIN

    def make(self, kind, body, **sample_id):
        """A record of the trace's event."""
        event = self.trace_event
        names, layout = event.layout(ID_FIELDS)
        body += layout.pack(*(sample_id.get(name, 0 if name == "pad" else event.ids[0])
                              for name in names))
        return self.parse(Record(kind, 0, body))

    def add(self, kind, body, **sample_id):
        """Add such a record where its CPU would have written it."""
        new = self.make(kind, body, **sample_id)
        at = next((i for i, old in enumerate(self.records)
                   if old.cpu == new.cpu and old.time > new.time), len(self.records))
        self.records.insert(at, new)

    def write(self, path, buffers, streamed=False):
        """Write it with the trace in buffers, a list of (cpu, reference, bytes).

        If streamed, they have no index, as in a pipe, and a task ends between each two.
        """
        image = bytearray(self.head)
        for event in self.events:
            struct.pack_into("IIQ", image, event.at, event.type,
                             *struct.unpack_from("I", image, event.at + 4), event.config)
            struct.pack_into("Q", image, event.at + 24, event.sample_type)
        image += b"".join(map(bytes, self.records))

        index, offsets = [], {}
        for cpu, reference, data in buffers:
            data += bytes(-len(data) % 8)
            offset = offsets.get(cpu, 0)
            offsets[cpu] = offset + len(data)
            index += [len(image), 48]
            body = struct.pack("QQQIiII", len(data), offset, reference, cpu, -1, cpu, 0)
            image += bytes(Record(AUXTRACE, 0, body)) + data
            if streamed:
                time = self.in_order()[-1].time + len(index)
                image += bytes(self.make(EXIT, struct.pack("4iQ", -1, -1, -1, -1, time),
                                         time=time, cpu=cpu, pid=-1, tid=-1))
                image += bytes(Record(FINISHED_ROUND, 0, b"")) * 2
        struct.pack_into("Q", image, 48, len(image) - len(self.head))

        index = [] if streamed else index
        self.features[HEADER_AUXTRACE] = struct.pack(f"{len(index) + 1}Q", len(index) // 2, *index)
        image[72 + HEADER_AUXTRACE // 8] |= 1 << HEADER_AUXTRACE % 8
        sections = [self.features[bit] for bit in sorted(self.features)]
        at = len(image) + 16 * len(sections)
        for section in sections:
            image += struct.pack("QQ", at, len(section))
            at += len(section)
        image += b"".join(sections)

        os.makedirs(path, exist_ok=True)
        with open(f"{path}/data", "wb") as file:
            file.write(image)
        if os.path.isdir(f"{self.path}/kcore_dir") and not os.path.exists(f"{path}/kcore_dir"):
            os.symlink(os.path.abspath(f"{self.path}/kcore_dir"), f"{path}/kcore_dir")
