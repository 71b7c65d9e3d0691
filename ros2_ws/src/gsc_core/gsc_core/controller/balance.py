"""Implements the foot placement, compliance and levelling reflexes, which are not in the paper."""

from typing import Annotated

import numpy as np

from gsc_core.controller.feedback import Feedback
from gsc_core.controller.phase import PhaseState
from gsc_core.controller.settings import BalanceSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, PerJoint, PerLeg, Record, Vector
from gsc_core.jit.scalar import apply_low_pass, fill_array, saturate
from gsc_core.robot.constants import FRONT_SIGN, SIDE_SIGN
from gsc_core.robot.kinematics import compute_forward_kinematics
from gsc_core.system.timing import TICK_S


class BalanceState(Record):
    placement_m: Annotated[Floats, np.dtype(("f8", (4, 2)))]  # x and y offset of each foot
    incline: Annotated[Floats, np.dtype(("f8", 2))]  # x and y slope of the foot plane
    load_n: PerLeg  # low-pass filtered foot load


@kernel
def reset_balance(balance: BalanceState) -> None:
    fill_array(balance.incline, 0.0)
    fill_array(balance.load_n, 0.0)
    for leg in range(4):
        fill_array(balance.placement_m[leg], 0.0)


@kernel
def advance_balance(
    balance: BalanceState,
    gains: BalanceSettings,
    phase: PhaseState,
    feedback: Feedback,
    command: Vector,
    reach_b: tuple[float, float],
) -> None:
    """Advance the load filter, the foot plane's slope and the swing foot placement by one tick.

    `reach_b` is added to the placement of the feet on the side of the body to which it points.
    """
    for leg in range(4):
        balance.load_n[leg] = apply_low_pass(
            balance.load_n[leg], feedback.load_n[leg], gains.brace_lag_s
        )
    centripetal_m_s2 = (-command[2] * command[1], command[2] * command[0])
    for axis in range(2):
        tilt = feedback.gravity_b[axis]
        incline = balance.incline[axis] - gains.incline_gain_1_s * tilt * TICK_S
        incline = apply_low_pass(incline, 0.0, gains.incline_lag_s)
        balance.incline[axis] = saturate(incline, gains.incline_limit)

        velocity_error_m_s = feedback.linear_velocity_b[axis] - command[axis]
        target_m = gains.placement_gain_s[axis] * velocity_error_m_s + gains.plumb_m[axis] * tilt
        target_m = saturate(target_m, gains.placement_limit_m)
        target_m -= gains.banking_s2 * centripetal_m_s2[axis]
        for leg in range(4):
            if phase.sin_phase[leg] > 0.0:
                placement_m = balance.placement_m[leg]
                is_leading = reach_b[axis] * (SIDE_SIGN[leg] if axis else FRONT_SIGN[leg]) > 0.0
                placement_m[axis] = apply_low_pass(
                    placement_m[axis], target_m + is_leading * reach_b[axis], gains.placement_lag_s
                )


@kernel
def compute_compliance_offset(
    balance: BalanceState,
    gains: BalanceSettings,
    leg: int,
    q: PerJoint,
    kp_nm_rad: float,
    sin_phase: float,
) -> tuple[float, float]:
    """Return the x and y foot offsets, in m, that cancel the deflection of `leg` under load.

    Under a vertical load F, compliant joints deflect the foot by J J^T F / kp, which has a
    horizontal component. Uncompensated, it moves the robot backward and makes it oscillate in yaw.
    """
    _, (hip, thigh, calf) = compute_forward_kinematics(leg, q)
    x_m2 = thigh[0] * thigh[2] + calf[0] * calf[2]
    y_m2 = hip[1] * hip[2] + thigh[1] * thigh[2] + calf[1] * calf[2]
    stance, load_n, limit_m = max(-sin_phase, 0.0), balance.load_n[leg], gains.brace_limit_m
    x_n = gains.brace_n[0] * stance + gains.brace_feedback[0] * load_n
    y_n = gains.brace_n[1] * stance + gains.brace_feedback[1] * load_n
    return saturate(-x_m2 * x_n / kp_nm_rad, limit_m), saturate(-y_m2 * y_n / kp_nm_rad, limit_m)


@kernel
def compute_levelling_offset_m(
    balance: BalanceState,
    gains: BalanceSettings,
    feedback: Feedback,
    sin_phase: float,
    x_m: float,
    y_m: float,
    stepping: float,
) -> float:
    """Return the height to add to the foot at (`x_m`, `y_m`) in the body frame.

    On the low side of a tilted body, a swing foot retracts for clearance and a stance leg extends.
    """
    drop_m = feedback.gravity_b[0] * x_m + feedback.gravity_b[1] * y_m
    drop_rate_m_s = feedback.angular_velocity_b[1] * x_m - feedback.angular_velocity_b[0] * y_m
    extension_m = gains.stance_gain * drop_m + gains.stance_damping_s * drop_rate_m_s
    reflex_m = saturate(
        gains.clearance_gain * drop_m + min(sin_phase, 0.0) * extension_m, gains.level_limit_m
    )
    return float(stepping * reflex_m + balance.incline[0] * x_m + balance.incline[1] * y_m)
