"""The byte-level interface of the deployed controller: state frames in, motor commands out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gsc_core.jit.kernel import has_empty_cache, kernel
from gsc_core.jit.records import Bytes, Record, Records, Vector
from gsc_core.robot.calibration import write_encoder_targets
from gsc_core.robot.frames import MotorCommand
from gsc_core.runtime.controller_state import ControllerState
from gsc_core.runtime.inputs import ALL_ARM_REQUESTS, ControllerConfig, Inputs
from gsc_core.runtime.scenario import ScenarioMode, ScenarioState, update_scenario
from gsc_core.runtime.stale_remote import clear_stale_remote
from gsc_core.runtime.status import StatusSample, fill_status
from gsc_core.runtime.telemetry import TICKS_PER_SNAPSHOT, Snapshot, Tick, record_tick
from gsc_core.runtime.tick import run_tick
from gsc_core.supervisor.state_machine import should_stop_sending
from gsc_core.supervisor.states import Request, State
from gsc_core.system.timing import TICK_S, TICKS_PER_ACTION, TICKS_PER_STATE
from gsc_core.unitree.codec import COMMAND_BYTES, decode_state, encode_command

# The event bits that `ControlLoop.step` returns.
TICKED, COMMAND, OBSERVATION, STATUS, FINISHED, SNAPSHOT = 1, 2, 4, 8, 16, 32

# Half a period after the observation, so that publishing the status never delays an action.
_STATUS_TICK = TICKS_PER_ACTION // 2
_RELEASE_TICKS = 50  # ticks of "motors off" commands before sending stops

NO_FRAME: Bytes = np.zeros(0, np.uint8)


class LoopConfig(Record):
    """The configuration that a `ControlLoop` receives at start-up."""

    controller_config: ControllerConfig
    scenario: ScenarioState


class _LoopState(Record):
    loop_config: LoopConfig
    inputs: Inputs
    controller: ControllerState
    status: StatusSample
    tick_record: Tick
    sent_command: MotorCommand  # the controller's, with the encoders' offsets added
    release_ticks_left: int
    remote_message_time_s: float


class ControlLoop:
    """Runs the controller's ticks on serialised state frames.

    Write `inputs` and `scenario` between steps. Read the other attributes when `step` returns the
    corresponding event bit.
    """

    def __init__(self, loop_config: LoopConfig) -> None:
        self._state_array, state = _LoopState.make_array_and_record()
        self._state, state.loop_config = state, loop_config
        state.inputs.command_time_s = state.inputs.foreign_command_time_s = -np.inf
        state.remote_message_time_s = -np.inf
        self.inputs, self.scenario = state.inputs, state.loop_config.scenario
        self.controller, self.status = state.controller, state.status
        self.observation, self.tick_record = state.controller.observation, state.tick_record
        self.sent_command, self._snapshot = state.sent_command, Snapshot.zeros()
        self._snapshot.controller_config = state.loop_config.controller_config
        self.command_bytes: Bytes = np.zeros(COMMAND_BYTES, np.uint8)
        self.simulated_ticks = 0

    def set_standalone(self) -> None:
        """Mark the policy and watchdog as ready and sport mode as released, for in-process use."""
        processes = self.inputs.process_status
        processes.policy_ready = True
        processes.watchdog_alive = True
        processes.cleared_arm_request = ALL_ARM_REQUESTS

    def set_command(self, velocity: Vector, time_s: float) -> None:
        """Set the operator's velocity command, received at `time_s`."""
        self.inputs.command, self.inputs.command_time_s = velocity, time_s
        self._cancel_demo()

    def set_body_pose(self, pose: Vector, time_s: float) -> None:
        """Set the operator's body height, roll and pitch, received at `time_s`."""
        self.inputs.body_pose, self.inputs.body_pose_time_s = pose, time_s

    def send_request(self, request: Request) -> None:
        """Queue the operator's `request` for the next tick."""
        self.inputs.request = request
        self._cancel_demo()

    def mark_remote_alive(self, time_s: float) -> None:
        """Record that a message arrived on `rt/wirelesscontroller` at `time_s`."""
        self._state.remote_message_time_s = time_s

    def get_walk_time_s(self) -> float:
        """Return the time since the scenario's walk started, or -1 before it starts."""
        start_tick = self.scenario.walk_start_tick
        return float(self.controller.ticks - start_tick) * TICK_S if start_tick else -1.0

    def get_heartbeat(self) -> int:
        """Return the tick count while the loop commands the motors, and zero otherwise."""
        return int(self.controller.ticks) if self._state.release_ticks_left else 0

    def take_snapshot(self) -> Snapshot:
        """Return the controller's state after the last tick, in a buffer that is reused."""
        self._snapshot.time_s = self.inputs.time_s
        self._snapshot.controller = self.controller
        return self._snapshot

    def step(self, time_s: float, state_bytes: Bytes) -> int:
        """Run one tick and return its event bits, or return 0 before the first valid frame.

        `state_bytes` is NO_FRAME if no new frame has arrived.
        """
        return _step_loop(self._state_array, time_s, state_bytes, self.command_bytes)

    def process_frame(self, state_bytes: Bytes, on_events: Callable[[int], None]) -> int:
        """Run one frame's ticks in simulated time, passing each tick's events to `on_events`."""
        events = 0
        for _ in range(TICKS_PER_STATE):
            new_events = self.step(self.simulated_ticks * TICK_S, state_bytes)
            on_events(new_events)
            self.simulated_ticks += 1
            state_bytes, events = NO_FRAME, events | new_events
        return events

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the loop's complete state, including its configuration."""
        return {
            "records": np.array(self._state_array),
            "command_bytes": self.command_bytes.copy(),
            "simulated_ticks": self.simulated_ticks,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._state_array[:], self.command_bytes[:] = state["records"], state["command_bytes"]
        self._snapshot.controller_config = self._state.loop_config.controller_config
        self.simulated_ticks = state["simulated_ticks"]

    def _cancel_demo(self) -> None:
        if self.scenario.mode == ScenarioMode.SHOW:
            self.scenario.mode = ScenarioMode.READY


def needs_compilation() -> bool:
    """Return whether the kernel of `ControlLoop.step` is missing from a writable cache."""
    return has_empty_cache(_step_loop)


@kernel
def _step_loop(
    state_array: Records[_LoopState], time_s: float, state_bytes: Bytes, command_bytes: Bytes
) -> int:
    state = state_array[0]
    controller, inputs = state.controller, state.inputs
    config, scenario = state.loop_config.controller_config, state.loop_config.scenario
    if not decode_state(state_bytes, inputs.frame) and not controller.ticks:
        return 0
    # The tick records the cleared bytes, so a replay needs no record of the remote's messages.
    clear_stale_remote(inputs.frame.remote, time_s - state.remote_message_time_s)
    status, tick_index = state.status, controller.ticks % TICKS_PER_ACTION
    status.periods_s[tick_index] = time_s - inputs.time_s if controller.ticks else TICK_S
    if tick_index == _STATUS_TICK:
        status.action_delay_s = 0.0
    inputs.time_s = time_s
    previous_observation_step = controller.observation.step
    previous_action_count = controller.applied_action_count
    update_scenario(scenario, controller, inputs)
    run_tick(controller, config, inputs)
    record_tick(state.tick_record, controller, config, inputs)
    inputs.request, inputs.script_fault = Request.NONE, 0
    state.sent_command = controller.motors
    write_encoder_targets(config.calibration, controller.motors, state.sent_command.q)
    encode_command(state.sent_command, command_bytes)

    if controller.applied_action_count != previous_action_count:
        status.action_delay_s = max(status.action_delay_s, controller.action_delay_s)

    events = TICKED | (SNAPSHOT if controller.ticks % TICKS_PER_SNAPSHOT == 1 else 0)
    # A passive robot receives "motors off" for _RELEASE_TICKS, and then no more commands.
    passive = controller.supervisor.state == State.PASSIVE
    state.release_ticks_left = max(state.release_ticks_left - 1, 0) if passive else _RELEASE_TICKS
    if should_stop_sending(controller.supervisor):
        state.release_ticks_left = 0
    if state.release_ticks_left:
        events |= COMMAND
    if controller.observation.step != previous_observation_step:
        events |= OBSERVATION
    if controller.ticks % TICKS_PER_ACTION == _STATUS_TICK:
        fill_status(status, controller, config, inputs)
        status.finished = scenario.finished
        events |= STATUS | (FINISHED if scenario.finished else 0)
    return events
