"""The CDR bytes of observations and actions, against the middleware's own serialisation."""

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from gsc_core.messages.policy_messages import (
    PolicyMessage,
    deserialize_action,
    deserialize_observation,
    serialize_action,
    serialize_observation,
)
from gsc_interfaces.msg import Action, Observation

COUNTERS = st.integers(0, 2**64 - 1)


@pytest.mark.parametrize(
    ("message_type", "serialize", "deserialize"),
    [
        (Observation, serialize_observation, deserialize_observation),
        (Action, serialize_action, deserialize_action),
    ],
)
@given(
    digest=st.text("0123456789abcdef", max_size=17),
    values=st.lists(st.floats(allow_nan=False, width=32), max_size=5),
    stamp_ns=st.integers(0, 2**31 * 10**9 - 1),
    counters=st.tuples(COUNTERS, COUNTERS),
)
def test_bytes_match_rclpy(
    message_type, serialize, deserialize, digest, values, stamp_ns, counters
):
    step, walk = counters if message_type is Observation else (counters[0], 0)
    stamp = Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
    expected = message_type(stamp=stamp, step=step, policy_digest=digest, values=values)
    if walk:
        expected.walk = walk
    data = serialize(PolicyMessage(digest, np.array(values, np.float32), stamp_ns, step, walk))
    assert deserialize_message(data, message_type) == expected
    actual = deserialize(serialize_message(expected))
    assert actual._replace(values=actual.values.tolist()) == (digest, values, stamp_ns, step, walk)


def test_truncated_or_big_endian_action_is_dropped():
    data = serialize_action(PolicyMessage("0123", np.ones(3, np.float32), 5, 7))
    assert {deserialize_action(data[:size]) for size in range(len(data))} == {None}
    assert deserialize_action(bytes(4) + data[4:]) is None
