"""Runs an adaptive policy, which keeps the balance from the walk request until the lie-down.

A stop is only a zero command. If no policy supplies valid actions, the CPG stops a moving robot
alone, and a robot at rest holds its stance.
"""

import math

from gsc_core.controller import cpg
from gsc_core.controller.body_pose import set_body_pose
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.lift import compute_height_range_m
from gsc_core.controller.stepping import advance_stepping
from gsc_core.estimator.base_velocity import compute_leg_odometry_w
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Vector
from gsc_core.jit.scalar import apply_low_pass_with_dt, clip, copy_array, fill_array, is_finite
from gsc_core.jit.vector import add, cross, norm, rotate_to_body, scale_vector, subtract
from gsc_core.robot.constants import FOOT_RADIUS_M, IMU_POSITION_B_M
from gsc_core.robot.state import BodyState
from gsc_core.runtime.controller_state import ControllerState, is_following, should_stop
from gsc_core.runtime.inputs import ControllerConfig, Inputs
from gsc_core.runtime.walk import advance_gait, apply_action, ramp_command, restart_policy
from gsc_core.supervisor import command_limits
from gsc_core.supervisor.fault_codes import FaultCode, has_fault
from gsc_core.supervisor.states import Request
from gsc_core.system.timing import ACTION_S, TICK_S, TICKS_PER_ACTION

MAX_LIE_DOWN_WAIT_S = 3.0  # for the policy to bring the robot to rest

_MAX_CLIMB_SPEED_M_S, _CLIMB_STUMBLE_LEVEL, _CLIMB_PITCH_SINE = 0.6, 0.8, 0.18
_MAX_ROUGH_SPEED_M_S, _ROUGH_RANGE_M = 1.5, 0.025
_MAX_CENTRIPETAL_M_S2 = 1.3
_TRUSTED_INNOVATION_M_S = 0.2  # after a bad estimate
_LEG_VELOCITY_LAG_S = 0.03
_MIN_ODOMETRY_LOAD_N = 15.0
_POSE_TOLERANCE = 1e-3  # in m and rad
_CALM_SPEED_M_S, _CALM_RATE_RAD_S = 0.1, 0.4
_LIFTED_STOP_S = 0.05
_STOP_TRIM_M_S = 0.1  # without a policy, a trot in place drifts backward at about this speed
_STOP_STUMBLE_GAIN_S_M, _MAX_STOP_STUMBLE_LEVEL, _STOP_STUMBLE_RISE_1_S = 1.5, 0.6, 10.0
_MAX_STOP_LIFT_M_S, _STOP_LIFT_FADE_M_S = 1.9, 0.5  # a high lift makes a faster robot bounce


@kernel
def advance_adaptive_walk(
    controller: ControllerState, config: ControllerConfig, inputs: Inputs
) -> None:
    gait, supervisor, balancing = controller.cpg, controller.supervisor, controller.balancing
    lifted = has_fault(supervisor.active_conditions, FaultCode.LIFTED)
    _replace_bad_velocity(controller)
    if balancing.is_holding and supervisor.goal == Request.WALK:  # enabled again after the fault
        balancing.is_holding = False
        restart_policy(controller)
    if not (gait.stopping or balancing.is_holding):
        policy_failed = not apply_action(controller, inputs, config)
        controller.braking = should_stop(controller, config)
        ramp_command(controller, config, controller.braking)
        _limit_forward_speed(controller.command, gait)
        _select_body_pose(controller, config, inputs)
        is_lying_down = supervisor.goal == Request.LIE_DOWN
        balancing.lie_down_wait_s = balancing.lie_down_wait_s + TICK_S if is_lying_down else 0.0
        # The last stance fits the ground, whereas the fixed pose can topple the robot on a slope.
        balancing.is_holding = policy_failed and supervisor.ticks_at_rest > 0
        is_overdue = balancing.lie_down_wait_s > MAX_LIE_DOWN_WAIT_S
        if (policy_failed or is_overdue) and not balancing.is_holding:
            cpg.begin_stop(gait, config.controller, 0.0)
            gait.steering.trim[0] += _STOP_TRIM_M_S
    if lifted and not gait.stopping:
        balancing.is_holding = False
        cpg.begin_stop(gait, config.controller, 0.0)
    if gait.stopping:
        _advance_open_loop_stop(controller, config, lifted)
    if not balancing.is_holding:
        if controller.ticks % config.controller.hold_ticks == 0:
            cpg.update_measurements(gait, config.controller, controller.sensing.estimator.body)
        advance_gait(controller, config, inputs)
    is_at_rest = gait.stepping.weight == 0.0 and not is_following(controller, config)
    supervisor.ticks_at_rest = supervisor.ticks_at_rest + 1 if is_at_rest else 0
    is_settling = is_at_rest and not _is_disturbed(gait)
    balancing.settling_s = balancing.settling_s + TICK_S if is_settling else 0.0


@kernel
def _limit_forward_speed(command: Vector, gait: CpgState) -> None:
    """Lower the forward `command` on stairs, on rough ground and in a tight turn."""
    level, is_nose_up = gait.lift.stumble_level, gait.feedback.gravity_b[0] < -_CLIMB_PITCH_SINE
    if is_nose_up and level > _CLIMB_STUMBLE_LEVEL:
        command[0] = min(command[0], _MAX_CLIMB_SPEED_M_S)
    if compute_height_range_m(gait.response.latched_m) > _ROUGH_RANGE_M:
        command[0] = min(command[0], _MAX_ROUGH_SPEED_M_S)
    if command[0] * abs(command[2]) > _MAX_CENTRIPETAL_M_S2:
        command[0] = _MAX_CENTRIPETAL_M_S2 / abs(command[2])


@kernel
def _is_disturbed(gait: CpgState) -> bool:
    """Return whether the body moves, or is about to move to another pose."""
    return (
        norm(gait.stepping.velocity_b) > _CALM_SPEED_M_S
        or norm(gait.feedback.angular_velocity_b) > _CALM_RATE_RAD_S
        or norm(subtract(gait.body_pose.target, gait.body_pose.current)) > _POSE_TOLERANCE
    )


@kernel
def _advance_open_loop_stop(
    controller: ControllerState, config: ControllerConfig, lifted: bool
) -> None:
    """Raise the lift of a fast robot, and end the steps as soon as it is slow or `lifted`."""
    gait, ramped = controller.cpg, controller.cpg.steering.command
    speed_m_s, level = math.hypot(ramped[0], ramped[1]), gait.lift.stumble_level
    target = min(_STOP_STUMBLE_GAIN_S_M * speed_m_s, _MAX_STOP_STUMBLE_LEVEL)
    target *= clip((_MAX_STOP_LIFT_M_S - speed_m_s) / _STOP_LIFT_FADE_M_S, 0.0, 1.0)
    gait.lift.stumble_level = clip(target, level, level + _STOP_STUMBLE_RISE_1_S * TICK_S)
    fill_array(controller.command, 0.0)
    gait.stepping.hold_s = 0.0
    if lifted:
        gait.stepping.weight = max(gait.stepping.weight - TICK_S / _LIFTED_STOP_S, 0.0)
        gait.envelope = min(gait.envelope, gait.stepping.weight)  # it scales the policy's offsets
    elif gait.stepping.weight > 0.0:
        velocity_b = gait.feedback.linear_velocity_b
        adaptive = config.controller.adaptive
        advance_stepping(gait.stepping, adaptive, controller.command, ramped, velocity_b)


@kernel
def _select_body_pose(
    controller: ControllerState, config: ControllerConfig, inputs: Inputs
) -> None:
    """Set the operator's pose while it is fresh and ROS may move the robot, or else the neutral."""
    pose, feet, sensing = controller.cpg.body_pose, config.controller.feet, controller.sensing
    is_fresh = inputs.time_s - inputs.body_pose_time_s < command_limits.COMMAND_TIMEOUT_S
    is_allowed = controller.supervisor.goal == Request.WALK and not sensing.remote.has_control
    requested = inputs.body_pose
    if is_fresh and is_allowed and is_finite(requested):
        set_body_pose(pose, feet, requested[0], requested[1], requested[2])
    else:
        set_body_pose(pose, feet, 0.0, 0.0, 0.0)
    if norm(subtract(pose.target, pose.current)) > _POSE_TOLERANCE:
        sensing.estimator.bias.stationary_s = 0.0  # a slow tilt must not be learned as a gyro bias


@kernel
def _replace_bad_velocity(controller: ControllerState) -> None:
    """Replace the estimated velocity with leg odometry while the IMU disagrees with the legs.

    The estimator integrates its own copy of the velocity, so this does not affect its checks.
    """
    estimator, supervisor = controller.sensing.estimator, controller.supervisor
    leg_velocity_b = controller.balancing.leg_velocity_b
    if controller.ticks % TICKS_PER_ACTION == 0:
        _update_leg_velocity(leg_velocity_b, estimator.body)
    is_recovering = (
        supervisor.fault == FaultCode.BAD_ESTIMATE
        and norm(estimator.innovation_w) > _TRUSTED_INNOVATION_M_S
    )
    if is_recovering or has_fault(supervisor.active_conditions, FaultCode.BAD_ESTIMATE):
        copy_array(leg_velocity_b, estimator.body.linear_velocity_b)


@kernel
def _update_leg_velocity(velocity_b: Vector, body: BodyState) -> None:
    """Advance `velocity_b` by one policy step toward the load-weighted odometry of the legs."""
    sum_w, total_load_n = (0.0, 0.0, 0.0), 0.0
    for leg in range(4):
        load_n = max(body.foot_load_n[leg] - _MIN_ODOMETRY_LOAD_N, 0.0)
        sum_w = add(sum_w, scale_vector(compute_leg_odometry_w(body, leg, FOOT_RADIUS_M), load_n))
        total_load_n += load_n
    if total_load_n > 0.0:
        imu_b = rotate_to_body(body.orientation, scale_vector(sum_w, 1.0 / total_load_n))
        measured_b = subtract(imu_b, cross(body.angular_velocity_b, IMU_POSITION_B_M))
        for axis in range(3):
            velocity_b[axis] = apply_low_pass_with_dt(
                ACTION_S, velocity_b[axis], measured_b[axis], _LEG_VELOCITY_LAG_S
            )
