"""Runs an imported joint-target policy, and blends its motor command with the CPG's.

The CPG holds the standing pose before and after a walk, and stops the robot if the policy cannot.
"""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated

import numpy as np
from annotated_types import Len

from gsc_core.config.schema import NonNegative, Settings
from gsc_core.controller import cpg
from gsc_core.controller.cpg_state import CpgState
from gsc_core.controller.phase import update_leg_phases
from gsc_core.controller.settings import ControllerSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats32, PerJoint, Record, Vector
from gsc_core.jit.scalar import copy_array, is_within_bound, move_toward, saturate, smoothstep
from gsc_core.jit.vector import compute_projected_gravity_b
from gsc_core.robot.constants import JOINT_NAMES
from gsc_core.robot.frames import MotorCommand
from gsc_core.robot.kinematics import compute_foot_position_b
from gsc_core.robot.pd_control import set_joint_command
from gsc_core.robot.state import BodyState
from gsc_core.system.timing import TICK_S, TICKS_PER_ACTION

# In SI units and unscaled: the policy file's graph applies the scales, history and joint order.
OBSERVATION_LAYOUT = (
    ("linear_velocity_b", 3),
    ("angular_velocity_b", 3),
    ("gravity_b", 3),
    ("command", 3),
    ("joint_position", 12),
    ("joint_velocity", 12),
)
ACTION_LAYOUT = (("joint_target", 12),)
(
    LINEAR_VELOCITY_INDEX,
    ANGULAR_VELOCITY_INDEX,
    GRAVITY_INDEX,
    COMMAND_INDEX,
    JOINT_POSITION_INDEX,
    JOINT_VELOCITY_INDEX,
    OBSERVATION_SIZE,
) = accumulate((size for _, size in OBSERVATION_LAYOUT), initial=0)

PERIODS_TICKS = tuple(count * TICKS_PER_ACTION for count in range(1, 5))

_FADE_IN_S, _FADE_OUT_S = 0.3, 0.5
_MOVING_FADE_OUT_S = 0.06  # the policy's last target would trip a moving robot
_REST_JOINT_SPEED_RAD_S, _MIN_REST_S = 1.0, 0.1
_MAX_BRAKING_S = 1.0  # some policies step in place at a zero command
_MOVING_STOP_ENVELOPE, _ENVELOPE_AFTER_BRAKING = 1.0, 0.6
# With a low stiffness, a policy carries the body by setting targets beyond the knee's limit.
_OVERTRAVEL = 3.0
_MAX_TARGET_RAD = 100.0  # far beyond the torque limit; keeps the blend finite
# The motors apply the gains between commands, where the torque limit is not checked.
_GAIN_RANGES = {"kp_nm_rad": (1, 100), "kd_nm_s_rad": (0.1, 5)}

Gains = Annotated[tuple[NonNegative, ...], Len(12, 12), np.dtype(("f8", 12))]


@dataclass(frozen=True)
class JointTargetSettings(Settings, Record):
    """Holds the period and the PD gains of an imported policy."""

    period_ticks: int = 0  # 0 for a policy that drives the CPG
    kp_nm_rad: Gains = (0.0,) * len(JOINT_NAMES)
    kd_nm_s_rad: Gains = (0.0,) * len(JOINT_NAMES)

    def __post_init__(self) -> None:
        if self.period_ticks not in (0, *PERIODS_TICKS):
            raise ValueError(
                f"period_ticks must be 0 or one of {PERIODS_TICKS}, got {self.period_ticks}"
            )
        for name, (low, high) in _GAIN_RANGES.items() if self.period_ticks else ():
            if not all(low <= gain <= high for gain in getattr(self, name)):
                raise ValueError(f"{name} must be from {low} to {high}, got {getattr(self, name)}")


class JointTargetState(Record):
    q_target: PerJoint  # rad: the policy's last action
    weight: float  # 0 selects the CPG's command, and 1 the policy's
    fade_out_s: float
    braking_s: float  # time with a zero command since the stop was requested
    rest_s: float  # time at rest within `braking_s`


@kernel
def reset_joint_target(state: JointTargetState, q_target: PerJoint) -> None:
    """Give the CPG full control, and hold `q_target` until the policy's first action."""
    copy_array(q_target, state.q_target)
    state.weight = state.fade_out_s = state.braking_s = state.rest_s = 0.0


@kernel
def write_observation(body: BodyState, command: Vector, use_velocity: bool, out: Floats32) -> None:
    """Write `OBSERVATION_LAYOUT` to `out`; the linear velocity is zero unless `use_velocity`."""
    gravity_b = compute_projected_gravity_b(body.orientation)
    for axis in range(3):
        out[LINEAR_VELOCITY_INDEX + axis] = body.linear_velocity_b[axis] if use_velocity else 0.0
        out[ANGULAR_VELOCITY_INDEX + axis] = body.angular_velocity_b[axis]
        out[GRAVITY_INDEX + axis] = gravity_b[axis]
        out[COMMAND_INDEX + axis] = command[axis]
    copy_array(body.q, out[JOINT_POSITION_INDEX:])
    copy_array(body.dq, out[JOINT_VELOCITY_INDEX:])


@kernel
def apply_action(state: JointTargetState, action: Floats32) -> None:
    for joint in range(12):
        state.q_target[joint] = saturate(float(action[joint]), _MAX_TARGET_RAD)


@kernel
def advance_weight(state: JointTargetState, stopping: bool) -> None:
    """Fade the policy's command in by one tick, or out if `stopping`."""
    target, duration_s = (0.0, state.fade_out_s) if stopping else (1.0, _FADE_IN_S)
    state.weight = move_toward(state.weight, target, TICK_S / duration_s)


@kernel
def advance_braking(state: JointTargetState, body: BodyState, braking: bool) -> bool:
    """Advance the braking timers by one tick, and return whether braking is complete."""
    at_rest = braking and is_within_bound(body.dq, _REST_JOINT_SPEED_RAD_S)
    state.braking_s = state.braking_s + TICK_S if braking else 0.0
    state.rest_s = state.rest_s + TICK_S if at_rest else 0.0
    return state.rest_s >= _MIN_REST_S or state.braking_s >= _MAX_BRAKING_S


@kernel
def begin_stop(
    state: JointTargetState,
    gait: CpgState,
    settings: ControllerSettings,
    body: BodyState,
    use_velocity: bool,
    airborne: bool,
) -> None:
    """Hand the robot to the CPG, which trots to a stop unless it is at rest or `airborne`."""
    cpg.reset_cpg(gait, settings)
    state.fade_out_s = _FADE_OUT_S
    if not (airborne or is_within_bound(body.dq, _REST_JOINT_SPEED_RAD_S)):
        state.fade_out_s = _MOVING_FADE_OUT_S
        has_braked = state.braking_s >= _MAX_BRAKING_S
        gait.envelope = _ENVELOPE_AFTER_BRAKING if has_braked else _MOVING_STOP_ENVELOPE
        gait.phase.theta_rad = _compute_trot_phase_rad(body)
        update_leg_phases(gait.phase)
        for axis in range(2):
            gait.steering.command[axis] = body.linear_velocity_b[axis] if use_velocity else 0.0
    cpg.update_measurements(gait, settings, body)
    cpg.begin_stop(gait, settings, gait.steering.command[0])


@kernel
def set_blended_command(
    command: MotorCommand,
    state: JointTargetState,
    settings: JointTargetSettings,
    q_target: PerJoint,
    kp: float,
    kd: float,
    body: BodyState,
) -> None:
    """Set `command` to the weighted mean of the policy's PD torque and that of the other target.

    The torque is therefore continuous in the weight, whatever the two poses and gains are.
    """
    weight = smoothstep(state.weight)
    for joint in range(12):
        policy_kp = weight * settings.kp_nm_rad[joint]
        blended_kp = policy_kp + (1.0 - weight) * kp
        blended_kd = weight * settings.kd_nm_s_rad[joint] + (1.0 - weight) * kd
        q_target[joint] += (state.q_target[joint] - q_target[joint]) * policy_kp / blended_kp
        overtravel = _OVERTRAVEL * policy_kp / blended_kp
        set_joint_command(command, joint, q_target[joint], blended_kp, blended_kd, overtravel, body)


@kernel
def _compute_trot_phase_rad(body: BodyState) -> float:
    """Return the common phase at which the diagonal pair of feet that is further back lifts off."""
    lead_m = 0.0  # of the front left and rear right feet
    for leg in range(4):
        lead_m += compute_foot_position_b(leg, body.q)[0] * (1.0 if leg in (0, 3) else -1.0)
    return math.pi if lead_m * body.linear_velocity_b[0] > 0.0 else 0.0
