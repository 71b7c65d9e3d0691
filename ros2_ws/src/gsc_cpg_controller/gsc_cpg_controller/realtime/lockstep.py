"""The loop in simulated time: each state frame runs two ticks, and each action is awaited."""

import math
import time

import numpy as np

from gsc_core.runtime.control_loop import FINISHED, OBSERVATION, STATUS
from gsc_core.runtime.scenario import ScenarioMode
from gsc_core.system.errors import RunError
from gsc_core.system.timeouts import LOCKSTEP_ROBOT_TIMEOUT_S, LOCKSTEP_SHUTDOWN_ACTION_TIMEOUT_S
from gsc_core.system.timing import TICK_S
from gsc_core.unitree.codec import STATE_BYTES, is_response_to, mark_as_response
from gsc_cpg_controller.realtime.loop import RealTimeLoop

# Lockstep has no deadlines. These wall-clock timeouts only detect a dead peer.
HEARTBEAT_TIMEOUT_S = 5.0
_POLICY_TIMEOUT_S = 5.0
_POLL_PERIOD_S = 0.05
_MAX_LEAD_S = 0.2  # in simulated time, relative to the last sample that the node published


class LockstepLoop(RealTimeLoop):
    _missed_action_count = 0  # consecutive
    _events = 0  # of the last frame

    def run(self) -> None:
        control_loop, last_receive_time_s = self.control_loop, 0.0
        # Mark the initial command with a tick that matches no frame.
        mark_as_response(control_loop.command_bytes, np.full(STATE_BYTES, 0xFF, np.uint8))
        self._wait_for_processes()
        while not self._events & FINISHED:
            frame = self._link.wait(_POLL_PERIOD_S)
            self._update_heartbeat(self._events)
            if frame is None or len(frame) != STATE_BYTES:
                if not last_receive_time_s and not self._should_wait_for_robot():
                    return
                if (
                    last_receive_time_s
                    and self._shutdown.requested
                    and time.monotonic() - last_receive_time_s > LOCKSTEP_ROBOT_TIMEOUT_S
                ):
                    raise RunError(
                        f"the simulated robot sent no frame for {LOCKSTEP_ROBOT_TIMEOUT_S:g} s"
                    )
                continue
            # The robot resends a frame until it receives the response.
            if not is_response_to(control_loop.command_bytes, frame):
                self._read_inputs(control_loop.simulated_ticks * TICK_S)
                self._events = control_loop.process_frame(frame, self._handle_events)
                mark_as_response(control_loop.command_bytes, frame)
                last_receive_time_s = time.monotonic()
            self._link.write(control_loop.command_bytes)

    def _wait_for_processes(self) -> None:
        """Wait for the policy and the watchdog, so that a scenario always starts at one tick."""
        process_status = self.control_loop.inputs.process_status
        scripted = self.control_loop.scenario.mode != ScenarioMode.NONE
        while scripted and not (process_status.policy_ready and process_status.watchdog_alive):
            if self._shutdown.requested or time.monotonic() > self._connect_deadline_s:
                return
            time.sleep(_POLL_PERIOD_S)
            self._poll_process_status()

    def _wait_for_node(self) -> None:
        """Wait until the node has published recent samples, so that no ring buffer overflows.

        It does not wait during shutdown, which the node's exit also triggers. The buffers are large
        enough for the lie-down sequence.
        """
        required_time_s = self.control_loop.status.time_s - _MAX_LEAD_S
        while self._flags.published_time_s < required_time_s and not self._shutdown.requested:
            time.sleep(TICK_S)
            self._update_heartbeat(self._events)

    def _handle_events(self, events: int) -> None:
        self._write_outputs(events)
        if events & STATUS:
            self._wait_for_node()
        if events & OBSERVATION:
            self._send_observation()
            self._wait_for_action()

    def _wait_for_action(self) -> None:
        """Wait for the latest observation's action, unless the policy has already timed out.

        An adaptive policy is awaited once more, because its standby responds after one timeout.
        """
        control_loop = self.control_loop
        has_standby = bool(self._setup.loop_config.controller_config.controller.adaptive.enabled)
        should_wait = self._missed_action_count <= has_standby
        start_time_s = time.monotonic() if should_wait else -math.inf
        while True:
            self._read_action()
            if control_loop.inputs.action.step == control_loop.observation.step:
                self._missed_action_count = 0
                return
            is_shutting_down = self._shutdown.requested
            timeout_s = (
                LOCKSTEP_SHUTDOWN_ACTION_TIMEOUT_S if is_shutting_down else _POLICY_TIMEOUT_S
            )
            if time.monotonic() - start_time_s > timeout_s:
                self._missed_action_count += 1
                return
            self._channels.loop_event.wait(_POLL_PERIOD_S)
            self._update_heartbeat(self._events)
