"""The 1 kHz process. It loads the Unitree SDK and no ROS, so that ROS cannot delay a tick."""

import gc
import os
import signal
import time
from contextlib import ExitStack, closing

from gsc_core.config.faults import LOOP_FAULTS, FaultSchedule
from gsc_core.jit.records import make_record_view
from gsc_core.runtime.control_loop import (
    COMMAND,
    FINISHED,
    NO_FRAME,
    OBSERVATION,
    SNAPSHOT,
    STATUS,
    TICKED,
    ControlLoop,
)
from gsc_core.system.errors import RunError
from gsc_core.system.realtime import LOOP_PRIORITY, Rate, request_realtime_priority
from gsc_core.system.shared_memory import get_record_bytes
from gsc_core.system.signals import ShutdownSignal
from gsc_core.system.timing import TICK_S
from gsc_core.unitree.codec import fill_missing_state_fields
from gsc_core.unitree.link import ForeignCommandListener, RemoteListener, RobotLink, describe_link
from gsc_cpg_controller.shared_channels import SharedChannels

_MAX_MISSED_WATCHDOG_HEARTBEATS = 50


class RealTimeLoop:
    def __init__(self, channels: SharedChannels) -> None:
        """Open the link. After that, a signal makes the robot lie down."""
        setup = self._setup = channels.setup
        self._channels, self._flags = channels, make_record_view(channels.flags)
        self.control_loop = ControlLoop(setup.loop_config)
        self._tick_bytes = get_record_bytes(self.control_loop.tick_record)
        self._observation_bytes = get_record_bytes(self.control_loop.observation)
        self._status_bytes = get_record_bytes(self.control_loop.status)
        self._unitree_sim = bool(setup.unitree_sim)
        self._process_status, self._lockstep = (
            self.control_loop.inputs.process_status,
            bool(setup.lockstep),
        )
        self._heartbeat, self._heartbeat_count = self._flags.heartbeat.data, 0
        self._watchdog_pid = os.getppid()
        self._last_watchdog_heartbeat = 0
        self._missed_heartbeat_count = 0
        self._watchdog_heartbeat = self._flags.watchdog_heartbeat.data
        self._fault_plan = FaultSchedule(str(setup.fault_spec), LOOP_FAULTS)
        self._shutdown = ShutdownSignal()  # also signalled when the watchdog exits

        if not setup.lockstep:
            self._flags.has_real_time_priority = request_realtime_priority(LOOP_PRIORITY)
        with ExitStack() as resources:
            link_address = (str(setup.interface), int(setup.domain))
            self._link = resources.enter_context(closing(RobotLink(*link_address)))
            self._foreign_commands = resources.enter_context(
                closing(ForeignCommandListener(*link_address))
            )
            self._remote_messages = resources.enter_context(closing(RemoteListener(*link_address)))
            self.close = resources.pop_all().close
        self._connect_deadline_s = time.monotonic() + setup.connect_timeout_s
        self._poll_process_status()
        gc.collect()
        gc.freeze()  # a full collection would cost tens of ticks

    def run(self) -> None:
        rate, events = Rate(TICK_S), 0
        while not events & FINISHED:
            events = self.tick(rate.wait())
            if not events & TICKED and not self._should_wait_for_robot():
                return

    def tick(self, now_s: float) -> int:
        """Run one 1 ms tick at time `now_s` and return the control loop's event bits."""
        control_loop = self.control_loop
        self._read_inputs(now_s)
        frame = self._link.take()
        if frame is None:
            frame = NO_FRAME
        elif self._unitree_sim:
            fill_missing_state_fields(frame, int(1e3 * now_s))
        events = control_loop.step(now_s, frame)
        if events & OBSERVATION:  # first, because its action is due at the next tick
            self._send_observation()
        self._update_heartbeat(events)
        if events & COMMAND:
            self._link.write(control_loop.command_bytes)
        self._write_outputs(events)
        return events

    def _should_wait_for_robot(self) -> bool:
        """Return whether to keep waiting for the first state frame. Raise RunError on timeout."""
        if time.monotonic() > self._connect_deadline_s:
            setup = self._setup
            raise RunError(
                f"no valid robot state on {describe_link(setup.interface, setup.domain)}, within "
                f"{setup.connect_timeout_s:g} s; run `gsc doctor` with the same options to diagnose"
            )
        return not self._shutdown.requested

    def _update_heartbeat(self, events: int) -> None:
        self._heartbeat_count += 1
        self._heartbeat[0] = self._heartbeat_count if events & COMMAND else 0

    def _read_inputs(self, now_s: float) -> None:
        """Copy the data from other processes into the next tick's inputs."""
        inputs, channels = self.control_loop.inputs, self._channels
        self._read_action()
        if (command := channels.commands.take_newest()) is not None:
            self.control_loop.set_command(command.velocity, now_s)
        if (body_pose := channels.body_poses.take_newest()) is not None:
            self.control_loop.set_body_pose(body_pose.pose, now_s)
        if (mode_request := channels.mode_requests.take()) is not None:
            self.control_loop.send_request(mode_request.request)
        if self._foreign_commands.take() is not None:
            inputs.foreign_command_time_s = self._flags.foreign_command_time_s = now_s
        if self._remote_messages.take() is not None:
            self.control_loop.mark_remote_alive(now_s)

    def _read_action(self) -> None:
        if (action := self._channels.actions.take_newest()) is not None:
            self.control_loop.inputs.action = action

    def _send_observation(self) -> None:
        self._channels.observations.put_bytes(self._observation_bytes)
        self._channels.node_event.notify()

    def _write_outputs(self, events: int) -> None:
        """Write the telemetry and the status that `events` selects to shared memory."""
        channels, sample = self._channels, self.control_loop.status
        if events & TICKED:
            channels.ticks.put_bytes(self._tick_bytes)
        if events & SNAPSHOT:
            channels.snapshots.put(self.control_loop.take_snapshot())
        if events & STATUS:
            channels.status_samples.put_bytes(self._status_bytes)
            channels.node_event.notify()
            self._flags.loop_ready = self._process_status.watchdog_alive
            self._flags.pending_arm_request = sample.pending_arm_request
            if events & FINISHED:
                self._flags.may_return_control = sample.can_restore_sport_mode
            self._poll_process_status()

    def _poll_process_status(self) -> None:
        """Read the other processes' flags and inject scheduled faults. It runs at 100 Hz."""
        flags, process_status = self._flags, self._process_status
        process_status.policy_ready = flags.policy_ready
        process_status.watchdog_alive = self._is_watchdog_alive()
        process_status.sport_mode_active = flags.sport_mode_active
        process_status.cleared_arm_request = flags.cleared_arm_request
        if self._shutdown.requested:
            self.control_loop.scenario.shutting_down = True
        if self._fault_plan.pending:
            for fault_name in self._fault_plan.pop_due_faults(self.control_loop.get_walk_time_s()):
                self._inject_fault(fault_name)

    def _is_watchdog_alive(self) -> bool:
        heartbeat = self._watchdog_heartbeat[0]
        unchanged = heartbeat == self._last_watchdog_heartbeat and not self._lockstep
        self._last_watchdog_heartbeat = heartbeat
        self._missed_heartbeat_count = self._missed_heartbeat_count + 1 if unchanged else 0
        has_heartbeat = (
            heartbeat > 0 and self._missed_heartbeat_count < _MAX_MISSED_WATCHDOG_HEARTBEATS
        )
        return has_heartbeat and os.getppid() == self._watchdog_pid

    def _inject_fault(self, fault_name: str) -> None:
        if fault_name == "command-lost":
            self.control_loop.scenario.commands_lost = True
        elif fault_name == "watchdog-killed":
            os.kill(self._watchdog_pid, signal.SIGKILL)
        else:
            signal.raise_signal(
                signal.SIGKILL if fault_name == "controller-killed" else signal.SIGSTOP
            )
