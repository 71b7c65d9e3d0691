"""Fixed-size records in memory that processes share without locks."""

import ctypes
import mmap
import os
import zlib
from typing import Annotated, Any, Protocol, get_args, get_origin, get_type_hints

import numpy as np

_MFD_CLOEXEC = 1


class _HasDtype(Protocol):
    @classmethod
    def dtype(cls) -> np.dtype[Any]: ...


def create_memory_file(name: str) -> int:
    """Return the close-on-exec descriptor of a new anonymous file that /proc lists as `name`.

    It calls libc because some Python builds, such as conda-forge's, have no `os.memfd_create`.
    """
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, os.strerror(error_number), name)
    return descriptor


class SharedBlock:
    """Anonymous shared memory that a child process inherits by file descriptor.

    The kernel frees it when the last descriptor and mapping are closed.
    """

    def __init__(self, layout: np.dtype[Any], descriptor: int | None = None) -> None:
        if descriptor is None:
            descriptor = create_memory_file("gsc")
            os.ftruncate(descriptor, layout.itemsize)
        self.descriptor = descriptor
        self.fields: Any = np.frombuffer(mmap.mmap(descriptor, layout.itemsize), layout).view(
            np.recarray
        )


def make_ring_layout(record_type: type[_HasDtype], capacity: int) -> np.dtype[Any]:
    """Return the dtype of a ring buffer that holds `capacity` records of `record_type`."""
    slots = [
        ("checksums", "u8", capacity),
        ("slots", "u1", (capacity, record_type.dtype().itemsize)),
    ]
    return np.dtype([("write_count", "u8", (1,)), *slots], align=True)


def get_record_bytes(record: Any) -> memoryview:
    """Return a live view of the bytes of `record`."""
    return np.asarray(record).reshape(1).view(np.uint8).data


class RingBuffer[R: _HasDtype]:
    """A single-writer ring buffer of records. A slow reader loses the oldest records.

    Each slot stores its record's sequence number and checksum. With them a reader detects a
    partial write on any processor, without the memory fences that Python lacks.
    """

    def __init__(self, record_type: type[R], memory: Any) -> None:
        """Attach to `memory`, which is one element of `make_ring_layout(record_type, ...)`."""
        self._dtype = np.dtype((np.record, record_type.dtype()))
        self._write_count, self._checksums = (
            memoryview(memory["write_count"]),
            memoryview(memory["checksums"]),
        )
        self._slots = [memoryview(slot) for slot in np.asarray(memory["slots"])]
        self._next_sequence = 0

    def put(self, record: R) -> None:
        self.put_bytes(record.tobytes())  # type: ignore[attr-defined]

    def put_bytes(self, data: bytes | memoryview) -> None:
        """Append the record whose bytes are `data`, which is faster for a reused record."""
        sequence = self._write_count[0]
        slot = sequence % len(self._slots)
        self._slots[slot][:] = data
        self._checksums[slot] = _compute_checksum(data, sequence)
        self._write_count[0] = sequence + 1

    def get(self, sequence: int) -> R | None:
        """Return a copy of record `sequence`, or None if it is overwritten or not yet written."""
        slot = sequence % len(self._slots)
        data = bytearray(self._slots[slot])
        if self._checksums[slot] != _compute_checksum(data, sequence):
            return None
        record: R = np.frombuffer(data, self._dtype)[0]
        return record

    def take(self) -> R | None:
        """Return the oldest record that this reader has not read, or None."""
        if (write_count := self._write_count[0]) == self._next_sequence:
            return None
        return self._take_at(max(self._next_sequence, write_count - len(self._slots) // 2))

    def take_newest(self) -> R | None:
        """Return the newest record, or None if this reader has already read it."""
        write_count = self._write_count[0]
        return None if write_count == self._next_sequence else self._take_at(write_count - 1)

    def _take_at(self, sequence: int) -> R | None:
        record = self.get(sequence)
        if record is not None:
            self._next_sequence = sequence + 1
        return record


class SharedChannelsBase:
    """The records and ring buffers that a subclass declares, in one shared block.

    A subclass annotates each attribute with a record type, or with
    `Annotated[RingBuffer[record type], capacity]`. A parent process creates the block, and a child
    process attaches to it through `descriptor`.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        layouts, ring_record_types = {}, {}
        for name, hint in get_type_hints(type(self), include_extras=True).items():
            if get_origin(hint) is Annotated:
                ring_type, capacity = get_args(hint)
                (ring_record_types[name],) = get_args(ring_type)
                layouts[name] = make_ring_layout(ring_record_types[name], capacity)
            else:
                layouts[name] = hint.dtype()
        block = SharedBlock(np.dtype(list(layouts.items()), align=True), descriptor)
        self.descriptor = block.descriptor
        for name in layouts:
            memory, record_type = block.fields[0][name], ring_record_types.get(name)
            setattr(self, name, RingBuffer(record_type, memory) if record_type else memory)


def _compute_checksum(data: bytes | bytearray | memoryview, sequence: int) -> int:
    return (sequence + 1) % 2**32 << 32 | zlib.crc32(data)
