"""The reward of Table 2, and the additional terms for a policy that steers."""

import math

from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, Record, Vector
from gsc_core.jit.scalar import clip
from gsc_core.jit.vector import Triple, add, cross, norm, rotate_to_body, rotate_to_world
from gsc_core.metrics.gait_quality import ROBOT_MASS_KG
from gsc_core.robot import description
from gsc_core.robot.constants import FOOT_RADIUS_M, GRAVITY_M_S2, SPEED_LIMIT_RAD_S
from gsc_core.robot.kinematics import compute_foot_motion_h, get_hip_position_b
from gsc_core.system.timing import ACTION_S
from gsc_sim.engines.base import GroundTruth
from gsc_sim.metrics import (
    compute_power_w,
    compute_tracking_error_squared,
    compute_yaw_error_squared,
)
from gsc_training.task.gait_reward import (
    compute_apex_deficit,
    compute_progress,
    compute_rest_motion_m_s,
    count_leg_contacts,
    count_stumbles,
    measure_ground,
)
from gsc_training.task.privileged import compute_clearance_m
from gsc_training.task.settings import RewardSettings

_SAFE_SPEED_FRACTION = 0.8  # of a motor's speed limit, which the engine does not enforce
_LANDING_HEIGHT_M = 0.04  # a foot falls about half of this in a policy step
_TOUCHDOWN_HEIGHT_M = 0.015
_MIN_TRANSPORT_SPEED_M_S = 0.5
_WEIGHT_N = GRAVITY_M_S2 * ROBOT_MASS_KG
_HEAD = description.make_links()[0].shapes[-1]  # the lowest part, and the first to hit the ground
_HEAD_B_M, _HEAD_RADIUS_M = _HEAD.position, _HEAD.half_size[0]


class RewardTerms(Record):
    """The weighted reward terms, per second; training logs every field by name."""

    tracking: float
    tilt: float
    power: float
    contact_force: float
    action_rate: float
    yaw_tracking: float
    wobble: float
    action_size: float
    joint_speed: float
    head_clearance: float
    landing: float
    survival: float
    progress: float
    rest: float
    leg_contact: float
    stumble: float
    transport: float
    touchdown: float
    swing_clearance: float
    body_height: float
    floor: float  # offset that clamps the sum at zero if `never_negative` is set


@kernel
def compute_step_reward(
    terms: RewardTerms,
    weights: RewardSettings,
    truth: GroundTruth,
    gait: CpgState,
    controller: ControllerSettings,
    command: Vector,
    heights_m: Floats,
    gradient: float,
    action_squared: float,
    action_change_squared: float,
) -> float:
    """Fill `terms`, and return the reward for one policy step."""
    omega_b = truth.body.angular_velocity_b
    tracking = math.exp(
        -compute_tracking_error_squared(truth, command) / weights.tracking_width_m2_s2
    )
    yaw_tracking = math.exp(-compute_yaw_error_squared(truth, command) / weights.yaw_width_rad2_s2)
    pose = gait.body_pose.current
    # A commanded crouch or nose-down pitch lowers the head on purpose.
    min_head_m = weights.head_clearance_m + min(pose[0] - _HEAD_B_M[0] * pose[2], 0.0)
    head_deficit_m = max(min_head_m - _compute_head_clearance_m(truth, heights_m), 0.0)
    levelness, gradient_x, gradient_y = measure_ground(truth, heights_m)
    tolerance = weights.slope_tolerance

    terms.tracking = weights.tracking * tracking
    tilt_squared = _compute_tilt_squared(
        truth,
        pose,
        weights.slope_following * math.atan(gradient),
        (tolerance * gradient_x, tolerance * gradient_y, 0.0),
    )
    level_tilt = levelness * weights.level_tilt * min(tilt_squared, weights.level_tilt_limit)
    terms.tilt = weights.tilt * tilt_squared + level_tilt
    power_w = compute_power_w(truth)
    terms.power = weights.power * power_w
    terms.contact_force = weights.contact_force * _compute_excess_force_n(
        truth, weights.contact_force_limit_n
    )
    terms.action_rate = weights.action_rate * action_change_squared
    total = terms.tracking + terms.tilt + terms.power + terms.contact_force + terms.action_rate

    terms.yaw_tracking = weights.yaw_tracking * yaw_tracking
    terms.wobble = weights.wobble * (omega_b[0] * omega_b[0] + omega_b[1] * omega_b[1])
    action_weight = weights.action_size + levelness * weights.level_action_size
    terms.action_size = action_weight * action_squared
    terms.joint_speed = weights.joint_speed * _compute_excess_speed_rad_s(truth)
    total += terms.yaw_tracking + terms.wobble + terms.action_size + terms.joint_speed

    terms.head_clearance = weights.head_clearance * head_deficit_m * head_deficit_m
    landing_m2_s2, touchdown_m2_s2 = _compute_landing_speeds_squared(truth, heights_m)
    terms.landing = weights.landing * landing_m2_s2
    terms.survival = weights.survival
    total += terms.head_clearance + terms.landing + terms.survival

    terms.progress = weights.progress * compute_progress(truth, gait, command)
    terms.rest = weights.rest * compute_rest_motion_m_s(truth, gait, command)
    contact_count = count_leg_contacts(truth, heights_m) if weights.leg_contact else 0
    terms.leg_contact = weights.leg_contact * contact_count
    terms.stumble = weights.stumble * count_stumbles(truth)
    gait_total = terms.progress + terms.rest + terms.leg_contact + terms.stumble

    speed_m_s = max(math.hypot(command[0], command[1]), _MIN_TRANSPORT_SPEED_M_S)
    target_height_m = controller.feet.body_height_m + pose[0]
    height_error_m = compute_clearance_m(truth, heights_m, (0.0, 0.0, 0.0)) - target_height_m
    apex_deficit = compute_apex_deficit(truth, gait, heights_m) if weights.swing_clearance else 0.0
    terms.transport = levelness * weights.transport * power_w / (_WEIGHT_N * speed_m_s)
    terms.touchdown = levelness * weights.touchdown * touchdown_m2_s2
    terms.swing_clearance = levelness * weights.swing_clearance * apex_deficit
    terms.body_height = levelness * weights.body_height * height_error_m * height_error_m
    gait_total += terms.transport + terms.touchdown + terms.swing_clearance + terms.body_height
    total += gait_total

    terms.floor = max(-total, 0.0) if weights.never_negative else 0.0
    return float(ACTION_S * (total + terms.floor))


@kernel
def _compute_tilt_squared(
    truth: GroundTruth, pose: Vector, target_pitch_rad: float, tolerated_gradient_w: Triple
) -> float:
    """Return the squared sine of the body's tilt from `pose` on a slope of `target_pitch_rad`.

    The part of the tilt that follows `tolerated_gradient_w` is not counted.
    """
    up_w = (-math.sin(target_pitch_rad), 0.0, math.cos(target_pitch_rad))
    x, y, _ = rotate_to_body(truth.body.orientation, up_w)
    x, y = x + math.sin(pose[2]), y - math.sin(pose[1])
    along_x, along_y, _ = rotate_to_body(truth.body.orientation, tolerated_gradient_w)
    if along_x or along_y:
        fraction = clip((x * along_x + y * along_y) / (along_x**2 + along_y**2), 0.0, 1.0)
        x, y = x - fraction * along_x, y - fraction * along_y
    return x * x + y * y


@kernel
def _compute_excess_force_n(truth: GroundTruth, limit_n: float) -> float:
    total_n = 0.0
    for leg in range(4):
        total_n += max(norm(truth.foot_force_w[leg]) - limit_n, 0.0)
    return total_n


@kernel
def _compute_excess_speed_rad_s(truth: GroundTruth) -> float:
    total_rad_s = 0.0
    for joint in range(12):
        limit_rad_s = _SAFE_SPEED_FRACTION * SPEED_LIMIT_RAD_S[joint]
        total_rad_s += max(abs(truth.body.dq[joint]) - limit_rad_s, 0.0)
    return total_rad_s


@kernel
def _compute_head_clearance_m(truth: GroundTruth, heights_m: Floats) -> float:
    return compute_clearance_m(truth, heights_m, _HEAD_B_M) - _HEAD_RADIUS_M


@kernel
def _compute_landing_speeds_squared(truth: GroundTruth, heights_m: Floats) -> tuple[float, float]:
    """Sum the squared downward speeds of the feet below the landing and touchdown heights."""
    body, landing_m2_s2, touchdown_m2_s2 = truth.body, 0.0, 0.0
    for leg in range(4):
        foot_h, relative_velocity_b = compute_foot_motion_h(leg, body.q, body.dq)
        foot_b = add(get_hip_position_b(leg), foot_h)
        clearance_m = compute_clearance_m(truth, heights_m, foot_b)
        if clearance_m < FOOT_RADIUS_M + _LANDING_HEIGHT_M:
            rigid_velocity_b = add(body.linear_velocity_b, cross(body.angular_velocity_b, foot_b))
            velocity_w = rotate_to_world(
                body.orientation, add(rigid_velocity_b, relative_velocity_b)
            )
            speed_m2_s2 = min(velocity_w[2], 0.0) ** 2
            landing_m2_s2 += speed_m2_s2
            if clearance_m < FOOT_RADIUS_M + _TOUCHDOWN_HEIGHT_M:
                touchdown_m2_s2 += speed_m2_s2
    return landing_m2_s2, touchdown_m2_s2
