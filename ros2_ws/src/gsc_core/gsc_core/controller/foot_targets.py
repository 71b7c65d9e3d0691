"""Computes the foot targets of Eq. 8 from the controller's state, and their joint angles."""

import math

from gsc_core.controller.balance import (
    compute_compliance_offset,
    compute_levelling_offset_m,
)
from gsc_core.controller.body_pose import (
    apply_body_pose,
)
from gsc_core.controller.contact import (
    compute_contact_offset_m,
)
from gsc_core.controller.cpg_state import CpgState, get_stepping_weight
from gsc_core.controller.drive import (
    compute_neutral_radius,
)
from gsc_core.controller.lift import (
    compute_lift_m,
    compute_lift_profile,
    limit_height_offset_m,
)
from gsc_core.controller.settings import ControllerSettings, FootSettings
from gsc_core.controller.steering import (
    compute_stride_centre_b,
    compute_stride_offset_h,
)
from gsc_core.controller.stepping import compute_stride_bias_m_s
from gsc_core.jit.kernel import kernel
from gsc_core.jit.vector import Triple, store_vector
from gsc_core.robot.constants import SIDE_SIGN, THIGH_OFFSET_M
from gsc_core.robot.kinematics import solve_inverse_kinematics

# The feet have their full lift while the envelope is at least this value.
_FULL_LIFT_ENVELOPE = 0.25
_MIN_FOOT_DEPTH_M = 0.1  # below the hip; the sum of the steering offsets can leave the workspace


@kernel
def compute_standing_foot_h(settings: FootSettings, leg: int) -> Triple:
    return 0.0, SIDE_SIGN[leg] * (THIGH_OFFSET_M + settings.spread_m), -settings.body_height_m


@kernel
def update_foot_targets(cpg: CpgState, settings: ControllerSettings) -> None:
    """Compute the foot targets (Eq. 8), scaled by the gait envelope, and their joint angles."""
    feet = settings.feet
    lead_rad, softness = compute_lift_profile(cpg.lift, settings)
    sin_lead, cos_lead = math.sin(lead_rad), math.cos(lead_rad)
    for leg in range(4):
        sin_phase = cpg.phase.sin_phase[leg] * cos_lead + cpg.phase.cos_phase[leg] * sin_lead
        lift_m = feet.lift_m
        if settings.adaptive.enabled:
            lift_m = compute_lift_m(cpg.lift, settings, cpg.drive.radius[leg])
        lift_m *= 1.0 + softness * (sin_phase - 1.0)
        scheduled_m = sin_phase * (lift_m if sin_phase > 0.0 else feet.push_m)
        height_m = scheduled_m + compute_contact_offset_m(cpg.response, settings.contact, leg)
        if settings.steering.enabled:
            target_h = _compute_steered_foot_h(cpg, settings, leg, sin_phase, height_m)
        else:
            target_h = _compute_paper_foot_h(cpg, feet, leg, height_m)
        store_vector(target_h, cpg.foot_target_h[leg])
        solve_inverse_kinematics(leg, target_h, cpg.q_target)


@kernel
def _compute_paper_foot_h(cpg: CpgState, feet: FootSettings, leg: int, height_m: float) -> Triple:
    half_stride_m = feet.stride_m * (cpg.drive.radius[leg] - 1.0)
    offset_m = cpg.drive.sagittal_m[leg] + 0.5 * SIDE_SIGN[leg] * cpg.yaw_offset_m
    forward_m = feet.centre_x_m - half_stride_m * cpg.phase.cos_phase[leg] - offset_m
    x, y, z = compute_standing_foot_h(feet, leg)
    return x + cpg.envelope * forward_m, y, z + _compute_lift_scale(cpg) * height_m


@kernel
def _compute_steered_foot_h(
    cpg: CpgState, settings: ControllerSettings, leg: int, sin_phase: float, height_m: float
) -> Triple:
    """Return the foot target of `leg` for the commanded stride, adjusted by Eq. 8's amplitude.

    The stepping weight scales all but the policy's offsets, the placement and the incline.
    """
    feet, phase, drive = settings.feet, cpg.phase, cpg.drive
    stepping = get_stepping_weight(cpg, settings)
    offset_h, placement_m = cpg.steering.offset_h[leg], cpg.balance.placement_m[leg]
    cadence_rad_s, bias_m_s = drive.common_cadence_rad_s, 0.0
    if settings.adaptive.enabled:
        cadence_rad_s *= cpg.stepping.cadence_scale
        if not cpg.stopping:
            bias_m_s = compute_stride_bias_m_s(cpg.steering.command, cpg.lift.stumble_level)
    forward_m, left_m = compute_stride_offset_h(
        cpg.steering, settings, leg, phase.phase_rad[leg], cadence_rad_s, bias_m_s
    )
    residual_m = feet.stride_m * (drive.radius[leg] - compute_neutral_radius(settings.action))
    residual_m *= stepping * phase.cos_phase[leg]
    forward_m = stepping * forward_m + (offset_h[0] + placement_m[0] - residual_m)
    left_m = stepping * left_m + (offset_h[1] + placement_m[1])
    offset_m = offset_h[2]
    if settings.adaptive.enabled:
        offset_m = limit_height_offset_m(cpg.lift, leg, offset_m, stepping * sin_phase)
        offset_m -= settings.adaptive.reflex_height_m * cpg.lift.stumble_level

    centre_x_m, centre_y_m = compute_stride_centre_b(feet, leg)
    x_m, y_m = centre_x_m + forward_m, centre_y_m + left_m
    levelling_m = compute_levelling_offset_m(
        cpg.balance, settings.balance, cpg.feedback, sin_phase, x_m, y_m, stepping
    )
    height_m = stepping * height_m + (offset_m + levelling_m)
    kp_nm_rad = settings.servo.kp_nm_rad
    compliance_offset_h = compute_compliance_offset(
        cpg.balance, settings.balance, leg, cpg.q_target, kp_nm_rad, sin_phase
    )
    forward_m += stepping * compliance_offset_h[0]
    left_m += stepping * compliance_offset_h[1]

    x, y, z = compute_standing_foot_h(feet, leg)
    scale = stepping * _compute_lift_scale(cpg) + (1.0 - stepping) * cpg.envelope
    x += cpg.envelope * feet.centre_x_m + scale * forward_m
    y, z = y + scale * left_m, z + scale * height_m
    if settings.adaptive.enabled:
        x, y, z = apply_body_pose(cpg.body_pose, leg, (x, y, z), cpg.envelope)
    return x, y, min(z, -_MIN_FOOT_DEPTH_M)


@kernel
def _compute_lift_scale(cpg: CpgState) -> float:
    return min(cpg.envelope / _FULL_LIFT_ENVELOPE, 1.0)
