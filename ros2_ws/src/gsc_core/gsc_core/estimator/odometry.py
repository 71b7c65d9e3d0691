"""Corrects the drift of the estimator's position for reporting. The controller does not use it.

Horizontally, the velocity estimate is too high, because a foot slides at touchdown and then rolls
on a smaller radius while it is compressed. Vertically, compression and rebound do not cancel, so
the height is also derived from the slope of the plane through the latest footholds.
"""

import math

from gsc_core.estimator.base_velocity import EstimatorState, compute_leg_odometry_w
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import FlagPerLeg, PerLeg, Record, Vector, VectorPerLeg
from gsc_core.jit.scalar import apply_low_pass_with_dt, fill_array, move_toward
from gsc_core.jit.vector import (
    Triple,
    add,
    compute_projected_gravity_b,
    rotate_to_world,
    scale_vector,
    store_vector,
    subtract,
)
from gsc_core.robot.constants import FOOT_RADIUS_M
from gsc_core.robot.kinematics import compute_foot_position_b

_CONTACT_N = 20.0
_SLIDING_S = 0.015  # after touchdown
_COMPRESSING_S = 0.045  # after touchdown
_FOOT_COMPRESSION_M = 0.007  # the mean over a simulated stance
_ROLLING_RADIUS_M = FOOT_RADIUS_M - 0.5 * _FOOT_COMPRESSION_M
_SUPPORT_TIMEOUT_S = 0.5  # longer than any flight phase
_MAX_SWING_S = 0.3
_FALLEN_COS_TILT = math.cos(math.radians(60.0))
_MIN_STANDING_HEIGHT_M = 0.15
_HOLD_S = 1.5  # of standing after a fall, in which the velocity estimate converges
_LAG_S = 0.3
_MIN_DETERMINANT_M4 = 1e-4  # below this, the footholds are collinear and define no plane
# The integrated slope is noisy on rough ground and too low at a step, while the integrated velocity
# drifts with time. The weight of the latter is proportional to the speed, which bounds its drift
# per metre. It is lower during a climb, because feet slip off the edges of stairs.
_MAX_VELOCITY_WEIGHT, _MAX_CLIMB_VELOCITY_WEIGHT = 0.9, 0.5
_MAX_WEIGHT_SPEED_M_S = 0.8
_VERTICAL_SPEED_FACTOR = 2.0  # for standing up, when the feet slide down the sides of bumps

# The ground is assumed to be level until its height leaves a band around the reference height.
_LEVEL_BAND_M = 0.07
_LEVELLING_M_M = 0.027  # the maximum correction per metre travelled
_CLIMB_DISTANCE_M = 1.5  # a climb ends this far after the height last left the band
_AVERAGING_DISTANCE_M = 0.9  # of level ground, whose mean height becomes the reference


class OdometryCorrection(Record):
    offset_w: Vector  # m, to be added to the estimator's position
    velocity_offset_w: Vector  # m/s; horizontal
    contact_s: PerLeg  # duration of the current contact
    unloaded_s: PerLeg  # time since each leg's last contact
    unsupported_s: float  # time since the last contact
    footholds_w: VectorPerLeg  # m, relative to the estimator's uncorrected position origin
    has_foothold: FlagPerLeg
    has_reference: bool
    ground_height_m: float  # the corrected mean height of the footholds
    reference_height_m: float
    level_distance_m: float  # since the start or the end of a climb; negative during a climb
    hold_s: float  # after a fall, the time that the robot has yet to stand
    position_w: Vector  # m, the last corrected position
    tick_ms: int


@kernel
def update_odometry_correction(
    correction: OdometryCorrection, estimator: EstimatorState, dt_s: float
) -> None:
    """Advance `correction` by `dt_s`, unless `estimator` has received no new frame."""
    if estimator.tick_ms == correction.tick_ms:
        return
    correction.tick_ms = estimator.tick_ms
    _update_contacts(correction, estimator, dt_s)
    if -compute_projected_gravity_b(estimator.body.orientation)[2] < _FALLEN_COS_TILT:
        correction.hold_s = _HOLD_S
    if correction.hold_s > 0.0:
        _hold_position(correction, estimator, dt_s)
    else:
        _correct_position(correction, estimator, dt_s)
    store_vector(add(estimator.position_w, correction.offset_w), correction.position_w)


@kernel
def _update_contacts(
    correction: OdometryCorrection, estimator: EstimatorState, dt_s: float
) -> None:
    body = estimator.body
    correction.unsupported_s += dt_s
    for leg in range(4):
        loaded = body.foot_load_n[leg] > _CONTACT_N
        correction.contact_s[leg] = correction.contact_s[leg] + dt_s if loaded else 0.0
        correction.unloaded_s[leg] = 0.0 if loaded else correction.unloaded_s[leg] + dt_s
        if loaded:
            correction.unsupported_s = 0.0


@kernel
def _hold_position(correction: OdometryCorrection, estimator: EstimatorState, dt_s: float) -> None:
    """Keep the position of a fall until the robot stands, because no leg measures the motion.

    Once the feet are loaded, the body returns to its height above the ground where it fell.
    """
    body, loaded_count, foot_z_m = estimator.body, 0, 0.0
    for leg in range(4):
        loaded_count += correction.contact_s[leg] > 0.0
        foot_z_m += (
            0.25 * rotate_to_world(body.orientation, compute_foot_position_b(leg, body.q))[2]
        )
        correction.has_foothold[leg] = False
    is_standing = loaded_count >= 2 and foot_z_m < -_MIN_STANDING_HEIGHT_M
    if is_standing and correction.has_reference:
        correction.position_w[2] = apply_low_pass_with_dt(
            dt_s, correction.position_w[2], correction.ground_height_m - foot_z_m, _LAG_S
        )
    store_vector(subtract(correction.position_w, estimator.position_w), correction.offset_w)
    fill_array(correction.velocity_offset_w, 0.0)
    correction.hold_s -= dt_s * is_standing


@kernel
def _correct_position(
    correction: OdometryCorrection, estimator: EstimatorState, dt_s: float
) -> None:
    if correction.unsupported_s and not correction.has_reference:
        # Until the robot first stands, the accelerometer's bias may be unknown: hold the origin.
        store_vector(scale_vector(estimator.position_w, -1.0), correction.offset_w)
        return
    if correction.unsupported_s > _SUPPORT_TIMEOUT_S:  # lying, suspended or carried
        fill_array(correction.velocity_offset_w, 0.0)
        for leg in range(4):
            correction.has_foothold[leg] = False
        return
    _correct_velocity(correction, estimator, dt_s)
    _correct_height(correction, estimator, dt_s)


@kernel
def _correct_velocity(
    correction: OdometryCorrection, estimator: EstimatorState, dt_s: float
) -> None:
    """Integrate the difference between the legs' odometry and the estimated velocity.

    Each leg's weight increases with its load, because a lightly loaded foot is dragged.
    """
    residual_sum_w, total_load_n = (0.0, 0.0, 0.0), 0.0
    min_contact_s = _SLIDING_S if correction.has_reference else 0.0
    for leg in range(4):
        if correction.contact_s[leg] > min_contact_s:
            velocity_w = compute_leg_odometry_w(estimator.body, leg, _ROLLING_RADIUS_M)
            load_n = estimator.body.foot_load_n[leg] - _CONTACT_N
            weighted_w = scale_vector(subtract(velocity_w, estimator.imu_velocity_w), load_n)
            residual_sum_w, total_load_n = add(residual_sum_w, weighted_w), total_load_n + load_n
    residual_w = scale_vector(residual_sum_w, 1.0 / total_load_n if total_load_n else 0.0)
    if total_load_n and not correction.has_reference:  # the inertial velocity may have diverged
        store_vector(add(correction.offset_w, scale_vector(residual_w, dt_s)), correction.offset_w)
        return
    for axis in range(2):
        if total_load_n:
            correction.velocity_offset_w[axis] = apply_low_pass_with_dt(
                dt_s, correction.velocity_offset_w[axis], residual_w[axis], _LAG_S
            )
        correction.offset_w[axis] += correction.velocity_offset_w[axis] * dt_s


@kernel
def _correct_height(correction: OdometryCorrection, estimator: EstimatorState, dt_s: float) -> None:
    body, centre_w = estimator.body, (0.0, 0.0, 0.0)
    had_all_footholds, previous_centre_z_m = True, 0.0
    for leg in range(4):
        previous_centre_z_m += 0.25 * correction.footholds_w[leg][2]
        if not correction.has_foothold[leg]:
            had_all_footholds = False
        # A foot can rest on rough ground with little load, and its old foothold would drift.
        is_resting = correction.has_foothold[leg] and correction.unloaded_s[leg] > _MAX_SWING_S
        if is_resting or correction.contact_s[leg] > _COMPRESSING_S:
            foot_w = rotate_to_world(body.orientation, compute_foot_position_b(leg, body.q))
            store_vector(add(estimator.position_w, foot_w), correction.footholds_w[leg])
            correction.has_foothold[leg] = True
        centre_w = add(centre_w, scale_vector(correction.footholds_w[leg], 0.25))
    if not had_all_footholds:
        correction.ground_height_m = centre_w[2] + correction.offset_w[2]
        return
    if not correction.has_reference:
        correction.reference_height_m, correction.has_reference = correction.ground_height_m, True

    velocity_w = rotate_to_world(body.orientation, body.linear_velocity_b)
    step_w = scale_vector(add(velocity_w, correction.velocity_offset_w), dt_s)
    slope_x, slope_y = _fit_ground_slope(correction, centre_w)
    distance_m = math.hypot(step_w[0], step_w[1])
    weight = _compute_velocity_weight(correction, estimator, distance_m / dt_s, velocity_w[2])
    slope_rise_m = slope_x * step_w[0] + slope_y * step_w[1]
    velocity_rise_m = centre_w[2] - previous_centre_z_m
    correction.ground_height_m += (1.0 - weight) * slope_rise_m + weight * velocity_rise_m
    _level_ground_height(correction, distance_m)
    correction.offset_w[2] = apply_low_pass_with_dt(
        dt_s, correction.offset_w[2], correction.ground_height_m - centre_w[2], _LAG_S
    )


@kernel
def _compute_velocity_weight(
    correction: OdometryCorrection,
    estimator: EstimatorState,
    horizontal_m_s: float,
    vertical_m_s: float,
) -> float:
    """Return the weight of the integrated velocity in the ground height, against the slope's."""
    if not estimator.bias.averaging_s:  # the velocity diverges until the IMU's bias is known
        return 0.0
    speed_m_s = math.hypot(horizontal_m_s, _VERTICAL_SPEED_FACTOR * vertical_m_s)
    is_climbing = correction.level_distance_m < 0.0
    max_weight = _MAX_CLIMB_VELOCITY_WEIGHT if is_climbing else _MAX_VELOCITY_WEIGHT
    return max_weight * min(speed_m_s / _MAX_WEIGHT_SPEED_M_S, 1.0)


@kernel
def _fit_ground_slope(correction: OdometryCorrection, centre_w: Triple) -> tuple[float, float]:
    """Return dz/dx and dz/dy of the least-squares plane through the footholds."""
    xx = xy = yy = xz = yz = 0.0
    for leg in range(4):
        x, y, z = subtract(correction.footholds_w[leg], centre_w)
        xx, xy, yy, xz, yz = xx + x * x, xy + x * y, yy + y * y, xz + x * z, yz + y * z
    determinant = xx * yy - xy * xy
    if determinant < _MIN_DETERMINANT_M4:
        return 0.0, 0.0
    return (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant


@kernel
def _level_ground_height(correction: OdometryCorrection, distance_m: float) -> None:
    """Average the reference height on new level ground, and then level the ground to it."""
    residual_m = correction.ground_height_m - correction.reference_height_m
    correction.level_distance_m += distance_m
    if abs(residual_m) > _LEVEL_BAND_M:
        correction.reference_height_m = correction.ground_height_m
        correction.level_distance_m = -_CLIMB_DISTANCE_M
    elif correction.level_distance_m > _AVERAGING_DISTANCE_M:
        correction.ground_height_m = move_toward(
            correction.ground_height_m, correction.reference_height_m, _LEVELLING_M_M * distance_m
        )
    elif correction.level_distance_m > 0.0:
        sample_weight = min(distance_m / correction.level_distance_m, 1.0)
        correction.reference_height_m += sample_weight * residual_m
