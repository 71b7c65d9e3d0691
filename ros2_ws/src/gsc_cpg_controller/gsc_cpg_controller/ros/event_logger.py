"""Logs the controller's state changes and their causes."""

import math
from typing import Any

from rclpy.node import Node

from gsc_core.robot.constants import LEG_NAMES
from gsc_core.runtime.status import StatusSample
from gsc_core.supervisor.command_limits import CommandRange, describe_limiting
from gsc_core.supervisor.explanation import describe_hottest_motor, explain_fault
from gsc_core.supervisor.fault_codes import EXPLANATIONS, FaultCode
from gsc_core.supervisor.joint_test import NO_JOINT, describe_joint_move
from gsc_core.supervisor.states import Request, State, describe_rejection

_LIMIT_WARNING_PERIOD_S = 2.0


class EventLogger:
    def __init__(self, node: Node, limits: CommandRange) -> None:
        self.first_fault = FaultCode.NONE
        self._logger, self._limits = node.get_logger(), limits
        self._last_values: dict[str, Any] = {"remote": False, "joint": NO_JOINT}
        self._failed_foot_sensors: set[str] = set()
        self._last_limit_warning_s = -math.inf

    def log_changes(self, sample: StatusSample) -> None:
        supervisor, logger = sample.supervisor, self._logger
        state, fault, pause = (
            State(supervisor.state),
            FaultCode(supervisor.fault),
            FaultCode(sample.pause_reason),
        )
        goal = Request(supervisor.goal)
        self.first_fault = self.first_fault or fault
        if self._detect_change("fault", fault) and fault:
            logger.error(f"stopping: {explain_fault(fault, sample.temperature_c)}")
        if self._detect_change("pause", pause) and pause and not fault:
            logger.info(f"not walking: {EXPLANATIONS[pause]}")
        if (
            self._detect_change("goal", goal)
            and state == State.WALKING
            and goal != Request.WALK
            and not fault
        ):
            logger.info(f"stopping, in order to {goal!s}".replace("_", " "))
        if self._detect_change("state", state):
            logger.info(str(state).replace("_", " "))
        rejection = supervisor.last_rejection
        if (
            self._detect_change("rejection", rejection.sequence_number)
            and rejection.sequence_number
        ):
            reason = (
                Request(rejection.request),
                State(rejection.state),
                FaultCode(rejection.fault_code),
            )
            heat = describe_hottest_motor(reason[2], sample.temperature_c)
            logger.warning(describe_rejection(*reason) + heat)
        if self._detect_change("remote", remote := bool(sample.remote_has_control)):
            logger.info("the remote has control, until Select" if remote else "ROS has control")
        if self._detect_change("joint", joint := int(sample.tested_joint)) and joint != NO_JOINT:
            logger.info(describe_joint_move(joint))
        for leg in sorted(set(get_failed_foot_sensors(sample)) - self._failed_foot_sensors):
            self._failed_foot_sensors.add(leg)
            logger.warning(f"foot sensor {leg} disagrees with the joint torques, and is ignored")
        link_is_down = supervisor.active_conditions >> FaultCode.STATE_LOST & 1
        if sample.finished and state == State.DAMPING and link_is_down:
            logger.error(
                "exiting with the link down: the robot may have missed the damping command"
            )
        self._log_command_limiting(sample)

    def _log_command_limiting(self, sample: StatusSample) -> None:
        if sample.time_s - self._last_limit_warning_s < _LIMIT_WARNING_PERIOD_S:
            return
        vx, vy, yaw_rate = requested_velocity = sample.requested_command.tolist()
        if self._detect_change("requested_velocity", requested_velocity):
            warning = describe_limiting((vx, vy, yaw_rate), self._limits)
            if self._detect_change("limiting", warning) and warning:
                self._last_limit_warning_s = sample.time_s
                self._logger.warning(warning)

    def _detect_change(self, name: str, value: Any) -> bool:
        """Store `value` under `name` and return whether it differs from the previous value."""
        previous, self._last_values[name] = self._last_values.get(name), value
        return bool(value != previous)


def get_failed_foot_sensors(sample: StatusSample) -> tuple[str, ...]:
    """Return the names of the legs whose foot sensor has failed in `sample`."""
    return tuple(
        leg for leg, failed in zip(LEG_NAMES, sample.foot_sensor_failed, strict=True) if failed
    )
