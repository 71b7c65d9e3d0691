"""Adds a stride that follows the command in any direction, and two more actions per foot.

The paper's stride only runs forward. Offsets with the `_h` suffix are relative to the standing
pose.
"""

import math
from typing import Annotated

import numpy as np

from gsc_core.controller.settings import ControllerSettings, FootSettings, SteeringSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, Floats32, PerLeg, Record, Vector, VectorPerLeg
from gsc_core.jit.scalar import apply_low_pass, fill_array, saturate, smoothstep, wrap_angle
from gsc_core.jit.vector import Vector3, add
from gsc_core.robot.constants import FRONT_SIGN, HIP_X_M, HIP_Y_M, SIDE_SIGN, THIGH_OFFSET_M
from gsc_core.system.timing import TICK_S

STEERING_LAYOUT = (("lateral", 4), ("height", 4))
STEERING_SIZE = sum(size for _, size in STEERING_LAYOUT)

# The distance from the body's centre to a foot, which converts linear limits to angular limits.
_YAW_LEVER_ARM_M = 0.25
_REST_LAG_S = 0.12  # added to the offsets' lag, so that sensor noise does not shake a robot at rest


class SteeringState(Record):
    action: Annotated[Floats, np.dtype(("f8", STEERING_SIZE))]  # clipped, for the next observation
    offset_h: VectorPerLeg  # m, the policy's three offsets, low-pass filtered
    command: Vector  # vx and vy in m/s, yaw rate in rad/s, after the acceleration limit
    trim: Vector  # added to the command to compensate for slip and servo deflection


@kernel
def reset_steering(steering: SteeringState) -> None:
    fill_array(steering.action, 0.0)
    fill_array(steering.command, 0.0)
    fill_array(steering.trim, 0.0)
    for leg in range(4):
        fill_array(steering.offset_h[leg], 0.0)


@kernel
def decode_steering_action(steering: SteeringState, stored_limit: float, action: Floats32) -> None:
    for i in range(STEERING_SIZE):
        steering.action[i] = saturate(float(action[i]), stored_limit)


@kernel
def set_height_action(
    steering: SteeringState, settings: ControllerSettings, leg: int, height_m: float
) -> None:
    """Set the height action of `leg` to the value that raises its foot by `height_m`."""
    fraction = saturate(height_m / settings.steering.height_m, 1.0)
    steering.action[4 + leg] = fraction * settings.action.executed_limit


@kernel
def advance_offsets(
    steering: SteeringState, settings: ControllerSettings, sagittal_m: PerLeg, stepping: float
) -> None:
    """Low-pass filter the foot offsets, so that a step in the action causes no torque step."""
    gains, limit = settings.steering, settings.action.executed_limit
    lag_s = gains.offset_lag_s + (1.0 - stepping) * _REST_LAG_S
    for leg in range(4):
        lateral_m = gains.lateral_m * saturate(steering.action[leg] / limit, 1.0)
        height_m = gains.height_m * saturate(steering.action[4 + leg] / limit, 1.0)
        target, offset = (-sagittal_m[leg], lateral_m, height_m), steering.offset_h[leg]
        for axis in range(3):
            offset[axis] = apply_low_pass(offset[axis], target[axis], lag_s)


@kernel
def track_command(
    steering: SteeringState,
    gains: SteeringSettings,
    command: Vector3,
    twist: Vector3,
    stopping: bool,
) -> None:
    """Ramp toward `command` (zero if `stopping`) and integrate the tracking error of `twist`."""
    for axis in range(3):
        unit_scale = 1.0 / _YAW_LEVER_ARM_M if axis == 2 else 1.0
        target = 0.0 if stopping else command[axis]
        limit = gains.braking_m_s2 if stopping else gains.acceleration_m_s2
        rate = saturate((target - steering.command[axis]) / gains.command_lag_s, limit * unit_scale)
        steering.command[axis] += rate * TICK_S
        rate = gains.trim_gain_1_s * (steering.command[axis] - twist[axis])
        trim = apply_low_pass(steering.trim[axis] + rate * TICK_S, 0.0, gains.trim_lag_s)
        steering.trim[axis] = saturate(trim, gains.trim_limit_m_s * unit_scale)


@kernel
def compute_stride_centre_b(feet: FootSettings, leg: int) -> tuple[float, float]:
    x_m = FRONT_SIGN[leg] * HIP_X_M + feet.centre_x_m
    return x_m, SIDE_SIGN[leg] * (HIP_Y_M + THIGH_OFFSET_M + feet.spread_m)


@kernel
def compute_ground_velocity_b(feet: FootSettings, leg: int, twist: Vector3) -> tuple[float, float]:
    """Return the x and y velocity of the stride centre of `leg` for the body's `twist`."""
    x_m, y_m = compute_stride_centre_b(feet, leg)
    return twist[0] - twist[2] * y_m, twist[1] + twist[2] * x_m


@kernel
def compute_stride_offset_h(
    steering: SteeringState,
    settings: ControllerSettings,
    leg: int,
    phase_rad: float,
    cadence_rad_s: float,
    bias_m_s: float,
) -> tuple[float, float]:
    """Return the x and y offsets that keep the stance foot stationary at the commanded velocity.

    `bias_m_s` is added to the forward velocity.
    """
    gains = settings.steering
    twist = add(steering.command, steering.trim)
    forward_m_s, left_m_s = compute_ground_velocity_b(settings.feet, leg, twist)
    stroke_time_s = compute_stroke(gains, phase_rad) * math.pi / cadence_rad_s
    limit_m = gains.reach_limit_m
    forward_m, left_m = (forward_m_s + bias_m_s) * stroke_time_s, left_m_s * stroke_time_s
    return saturate(forward_m, limit_m), saturate(left_m, limit_m)


@kernel
def compute_stroke(gains: SteeringSettings, phase_rad: float) -> float:
    """Return the foot's offset from the stride centre, in units of a half cycle's travel.

    The offset decreases at a constant rate around mid-stance, because Eq. 8's cosine would make the
    body's speed oscillate.
    """
    stance_fraction = gains.stroke_share
    # Measured from mid-swing.
    half_cycles = wrap_angle(phase_rad + gains.stroke_lead_rad - 0.5 * math.pi) / math.pi
    if abs(half_cycles - 1.0) <= stance_fraction:
        return 1.0 - half_cycles
    swing_progress = 0.5 + 0.5 * (half_cycles - 2.0 * (half_cycles > 1.0)) / (1.0 - stance_fraction)
    # Matching the ground's velocity at touchdown prevents scuffing.
    matching = (
        2.0
        * (1.0 - stance_fraction)
        * swing_progress
        * (1.0 - swing_progress)
        * (1.0 - 2.0 * swing_progress)
    )
    return (
        stance_fraction * (2.0 * smoothstep(swing_progress) - 1.0)
        - gains.ground_matching * matching
    )
