"""The unweighted reward terms for an adaptive gait, and the local shape of the ground."""

import math

from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.heading import compute_heading_error_rad
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, Vector
from gsc_core.jit.scalar import clip
from gsc_core.jit.vector import add, norm, scale_vector
from gsc_core.robot.constants import FOOT_RADIUS_M, LINK_LENGTH_M, SIDE_SIGN, THIGH_OFFSET_M
from gsc_core.robot.kinematics import compute_foot_position_b, get_hip_position_b
from gsc_sim.engines.base import GroundTruth
from gsc_sim.terrain import sample_height
from gsc_training.task.privileged import compute_clearance_m

_RING_RADIUS_M = 0.45  # just beyond the reach of the next step
_RING_M = tuple(
    (_RING_RADIUS_M * math.cos(i * math.tau / 8), _RING_RADIUS_M * math.sin(i * math.tau / 8))
    for i in range(8)
)
_HALF_WEIGHT_RELIEF_M = 0.015
_MIN_PROGRESS_SCALE_M_S = 0.4
_PROGRESS_MARGIN = 0.2  # without it, walking too fast would pay
_MAX_PROGRESS_LOSS = 1.3
_REST_COMMAND = 0.03  # in m/s and rad/s
_REST_STEPPING_M_S, _REST_JOINT_LEVER_M = 0.15, 0.01
_LINK_CLEARANCE_M, _HIP_CLEARANCE_M = 0.025, 0.07
_STUMBLE_FORCE_RATIO, _STUMBLE_FORCE_N = 2.0, 10.0
_APEX_START_RAD, _APEX_END_RAD, _APEX_CLEARANCE_M = 1.4, 2.0, 0.04


@kernel
def measure_ground(truth: GroundTruth, heights_m: Floats) -> tuple[float, float, float]:
    """Return the ground's levelness around the base, from 0 to 1, and its x and y gradients."""
    low_m, high_m, gradient_x, gradient_y = math.inf, -math.inf, 0.0, 0.0
    for dx_m, dy_m in _RING_M:
        height_m = sample_height(heights_m, truth.position_w[0] + dx_m, truth.position_w[1] + dy_m)
        low_m, high_m = min(low_m, height_m), max(high_m, height_m)
        gradient_x, gradient_y = gradient_x + height_m * dx_m, gradient_y + height_m * dy_m
    scale = 2.0 / (len(_RING_M) * _RING_RADIUS_M**2)
    levelness = 1.0 / (1.0 + (high_m - low_m) / _HALF_WEIGHT_RELIEF_M)
    return levelness, scale * gradient_x, scale * gradient_y


@kernel
def compute_progress(truth: GroundTruth, gait: CpgState, command: Vector) -> float:
    """Return 1 near the commanded speed or above it, and 0 in a stall.

    A heading error counts as a loss of speed. Otherwise, turning away from a step would pay.
    """
    speed_m_s, velocity_b = math.hypot(command[0], command[1]), truth.body.linear_velocity_b
    if speed_m_s < _REST_COMMAND:
        return 1.0
    reached_m_s = (velocity_b[0] * command[0] + velocity_b[1] * command[1]) / speed_m_s
    heading_error_rad = abs(compute_heading_error_rad(gait.heading))
    deficit_m_s = speed_m_s - reached_m_s + heading_error_rad * clip(reached_m_s, 0.0, math.inf)
    loss = deficit_m_s / max(speed_m_s, _MIN_PROGRESS_SCALE_M_S) - _PROGRESS_MARGIN
    return 1.0 - clip(loss / (1.0 - _PROGRESS_MARGIN), 0.0, _MAX_PROGRESS_LOSS)


@kernel
def compute_rest_motion_m_s(truth: GroundTruth, gait: CpgState, command: Vector) -> float:
    """Return the speed of the body and the legs if `command` is zero, and otherwise zero."""
    if (
        norm((command[0], command[1], 0.0 if gait.heading.is_holding else command[2]))
        > _REST_COMMAND
    ):
        return 0.0
    motion_m_s = norm(truth.body.linear_velocity_b) + _REST_STEPPING_M_S * gait.stepping.weight
    for joint in range(12):
        motion_m_s += _REST_JOINT_LEVER_M * abs(truth.body.dq[joint])
    return motion_m_s


@kernel
def count_leg_contacts(truth: GroundTruth, heights_m: Floats) -> int:
    """Count the hips, knees and calves near the ground; this needs no sensor of the engine."""
    q, count = truth.body.q, 0
    for leg in range(4):
        sin_hip, cos_hip = math.sin(q[3 * leg]), math.cos(q[3 * leg])
        offset_m = SIDE_SIGN[leg] * THIGH_OFFSET_M
        hip_b = add(get_hip_position_b(leg), (0.0, offset_m * cos_hip, offset_m * sin_hip))
        forward_m = -LINK_LENGTH_M * math.sin(q[3 * leg + 1])
        depth_m = LINK_LENGTH_M * math.cos(q[3 * leg + 1])
        knee_b = add(hip_b, (forward_m, depth_m * sin_hip, -depth_m * cos_hip))
        calf_b = scale_vector(add(knee_b, compute_foot_position_b(leg, q)), 0.5)
        count += compute_clearance_m(truth, heights_m, hip_b) < _HIP_CLEARANCE_M
        count += compute_clearance_m(truth, heights_m, knee_b) < _LINK_CLEARANCE_M
        count += compute_clearance_m(truth, heights_m, calf_b) < _LINK_CLEARANCE_M
    return count


@kernel
def count_stumbles(truth: GroundTruth) -> int:
    count = 0
    for leg in range(4):
        force_w = truth.foot_force_w[leg]
        limit_n = _STUMBLE_FORCE_RATIO * abs(force_w[2]) + _STUMBLE_FORCE_N
        count += math.hypot(force_w[0], force_w[1]) > limit_n
    return count


@kernel
def compute_apex_deficit(truth: GroundTruth, gait: CpgState, heights_m: Floats) -> float:
    """Sum, over the feet in mid-swing, the fraction of the required clearance that is missing."""
    total = 0.0
    for leg in range(4):
        if _APEX_START_RAD < gait.phase.phase_rad[leg] < _APEX_END_RAD:
            foot_b = compute_foot_position_b(leg, truth.body.q)
            clearance_m = compute_clearance_m(truth, heights_m, foot_b) - FOOT_RADIUS_M
            total += clip(1.0 - clearance_m / _APEX_CLEARANCE_M, 0.0, 1.0)
    return total * (gait.stepping.weight == 1.0)
