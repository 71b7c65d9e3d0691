"""The watchdog's detection of a failed control loop, and its response.

The watchdog process and the simulation both run `supervise_loop`; only their I/O differs.
"""

from typing import Protocol

import numpy as np

from gsc_core.jit.records import Bytes
from gsc_core.robot.frames import MotorCommand
from gsc_core.robot.pd_control import DAMPING_DURATION_S, DAMPING_KD_NM_S_RAD, set_damping_command
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.system.process import is_failure
from gsc_core.system.timing import STATE_S
from gsc_core.unitree.codec import COMMAND_BYTES, encode_command

CHECK_PERIOD_S = 0.004
HEARTBEAT_TIMEOUT_S = 0.028


class SupervisedLoop(Protocol):
    """The watchdog's interface to the control loop and to the robot."""

    def get_heartbeat(self) -> int:
        """Return the loop's tick count while it commands the motors, and zero otherwise."""

    def wait_for_exit(self, timeout_s: float) -> int | None:
        """Return the loop's exit status, or None if it has not exited after `timeout_s`."""

    def kill(self, fault: FaultCode) -> None:
        """Kill the loop, so that it cannot send another command, and report `fault`."""

    def send_command(self, command_bytes: Bytes) -> bool:
        """Send `command_bytes` for one state frame; return False if the robot is unreachable."""


def supervise_loop(
    loop: SupervisedLoop, damping_command: Bytes, timeout_s: float = HEARTBEAT_TIMEOUT_S
) -> None:
    """Wait until `loop` ends, and damp the robot if it failed while commanding the motors."""
    if fault := _wait_for_failure(loop, timeout_s):
        loop.kill(fault)
        for _ in range(round(DAMPING_DURATION_S / STATE_S) if loop.get_heartbeat() else 0):
            if not loop.send_command(damping_command):
                return


def encode_damping_command() -> Bytes:
    command, data = MotorCommand.zeros(), np.zeros(COMMAND_BYTES, np.uint8)
    set_damping_command(command, DAMPING_KD_NM_S_RAD)
    encode_command(command, data)
    return data


def _wait_for_failure(loop: SupervisedLoop, timeout_s: float) -> FaultCode:
    """Return the fault with which `loop` failed, or NONE after a normal exit.

    The timeout counts checks instead of reading a clock, so that a system-wide pause is not a
    fault. A heartbeat of zero never times out.
    """
    previous_heartbeat = missed_check_count = 0
    while True:
        heartbeat = loop.get_heartbeat()
        is_unchanged = heartbeat and heartbeat == previous_heartbeat
        missed_check_count = missed_check_count + 1 if is_unchanged else 0
        if missed_check_count >= round(timeout_s / CHECK_PERIOD_S):
            return FaultCode.CONTROLLER_FROZEN
        if (exit_status := loop.wait_for_exit(CHECK_PERIOD_S)) is not None:
            return FaultCode.CONTROLLER_KILLED if is_failure(exit_status) else FaultCode.NONE
        previous_heartbeat = heartbeat
