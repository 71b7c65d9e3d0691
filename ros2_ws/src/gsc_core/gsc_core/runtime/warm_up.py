"""Calls each kernel of the controller's processes once, so that none compiles after arming."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gsc_core.robot.frames import StateFrame
from gsc_core.runtime.control_loop import NO_FRAME, ControlLoop, LoopConfig, needs_compilation
from gsc_core.runtime.heartbeat import encode_damping_command
from gsc_core.supervisor.command_limits import limit_command, scale_sticks
from gsc_core.supervisor.remote_input import normalize_stick
from gsc_core.supervisor.state_machine import Supervisor, get_reported_state
from gsc_core.supervisor.states import get_rejection_code
from gsc_core.system.logs import configure_logging
from gsc_core.system.process import start_child
from gsc_core.unitree import codec


def warm_up_realtime_process() -> None:
    """Prepare the kernels of the watchdog, and of the control loop that it forks."""
    command_bytes, state_bytes = encode_damping_command(), np.zeros(codec.STATE_BYTES, np.uint8)
    _warm_up_control_loop()
    codec.decode_state(state_bytes, StateFrame.zeros())
    codec.fill_missing_state_fields(state_bytes, 0)
    codec.mark_as_response(command_bytes, state_bytes)
    codec.is_response_to(command_bytes, state_bytes)


def warm_up_controller_node() -> None:
    """Prepare the kernels with which the controller's ROS node checks the operator's input."""
    limits = LoopConfig.zeros().controller_config.commands
    normalize_stick(0.0)
    scale_sticks(np.zeros(3), limits, np.zeros(3))
    limit_command(np.zeros(3), limits, np.zeros(3))
    get_rejection_code(0, 0, 0)


def warm_up_api_controller() -> None:
    """Prepare the kernels of `gsc_go2.Controller`."""
    _warm_up_control_loop()
    codec.encode_state(StateFrame.zeros(), np.zeros(codec.STATE_BYTES, np.uint8))
    get_reported_state(Supervisor.zeros())
    get_rejection_code(0, 0, 0)


@contextmanager
def compile_control_loop_concurrently() -> Iterator[None]:
    """Compile the control loop in a child process during the block, unless it is in the cache.

    Numba compiles on one thread. If the child fails, the loop compiles on its first step.
    """
    if not needs_compilation():
        yield
        return
    with start_child([sys.executable, "-m", __name__]) as child:
        try:
            yield
            child.wait()
        finally:
            child.terminate()


def _warm_up_control_loop() -> None:
    ControlLoop(LoopConfig.zeros()).step(0.0, NO_FRAME)


if __name__ == "__main__":
    configure_logging()
    _warm_up_control_loop()
