"""Converts `Observation` and `Action` messages to and from CDR bytes.

An action must arrive within one tick, and rclpy's message objects would take a fifth of that time.
"""

import functools
import struct
from typing import NamedTuple

import numpy as np

from gsc_core.jit.records import Floats32
from gsc_core.messages.bag_format import CDR_HEADER

# The CDR header, the stamp, `step` and, in an observation, `walk`.
_OBSERVATION_PREFIX, _ACTION_PREFIX = struct.Struct("<4siIQQ"), struct.Struct("<4siIQ")
_LENGTH = struct.Struct("<I")  # of a string with its terminator, or of a sequence


class PolicyMessage(NamedTuple):
    """The fields of an `Observation` or of an `Action`, which has no `walk`."""

    policy_digest: str
    values: Floats32
    stamp_ns: int
    step: int
    walk: int = 0


def serialize_observation(message: PolicyMessage) -> bytes:
    stamp = divmod(message.stamp_ns, 10**9)
    prefix = _OBSERVATION_PREFIX.pack(CDR_HEADER, *stamp, message.step, message.walk)
    return prefix + _serialize_payload(message)


def serialize_action(message: PolicyMessage) -> bytes:
    prefix = _ACTION_PREFIX.pack(CDR_HEADER, *divmod(message.stamp_ns, 10**9), message.step)
    return prefix + _serialize_payload(message)


def deserialize_observation(data: bytes | None) -> PolicyMessage | None:
    """Return the observation in `data`, or None unless `data` is valid little-endian CDR."""
    return _deserialize_message(data, _OBSERVATION_PREFIX)


def deserialize_action(data: bytes | None) -> PolicyMessage | None:
    """Return the action in `data`, or None unless `data` is valid little-endian CDR."""
    return _deserialize_message(data, _ACTION_PREFIX)


def _serialize_payload(message: PolicyMessage) -> bytes:
    values = message.values
    return _serialize_string(message.policy_digest) + _LENGTH.pack(len(values)) + values.tobytes()


@functools.cache
def _serialize_string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return _LENGTH.pack(len(data)) + data + bytes(-len(data) % _LENGTH.size)


def _deserialize_message(data: bytes | None, prefix: struct.Struct) -> PolicyMessage | None:
    if not data or data[:2] != CDR_HEADER[:2]:  # the other two bytes are options
        return None
    try:
        _, sec, nanosec, *counters = prefix.unpack_from(data)
        (digest_size,) = _LENGTH.unpack_from(data, prefix.size)
        offset = prefix.size + _LENGTH.size
        digest = data[offset : offset + digest_size - 1].decode()
        offset += digest_size + -digest_size % _LENGTH.size
        (value_count,) = _LENGTH.unpack_from(data, offset)
        values = np.frombuffer(data, np.float32, value_count, offset + _LENGTH.size)
    except (struct.error, ValueError):
        return None
    return PolicyMessage(digest, values, sec * 10**9 + nanosec, *counters)
