"""Adapts the swing height: low on a floor, and high after a stumble or on uneven ground."""

import math

from gsc_core.controller.phase import PhaseState
from gsc_core.controller.settings import AdaptiveSettings, ControllerSettings
from gsc_core.controller.steering import SteeringState, compute_ground_velocity_b
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import FlagPerLeg, PerLeg, Record, Vector, VectorPerLeg
from gsc_core.jit.scalar import apply_low_pass, clip, fill_array, smoothstep
from gsc_core.jit.vector import add, cross, subtract
from gsc_core.robot.kinematics import compute_foot_motion_h, get_hip_position_b
from gsc_core.robot.state import BodyState
from gsc_core.system.timing import TICK_S

# A free foot moves forward throughout these phases, even with 40 ms of delay.
_SWING_START_RAD, _SWING_END_RAD = 1.1, 2.6
_MIN_COMMAND_M_S = 0.1
_BLOCKED_ERROR_M = 0.035
_BLOCKED_SPEED_FRACTION = 0.5  # of the commanded speed; a free foot has up to three times that
_RISE_1_S = 25.0
_LEVEL_SPREAD_M, _UNEVEN_SPREAD_M = 0.04, 0.12  # between the highest and the lowest foothold
_MIN_ACTION = -0.15  # a policy that can cancel the reflex learns to stall on stairs
_FULL_REACH_M_S = 0.3
_STANCE_OFFSET_LAG_S = 0.05
_MAX_DESCENT_M = 0.2  # of the height offset, at both ends of a swing


class LiftState(Record):
    stumble_level: float  # from 0 to 1
    is_blocked: FlagPerLeg
    stance_offset_m: PerLeg  # the policy's height offset in the last stance


@kernel
def reset_lift(lift: LiftState) -> None:
    lift.stumble_level = 0.0
    fill_array(lift.stance_offset_m, 0.0)
    for leg in range(4):
        lift.is_blocked[leg] = False


@kernel
def detect_blocked_feet(
    lift: LiftState,
    settings: ControllerSettings,
    steering: SteeringState,
    phase: PhaseState,
    foot_target_h: VectorPerLeg,
    body: BodyState,
) -> None:
    """Flag each swing foot that lags behind its target and hardly moves over the ground.

    This needs no force sensor, so it also detects a calf that hits the edge of a step.
    """
    for leg in range(4):
        lift.is_blocked[leg] = False
        forward_m_s, left_m_s = compute_ground_velocity_b(settings.feet, leg, steering.command)
        speed_m_s = math.hypot(forward_m_s, left_m_s)
        if speed_m_s > _MIN_COMMAND_M_S and (
            _SWING_START_RAD < phase.phase_rad[leg] < _SWING_END_RAD
        ):
            foot_h, relative_velocity_b = compute_foot_motion_h(leg, body.q, body.dq)
            rotation_b = cross(body.angular_velocity_b, add(get_hip_position_b(leg), foot_h))
            velocity_b = add(add(body.linear_velocity_b, rotation_b), relative_velocity_b)
            error_h = subtract(foot_target_h[leg], foot_h)
            error_m = (error_h[0] * forward_m_s + error_h[1] * left_m_s) / speed_m_s
            foot_m_s = (velocity_b[0] * forward_m_s + velocity_b[1] * left_m_s) / speed_m_s
            lift.is_blocked[leg] = (
                error_m > _BLOCKED_ERROR_M and foot_m_s < _BLOCKED_SPEED_FRACTION * speed_m_s
            )


@kernel
def compute_height_range_m(heights_m: PerLeg) -> float:
    low_m, high_m = math.inf, -math.inf
    for leg in range(4):
        low_m, high_m = min(low_m, heights_m[leg]), max(high_m, heights_m[leg])
    return high_m - low_m


@kernel
def advance_stumble_level(
    lift: LiftState, settings: AdaptiveSettings, foothold_heights_m: PerLeg, stepping: float
) -> None:
    """Raise the level while a foot is blocked or the footholds are uneven; else let it decay."""
    range_m, is_blocked = compute_height_range_m(foothold_heights_m), False
    for leg in range(4):
        is_blocked |= lift.is_blocked[leg] != 0
    unevenness = (range_m - _LEVEL_SPREAD_M) / (_UNEVEN_SPREAD_M - _LEVEL_SPREAD_M)
    target = 1.0 if is_blocked else smoothstep(unevenness)
    step_s, level = stepping * TICK_S, lift.stumble_level
    lift.stumble_level = clip(
        target, level - step_s / settings.reflex_decay_s, level + step_s * _RISE_1_S
    )


@kernel
def compute_lift_profile(lift: LiftState, settings: ControllerSettings) -> tuple[float, float]:
    """Return the phase lead, in rad, and the softness of the lift at the current stumble level."""
    feet, adaptive, level = settings.feet, settings.adaptive, lift.stumble_level
    softness = feet.lift_softness + level * (adaptive.reflex_softness - feet.lift_softness)
    return feet.lift_lead_rad + level * adaptive.reflex_lead_rad, softness


@kernel
def compute_lift_m(lift: LiftState, settings: ControllerSettings, radius: float) -> float:
    """Return the swing height of a leg whose amplitude state is `radius`.

    No action makes it lower than `feet.lift_m`.
    """
    adaptive, amplitude = settings.adaptive, settings.action.amplitude
    half_range = 0.5 * (amplitude[1] - amplitude[0])
    action = (radius * radius - amplitude[0]) / half_range - 1.0 if half_range else 0.0
    action = max(action, _MIN_ACTION)
    added_m = adaptive.reflex_lift_m * lift.stumble_level + adaptive.action_lift_m * action
    return max(min(settings.feet.lift_m + added_m, adaptive.max_lift_m), settings.feet.lift_m)


@kernel
def compute_reach_b(
    lift: LiftState, settings: AdaptiveSettings, command: Vector
) -> tuple[float, float]:
    """Return how far the feet that lead along x, and those that lead along y, reach ahead."""
    scale = settings.reflex_reach_m * lift.stumble_level
    scale /= max(math.hypot(command[0], command[1]), _FULL_REACH_M_S)
    return scale * command[0], scale * command[1]


@kernel
def limit_height_offset_m(lift: LiftState, leg: int, offset_m: float, swing: float) -> float:
    """Return the policy's `offset_m`, limited so that it cannot lower the apex of a swing.

    `swing` is 1 at the apex, and at most 0 in stance.
    """
    if swing > 0.0:
        return float(max(offset_m, lift.stance_offset_m[leg] - _MAX_DESCENT_M * (1.0 - swing)))
    lift.stance_offset_m[leg] = apply_low_pass(
        lift.stance_offset_m[leg], offset_m, _STANCE_OFFSET_LAG_S
    )
    return offset_m
