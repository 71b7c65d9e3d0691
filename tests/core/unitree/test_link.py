"""Tests both link endpoints on loopback, against each other and against the stock SDK."""

import contextlib
import importlib.metadata
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from cyclonedds.core import WaitSet

from gsc_core.robot.frames import MotorCommand, StateFrame
from gsc_core.system.errors import InputError, RunError
from gsc_core.unitree import codec, sdk
from gsc_core.unitree.link import MotorLink, RobotLink

TIMEOUT_S = 10.0  # reached only by a failing test
FR_HIP = 3  # the SDK's motor 0


@pytest.fixture
def robot_link(domain):
    with contextlib.closing(RobotLink("lo", domain)) as link:
        yield link


@pytest.fixture
def motor_link(domain):
    with contextlib.closing(MotorLink("lo", domain)) as link:
        yield link


@pytest.fixture
def network_guard(monkeypatch):
    """Fail the test before any network access if an argument check does not reject its input."""
    monkeypatch.setattr(
        "unitree_sdk2py.core.channel.ChannelFactory.Init",
        lambda *_: pytest.fail("the arguments were not rejected"),
    )


@pytest.fixture
def wait_spy(monkeypatch):
    """Record Cyclone's waits, and give the link a clock that advances only when one times out."""
    spy = SimpleNamespace(time_s=0.0, trigger_count=0, on_wait=lambda: None)
    original_wait = WaitSet.wait

    def wait(wait_set, timeout_ns):
        spy.on_wait()
        if trigger_count := original_wait(wait_set, timeout_ns):
            spy.trigger_count += trigger_count
            assert spy.trigger_count < 100, "the wait is a busy loop"
        else:
            spy.time_s += 1e-9 * (timeout_ns + 1)  # the timeout was rounded down
        return trigger_count

    monkeypatch.setattr(WaitSet, "wait", wait)
    monkeypatch.setattr("gsc_core.unitree.link.time", SimpleNamespace(monotonic=lambda: spy.time_s))
    return spy


@contextlib.contextmanager
def start_stock_peer(role, domain):
    command = [sys.executable, Path(__file__).with_name("stock_peer.py"), role, str(domain)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        try:
            assert peer.stdout.readline() == b"ready\n"
            yield peer
        finally:
            peer.kill()


def wait_until(condition):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not (satisfied := condition()) and time.monotonic() < deadline_s:
        time.sleep(0.002)
    return satisfied


def make_command_bytes(q):
    command, data = MotorCommand.zeros(), np.empty(codec.COMMAND_BYTES, np.uint8)
    command.q[FR_HIP] = q
    codec.encode_command(command, data)
    return data


def make_state_bytes(q):
    frame, data = StateFrame.zeros(), np.empty(codec.STATE_BYTES, np.uint8)
    frame.q[FR_HIP] = q
    codec.encode_state(frame, data)
    return data


@pytest.mark.parametrize(
    ("link_type", "role", "make_frame", "decode", "record_type"),
    [
        (RobotLink, "robot", make_command_bytes, codec.decode_state, StateFrame),
        (MotorLink, "controller", make_state_bytes, codec.decode_command, MotorCommand),
    ],
    ids=["stock robot", "stock controller"],
)
@pytest.mark.parametrize("peer_first", [True, False], ids=["peer first", "link first"])
def test_link_exchanges_frames_with_stock_sdk(
    domain, link_type, role, make_frame, decode, record_type, peer_first
):
    with contextlib.ExitStack() as stack:
        if peer_first:
            peer = stack.enter_context(start_stock_peer(role, domain))
        link = stack.enter_context(contextlib.closing(link_type("lo", domain)))
        if not peer_first:
            assert not link.is_connected()
            peer = stack.enter_context(start_stock_peer(role, domain))
        assert wait_until(link.is_connected)

        def is_echoed(q):
            link.write(make_frame(q))
            data, response = link.wait(0.1), record_type.zeros()
            return data is not None and decode(data, response) and response.q[FR_HIP] == q + 1

        # Resend if there is no response, because the peer may not have matched yet.
        for q in range(20):
            assert wait_until(lambda q=q: is_echoed(q))

        peer.stdin.close()
        assert wait_until(lambda: not link.is_connected())


def test_take_returns_newest_sample_once(robot_link, motor_link):
    assert motor_link.take() is None
    for q in range(3):
        robot_link.write(make_command_bytes(q))
    data = motor_link.wait(TIMEOUT_S)
    np.testing.assert_array_equal(data, make_command_bytes(2))
    assert numba.typeof(data) == numba.typeof(np.zeros(1, np.uint8))
    assert motor_link.take() is None


def test_peer_disconnect_yields_no_sample(robot_link, motor_link):
    motor_link.write(make_state_bytes(0))
    assert robot_link.is_connected()
    assert robot_link.wait(TIMEOUT_S) is not None
    motor_link.close()
    assert robot_link.wait(0.05) is None
    assert not robot_link.is_connected()


def test_is_connected_requires_both_directions(robot_link):
    with contextlib.closing(sdk.RawReader("rt/lowcmd", "LowCmd_")):
        assert not robot_link.is_connected()
    with contextlib.closing(sdk.RawWriter("rt/lowstate", "LowState_")):
        assert not robot_link.is_connected()


def test_wait_blocks_until_timeout_without_spinning(robot_link, motor_link, wait_spy):
    motor_link.write(make_state_bytes(0))
    assert robot_link.wait(TIMEOUT_S) is not None  # a taken sample must not wake the next wait
    wait_spy.time_s, wait_spy.trigger_count = 0.0, 0
    assert robot_link.wait(0.2) is None
    assert wait_spy.time_s == pytest.approx(0.2)
    assert wait_spy.trigger_count == 0


def test_wait_returns_when_sample_arrives(robot_link, motor_link, wait_spy, monkeypatch):
    monkeypatch.setattr("gsc_core.unitree.link._SIGNAL_CHECK_PERIOD_S", TIMEOUT_S)
    wait_spy.on_wait = threading.Timer(0.05, motor_link.write, [make_state_bytes(0)]).start
    assert robot_link.wait(TIMEOUT_S) is not None
    assert wait_spy.time_s == 0


def test_sigint_interrupts_wait(robot_link, wait_spy):
    def raise_sigint_after_first_wait():
        """Python cannot run a handler during one of Cyclone's waits."""
        if wait_spy.time_s:
            signal.raise_signal(signal.SIGINT)

    wait_spy.on_wait = raise_sigint_after_first_wait
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            robot_link.wait(TIMEOUT_S)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert wait_spy.time_s < 0.1


def test_write_rejects_wrong_frame_size(robot_link):
    with pytest.raises(ValueError, match="rt/lowcmd takes 812 bytes"):
        robot_link.write(make_state_bytes(0))


def test_closed_link_raises_run_error(robot_link):
    robot_link.close()
    with pytest.raises(RunError, match="closed"):
        robot_link.write(make_command_bytes(0))
    with pytest.raises(RunError, match="closed"):
        robot_link.take()


def test_second_domain_is_rejected_while_first_is_open(robot_link, domain):
    with pytest.raises(RunError, match="already in use"):
        RobotLink("lo", domain + 1)
    robot_link.close()
    RobotLink("lo", domain + 1).close()


@pytest.mark.parametrize(
    ("link_type", "interface", "domain_id", "message"),
    [
        (RobotLink, "absent0", 61, "no network interface 'absent0'.*has: .*lo"),
        (RobotLink, "", 61, "Name the robot's network interface"),
        (RobotLink, "lo", -1, "0 to 232"),
        (RobotLink, "lo", 233, "0 to 232"),
        (MotorLink, "absent0", 61, "only on interface 'lo'"),
        (MotorLink, "lo", 0, "real Go2"),
    ],
)
def test_invalid_interface_or_domain_is_rejected(
    network_guard, link_type, interface, domain_id, message
):
    with pytest.raises(InputError, match=message):
        link_type(interface, domain_id)


@pytest.mark.parametrize("version", ["11.0.1", "0.9.1"])
def test_unsupported_cyclonedds_version_is_rejected(network_guard, monkeypatch, domain, version):
    monkeypatch.setattr(importlib.metadata, "version", lambda _: version)
    with pytest.raises(InputError, match=f"0.10.x and found {version}"):
        RobotLink("lo", domain)
