"""Runs the virtual Go2 on its DDS link. This process loads the Unitree SDK and no ROS."""

import gc
import json
import logging
import math
import sys
import time
from contextlib import closing

import numpy as np

from gsc_core.config.faults import ROBOT_FAULTS, FaultSchedule
from gsc_core.config.nodes import BridgeParameters
from gsc_core.jit.progress import PROGRESS
from gsc_core.system.process import run_and_exit
from gsc_core.system.realtime import ROBOT_PRIORITY, Rate, request_realtime_priority
from gsc_core.system.signals import ShutdownSignal
from gsc_core.system.timeouts import CONTROLLER_SILENCE_TIMEOUT_S, LOCKSTEP_PAUSE_TIMEOUT_S
from gsc_core.system.timing import STATE_S
from gsc_core.unitree.codec import is_response_to
from gsc_core.unitree.link import MotorLink, describe_link
from gsc_core.unitree.network import LOOPBACK
from gsc_core.unitree.remote import encode_remote
from gsc_sim.engines.factory import EngineFactory
from gsc_sim.go2.fault_injection import inject_robot_fault
from gsc_sim.go2.robot import VirtualGo2
from gsc_sim.go2.settings import Go2Settings
from gsc_sim.terrain import make_terrain
from gsc_sim.warm_up import warm_up_robot_process
from gsc_sim_bridge.shared_channels import SharedChannels
from gsc_sim_bridge.sport_mode_server import SportModeServer

logger = logging.getLogger(__name__)

_UPSIDE_DOWN_QUATERNION = np.array([0.0, 1.0, 0.0, 0.0])
_MAX_CATCH_UP_S = 0.05
_RETRY_PERIOD_S = 0.05
_INPUT_PERIOD_MS = 10
_VELOCITY_PERIOD_MS = 50
_CLOCK_SYNC_PERIOD_MS = 100
_MAX_LEAD_MS = 20  # relative to the node, until the node detects the start of the walk


class RobotProcess:
    def __init__(self, channels: SharedChannels) -> None:
        self._channels, self._flags = channels, channels.flags
        options = self._options = BridgeParameters(**json.loads(str(channels.setup.options_json)))
        # RPCs take wall time and are not reproducible, so lockstep starts with sport mode released.
        settings = Go2Settings.from_options(options, sport_mode=not options.lockstep)
        terrain = make_terrain(options.terrain, options.seed)
        engine = EngineFactory.from_options(options)
        self._robot = VirtualGo2(
            terrain, options.seed, settings, engine, robot_model=options.robot_model
        )
        warm_up_robot_process(self._robot)
        PROGRESS.finish_warm_up()
        self._fault_plan = FaultSchedule(options.fault, ROBOT_FAULTS)
        self._suspended = settings.suspended
        self._remote_is_off = False
        self._shutdown = ShutdownSignal()
        self._last_receive_time_s = -math.inf

    def run(self) -> int:
        lockstep, domain = self._options.lockstep, self._options.domain
        if not lockstep:
            request_realtime_priority(ROBOT_PRIORITY)
        with closing(MotorLink(LOOPBACK, domain, sends_commands=True)) as link:
            sport_mode_server = None if lockstep else SportModeServer(self._robot.sport_mode)
            while not self._flags.may_start and self._should_run():
                time.sleep(_RETRY_PERIOD_S)
            gc.collect()
            gc.freeze()
            if self._options.robot_only:
                logger.info("the virtual Go2 is on %s", describe_link(LOOPBACK, domain))
            if sport_mode_server is None:
                self._run_in_lockstep(link)
            else:
                self._run_in_real_time(link, sport_mode_server)
        return 0

    def _run_in_real_time(self, link: MotorLink, sport_mode_server: SportModeServer) -> None:
        robot, rate = self._robot, Rate(STATE_S, _MAX_CATCH_UP_S)
        while self._should_run():
            self._send_frames(link, robot.is_frame_lost)
            self._channels.samples.put(robot.sample)
            if robot.time_ms % _CLOCK_SYNC_PERIOD_MS == 0:  # simulated time lags under overload
                self._flags.start_ns = time.time_ns() - robot.time_ms * 10**6
            if robot.time_ms % _VELOCITY_PERIOD_MS == 0 and robot.state.sport_mode.active:
                sport_mode_server.publish_velocity(robot.sample.truth)
            now_s = rate.wait()
            if (command := link.take()) is not None:
                robot.receive_command(command)
                self._last_receive_time_s = now_s
            self._last_receive_time_s = max(
                self._last_receive_time_s, sport_mode_server.last_call_time_s
            )
            self._step_robot()

    def _run_in_lockstep(self, link: MotorLink) -> None:
        robot = self._robot
        self._channels.samples.put(robot.sample)
        command = None
        while self._should_run():
            if command is None:  # send a new frame, or resend one whose response timed out
                self._send_frames(link, drop_state=False)
            command = link.wait(_RETRY_PERIOD_S)
            if command is not None and is_response_to(command, robot.state_bytes):
                robot.receive_command(command)
                self._wait_for_node()
                self._step_robot()
                self._channels.samples.put(robot.sample)
                command, self._last_receive_time_s = None, time.monotonic()

    def _send_frames(self, link: MotorLink, drop_state: bool) -> None:
        if self._robot.foreign_bytes is not None:
            link.write_command(self._robot.foreign_bytes)
        if self._robot.has_remote_message():
            link.write_remote(self._robot.state.frame.remote)
        if not drop_state:
            link.write(self._robot.state_bytes)

    def _step_robot(self) -> None:
        robot, flags = self._robot, self._flags
        if robot.time_ms % _INPUT_PERIOD_MS == 0:
            walk_start_ms = flags.walk_start_ms
            for fault_name in self._fault_plan.pop_due_faults(
                1e-3 * (robot.time_ms - walk_start_ms) if walk_start_ms else -1.0
            ):
                inject_robot_fault(robot, fault_name)
            if flags.suspended != self._suspended:
                robot.state.harness.suspended = self._suspended = flags.suspended
            if flags.should_topple:
                flags.should_topple = False
                robot.reset_orientation(_UPSIDE_DOWN_QUATERNION)
            if flags.remote_is_off != self._remote_is_off:
                robot.freeze_remote()
                robot.state.faults.remote_is_frozen = self._remote_is_off = flags.remote_is_off
            if (remote := self._channels.remote.take()) is not None:
                encode_remote(remote.keys, tuple(remote.sticks), robot.state.frame.remote)
        robot.step()

    def _wait_for_node(self) -> None:
        """Limit the lead over the node until the walk starts, to make fault times repeatable."""
        flags, deadline_s = self._flags, time.monotonic() + LOCKSTEP_PAUSE_TIMEOUT_S
        while self._fault_plan.pending and flags.last_status_ms and not flags.walk_start_ms:
            if (
                self._robot.time_ms - flags.last_status_ms <= _MAX_LEAD_MS
                or time.monotonic() > deadline_s
            ):
                return
            time.sleep(0.001)

    def _should_run(self) -> bool:
        """Return whether to keep running. A shutdown waits for the controller to exit."""
        if not self._shutdown.requested:
            return True
        controller_finished = self._options.lockstep and self._flags.controller_finished
        timed_out = time.monotonic() - self._last_receive_time_s > CONTROLLER_SILENCE_TIMEOUT_S
        return not (self._options.robot_only or controller_finished or timed_out)


if __name__ == "__main__":
    run_and_exit(lambda: RobotProcess(SharedChannels(int(sys.argv[1]))).run())
