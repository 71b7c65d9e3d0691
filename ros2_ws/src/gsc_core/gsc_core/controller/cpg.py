"""Resets, advances and stops the controller, whose tick is 1 ms."""

import math

from gsc_core.controller.balance import (
    advance_balance,
    reset_balance,
)
from gsc_core.controller.body_pose import (
    advance_body_pose,
    reset_body_pose,
)
from gsc_core.controller.contact import (
    advance_contact_response,
    reset_contact_response,
)
from gsc_core.controller.correction import (
    advance_correction,
    reset_correction,
    update_touchdown_correction,
)
from gsc_core.controller.cpg_state import CpgState, get_stepping_weight
from gsc_core.controller.drive import (
    DRIVE_LAYOUT,
    DRIVE_SIZE,
    advance_amplitude,
    allocate_cadence,
    compute_neutral_radius,
    decode_action,
    reset_cpg_command,
)
from gsc_core.controller.feedback import update_feedback
from gsc_core.controller.foot_targets import update_foot_targets
from gsc_core.controller.heading import hold_heading
from gsc_core.controller.lift import (
    advance_stumble_level,
    compute_reach_b,
    detect_blocked_feet,
    reset_lift,
)
from gsc_core.controller.phase import advance_phase, compute_imu_term, reset_phase
from gsc_core.controller.settings import ControllerSettings, FootSettings
from gsc_core.controller.steering import (
    STEERING_LAYOUT,
    STEERING_SIZE,
    advance_offsets,
    decode_steering_action,
    reset_steering,
    set_height_action,
    track_command,
)
from gsc_core.controller.stepping import (
    advance_cadence_scale,
    advance_stepping,
    reset_stepping,
)
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats32
from gsc_core.jit.scalar import apply_low_pass, clip, fill_array, saturate
from gsc_core.jit.vector import Triple, Vector3, compute_heading_rad
from gsc_core.robot.state import BodyState
from gsc_core.system.timing import TICK_S

_STOP_CADENCE_FRACTION = 0.93  # of the maximum cadence
_STOP_CADENCE_LAG_S = 0.05  # a step in cadence would cause a step in the steered stride
_STOP_PITCH_GAIN_S = 0.02  # m per m/s; prevents the head from hitting the ground during braking
_REST_TRIM_LAG_S = 0.2

MAX_ACTION_SIZE = DRIVE_SIZE + STEERING_SIZE
FieldLayout = tuple[tuple[str, int], ...]


def get_action_layout(settings: ControllerSettings) -> FieldLayout:
    return DRIVE_LAYOUT + STEERING_LAYOUT if settings.steering.enabled else DRIVE_LAYOUT


def get_action_size(settings: ControllerSettings) -> int:
    return sum(size for _, size in get_action_layout(settings))


@kernel
def reset_cpg(cpg: CpgState, settings: ControllerSettings) -> None:
    """Reset `cpg` to the standing pose.

    Call `update_measurements` before the next tick.
    """
    reset_cpg_command(cpg.drive, settings.action)
    reset_phase(cpg.phase)
    reset_correction(cpg.correction)
    reset_contact_response(cpg.response, settings.contact)
    reset_steering(cpg.steering)
    reset_balance(cpg.balance)
    reset_lift(cpg.lift)
    reset_stepping(cpg.stepping, settings)
    reset_body_pose(cpg.body_pose)
    cpg.heading.is_holding = False
    if settings.steering.enabled:
        fill_array(cpg.drive.amplitude, compute_neutral_radius(settings.action) ** 2)
        fill_array(cpg.drive.radius, compute_neutral_radius(settings.action))
    for leg in range(4):
        cpg.feedback.contact[leg] = True
    cpg.yaw_offset_m = 0.0
    cpg.envelope = 0.0
    cpg.stopping = False
    update_foot_targets(cpg, settings)


@kernel
def update_measurements(cpg: CpgState, settings: ControllerSettings, body: BodyState) -> None:
    """Update the held measurements from `body`; call it every `settings.hold_ticks` ticks."""
    update_feedback(cpg.feedback, settings.contact, body)
    update_touchdown_correction(cpg.correction, settings.correction, cpg.phase, cpg.feedback)
    if settings.adaptive.enabled:
        cpg.heading.measured_rad = compute_heading_rad(body.orientation)
        detect_blocked_feet(cpg.lift, settings, cpg.steering, cpg.phase, cpg.foot_target_h, body)


@kernel
def override_velocity_feedback(cpg: CpgState) -> None:
    """Replace the measured planar velocity with the command, after `update_measurements`.

    Use it when the velocity estimate is unreliable, since the reflexes would destabilise the robot.
    """
    for axis in range(2):
        cpg.feedback.linear_velocity_b[axis] = cpg.steering.command[axis]
        cpg.steering.trim[axis] = 0.0


@kernel
def apply_action(cpg: CpgState, settings: ControllerSettings, action: Floats32) -> None:
    """Decode `action` and hold it until the next call.

    Elements beyond `get_action_size(settings)` are ignored.
    """
    decode_action(cpg.drive, settings.action, action)
    if settings.steering.enabled:
        decode_steering_action(cpg.steering, settings.action.stored_limit, action[DRIVE_SIZE:])


@kernel
def advance_cpg(cpg: CpgState, settings: ControllerSettings, command: Vector3) -> None:
    """Advance `cpg` by 1 ms and write the joint targets to `cpg.q_target`.

    `command` is vx, vy and yaw rate. It is treated as zero while the gait is stopping.
    """
    drive, phase, feedback = cpg.drive, cpg.phase, cpg.feedback
    allocate_cadence(drive, settings.action)
    if settings.adaptive.enabled:
        advance_cadence_scale(cpg.stepping, settings, cpg.steering.command, cpg.lift.stumble_level)
        for leg in range(4):
            drive.cadence_rad_s[leg] *= cpg.stepping.cadence_scale
    advance_amplitude(drive, settings.action)
    advance_correction(cpg.correction, settings.correction, settings.templates, phase, feedback)
    imu_rad_s = compute_imu_term(feedback, settings.phase)
    advance_phase(phase, settings.phase, drive.cadence_rad_s, cpg.correction.total_rad, imu_rad_s)
    advance_contact_response(cpg.response, settings, phase, feedback)
    if settings.adaptive.enabled:
        yaw_rate_rad_s = _advance_adaptation(cpg, settings, command)
        _advance_steering(cpg, settings, (command[0], command[1], yaw_rate_rad_s))
    elif settings.steering.enabled:
        _advance_steering(cpg, settings, (command[0], command[1], command[2]))
    else:
        _compensate_yaw(cpg, settings.feet, 0.0 if cpg.stopping else command[2])
    rate = -1.0 / settings.feet.stop_s if cpg.stopping else 1.0 / settings.feet.start_s
    cpg.envelope = clip(cpg.envelope + rate * TICK_S, 0.0, 1.0)
    update_foot_targets(cpg, settings)


@kernel
def begin_stop(cpg: CpgState, settings: ControllerSettings, speed_m_s: float) -> None:
    """Replace the policy's action with a uniform stride for `speed_m_s` and start the fade-out."""
    drive, amplitude_range = cpg.drive, settings.action.amplitude
    cpg.stopping = True
    if get_stepping_weight(cpg, settings) == 0.0:  # the policy's stance fades with the envelope
        return
    if settings.steering.enabled:  # the stride shrinks as the command ramps down
        fill_array(drive.amplitude, compute_neutral_radius(settings.action) ** 2)
    else:
        drive.common_cadence_rad_s = _compute_stop_cadence_rad_s(settings)
        half_stride_m = max(speed_m_s, 0.0) * math.pi / (2.0 * drive.common_cadence_rad_s)
        amplitude = (1.0 + half_stride_m / settings.feet.stride_m) ** 2
        fill_array(drive.amplitude, clip(amplitude, amplitude_range[0], amplitude_range[1]))
    fill_array(drive.requested_cadence_rad_s, _compute_stop_cadence_rad_s(settings))
    fill_array(drive.sagittal_m, 0.0)
    fill_array(cpg.steering.action, 0.0)
    rise_m = _STOP_PITCH_GAIN_S * max(cpg.steering.command[0], 0.0)
    for front_leg in range(2):
        set_height_action(cpg.steering, settings, front_leg, -rise_m)


@kernel
def _compute_stop_cadence_rad_s(settings: ControllerSettings) -> float:
    """Return the stopping cadence, which is high because a slow trot tips without the policy."""
    return _STOP_CADENCE_FRACTION * settings.action.cadence_rad_s[1]


@kernel
def _advance_adaptation(cpg: CpgState, settings: ControllerSettings, command: Vector3) -> float:
    """Advance the stepping weight, the lift and the pose, and return the yaw rate to follow."""
    adaptive, stepping, ramped = settings.adaptive, cpg.stepping, cpg.steering.command
    if not cpg.stopping:
        advance_stepping(stepping, adaptive, command, ramped, cpg.feedback.linear_velocity_b)
    is_stepping = stepping.hold_s > 0.0
    advance_stumble_level(cpg.lift, adaptive, cpg.response.latched_m, stepping.weight)
    advance_body_pose(cpg.body_pose, is_stepping)
    if not is_stepping:
        for axis in range(3):
            cpg.steering.trim[axis] = apply_low_pass(cpg.steering.trim[axis], 0.0, _REST_TRIM_LAG_S)
    return hold_heading(cpg.heading, adaptive, command[2], ramped[2], is_stepping)


@kernel
def _advance_steering(cpg: CpgState, settings: ControllerSettings, command: Triple) -> None:
    steering, feedback, drive = cpg.steering, cpg.feedback, cpg.drive
    if cpg.stopping:
        current_rad_s = drive.common_cadence_rad_s
        target_rad_s = _compute_stop_cadence_rad_s(settings)
        drive.common_cadence_rad_s = apply_low_pass(
            current_rad_s, target_rad_s, _STOP_CADENCE_LAG_S
        )
    velocity_b = feedback.linear_velocity_b
    twist = (velocity_b[0], velocity_b[1], feedback.angular_velocity_b[2])
    track_command(steering, settings.steering, command, twist, cpg.stopping)
    stepping = get_stepping_weight(cpg, settings)
    advance_offsets(steering, settings, drive.sagittal_m, stepping)
    if stepping > 0.0:  # planted feet keep their placement
        reach_b = compute_reach_b(cpg.lift, settings.adaptive, steering.command)
        advance_balance(
            cpg.balance, settings.balance, cpg.phase, feedback, steering.command, reach_b
        )


@kernel
def _compensate_yaw(cpg: CpgState, settings: FootSettings, command_rad_s: float) -> None:
    """Offset the left and right feet along x by a leaky integral of the yaw-rate error."""
    error_rad_s = cpg.feedback.angular_velocity_b[2] - command_rad_s
    rate = settings.yaw_gain_m_rad * error_rad_s - cpg.yaw_offset_m / settings.yaw_lag_s
    cpg.yaw_offset_m = saturate(cpg.yaw_offset_m + rate * TICK_S, settings.yaw_limit_m)
