"""The status sample that the control loop publishes at 100 Hz."""

from typing import Annotated

import numpy as np

from gsc_core.estimator.foot_sensor_health import (
    FootSensorResponse,
    has_sensor_failed,
    update_sensor_response,
)
from gsc_core.estimator.odometry import OdometryCorrection, update_odometry_correction
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import FlagPerLeg, Floats, PerJoint, PerLeg, Record, Vector
from gsc_core.jit.scalar import copy_array
from gsc_core.jit.vector import add, store_vector
from gsc_core.robot.frames import Battery
from gsc_core.robot.state import BodyState
from gsc_core.runtime.controller_state import ControllerState, is_following
from gsc_core.runtime.inputs import ControllerConfig, Inputs
from gsc_core.runtime.tick import can_restore_sport_mode
from gsc_core.supervisor.fault_codes import EXPLANATIONS, FaultCode
from gsc_core.supervisor.joint_test import NO_JOINT
from gsc_core.supervisor.state_machine import Supervisor, get_reported_state, is_arming
from gsc_core.supervisor.states import Request, State
from gsc_core.system.timing import TICK_S, TICKS_PER_ACTION

_STATUS_PERIOD_S = TICKS_PER_ACTION * TICK_S


class StatusSample(Record):
    time_s: float  # monotonic, or simulated
    robot_tick_ms: int  # of the state frame that this sample is based on
    ticks: int
    actions: int
    periods_s: Annotated[Floats, np.dtype(("f8", TICKS_PER_ACTION))]  # of the last ticks
    action_delay_s: float  # the maximum since the previous sample, or zero
    supervisor: Supervisor  # with the reported state
    pending_arm_request: int  # the arm request that is waiting for the handover, or zero
    pause_reason: FaultCode  # why the robot stands although walking is enabled
    following: bool  # the policy is tracking `command`
    finished: bool  # this is the last sample
    can_restore_sport_mode: bool
    remote_has_control: bool
    tested_joint: int  # the joint that the joint test is moving, or NO_JOINT
    requested_command: Vector
    command: Vector
    body: BodyState
    position_w: Vector  # m
    travelled_m: float
    velocity_error_m_s: float
    accelerometer_b: Vector  # m/s^2
    torque_nm: PerJoint
    temperature_c: PerJoint
    battery: Battery
    contact: FlagPerLeg
    foot_sensor_failed: FlagPerLeg
    phase_rad: PerLeg
    # These filters persist between samples. They affect no command, so a snapshot omits them.
    odometry_correction: OdometryCorrection
    foot_sensor_response: FootSensorResponse


@kernel
def fill_status(
    status: StatusSample, controller: ControllerState, config: ControllerConfig, inputs: Inputs
) -> None:
    """Advance `status` by one period, except for `periods_s`, `action_delay_s` and `finished`."""
    estimator, suspended = controller.sensing.estimator, config.safety_limits.suspended
    status.time_s, status.robot_tick_ms = inputs.time_s, estimator.tick_ms
    status.ticks, status.actions = controller.ticks, controller.applied_action_count
    status.supervisor = controller.supervisor
    status.supervisor.state = get_reported_state(controller.supervisor)
    status.pending_arm_request = controller.supervisor.arm_request_count * is_arming(
        controller.supervisor
    )
    walk_enabled = controller.supervisor.goal == Request.WALK and not suspended
    status.pause_reason = controller.pause_reason
    if not walk_enabled:
        status.pause_reason = FaultCode.NONE
    status.following = is_following(controller, config)
    status.can_restore_sport_mode = can_restore_sport_mode(controller, config)
    status.remote_has_control = controller.sensing.remote.has_control
    status.tested_joint = controller.joint_test.joint if suspended else NO_JOINT
    status.body, status.battery = estimator.body, controller.sensing.frame.battery
    status.travelled_m = estimator.travelled_m
    status.velocity_error_m_s = estimator.velocity_error_m_s
    copy_array(controller.requested_command, status.requested_command)
    copy_array(controller.command, status.command)
    update_odometry_correction(status.odometry_correction, estimator, _STATUS_PERIOD_S)
    store_vector(add(estimator.position_w, status.odometry_correction.offset_w), status.position_w)
    copy_array(estimator.accelerometer_b, status.accelerometer_b)
    copy_array(controller.sensing.frame.torque_nm, status.torque_nm)
    copy_array(controller.sensing.frame.temperature_c, status.temperature_c)
    copy_array(controller.cpg.phase.phase_rad, status.phase_rad)
    is_walking = status.supervisor.state == State.WALKING
    for leg in range(4):
        load_n, response = estimator.body.foot_load_n[leg], status.foot_sensor_response
        status.contact[leg] = load_n > config.controller.contact.on_n
        counts = controller.sensing.frame.foot_counts[leg]
        update_sensor_response(response, leg, counts, load_n, is_walking, _STATUS_PERIOD_S)
        status.foot_sensor_failed[leg] = has_sensor_failed(response, leg)


def mark_loop_failed(status: StatusSample, code: FaultCode) -> None:
    """Mark the last `status` of a failed loop as damped by the watchdog with fault `code`."""
    status.supervisor.fault, status.supervisor.state = code, State.DAMPING
    status.pause_reason, status.following, status.finished = FaultCode.NONE, False, True


def get_supervisor_fields(status: StatusSample) -> dict[str, str | bool]:
    """Return the fields of a `SupervisorState` message for `status`, except its stamp."""
    supervisor = status.supervisor
    fault = FaultCode(supervisor.fault)
    return {
        "state": str(State(supervisor.state)),
        "fault": str(fault) if fault else "",
        "explanation": EXPLANATIONS.get(fault or FaultCode(status.pause_reason), ""),
        "walk_enabled": bool(supervisor.goal == Request.WALK),
        "remote_has_control": bool(status.remote_has_control),
        "built_in_has_control": bool(supervisor.active_conditions >> FaultCode.BUILT_IN & 1),
        "finished": bool(status.finished),
    }
