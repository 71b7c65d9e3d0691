"""Decides when the feet step: while a command is active, and to catch a push at a zero command."""

import math

from gsc_core.controller.settings import AdaptiveSettings, ControllerSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Record, Vector
from gsc_core.jit.scalar import apply_low_pass, clip, fill_array, smoothstep
from gsc_core.jit.vector import Vector3, norm
from gsc_core.system.timing import TICK_S

# In m/s and rad/s. A smaller command is the residue of a planner's or a filter's arithmetic.
COMMAND_DEAD_BAND = 0.005

_VELOCITY_LAG_S = 0.05
_MIN_RAMPED_COMMAND = 0.03  # in m/s and rad/s
_CADENCE_LAG_S = 0.15  # a step in cadence would cause a step in the stride
_PUSH_ERROR_M_S = 0.6  # the velocity error that selects the reflex's cadence
_START_S, _HOLD_S, _STOP_S = 0.06, 0.3, 0.3
_STRIDE_BIAS_M_S, _MAX_BIASED_SPEED_M_S = 0.14, 0.45


class SteppingState(Record):
    weight: float  # scales the periodic motion, from 0 (at rest) to 1
    hold_s: float  # remaining time at full weight
    velocity_b: Vector  # m/s, low-pass filtered
    cadence_scale: float  # multiplies the policy's cadence


@kernel
def reset_stepping(stepping: SteppingState, settings: ControllerSettings) -> None:
    stepping.weight = stepping.hold_s = 0.0
    fill_array(stepping.velocity_b, 0.0)
    stepping.cadence_scale = _to_cadence_scale(settings, settings.adaptive.reflex_cadence_rad_s)


@kernel
def advance_stepping(
    stepping: SteppingState,
    settings: AdaptiveSettings,
    command: Vector3,
    ramped_command: Vector,
    velocity_b: Vector,
) -> None:
    """Advance `stepping.weight` by one tick."""
    filtered_b = stepping.velocity_b
    for axis in range(3):
        filtered_b[axis] = apply_low_pass(filtered_b[axis], velocity_b[axis], _VELOCITY_LAG_S)
    is_pushed = math.hypot(filtered_b[0], filtered_b[1]) > settings.step_speed_m_s
    is_braking = math.hypot(ramped_command[0], ramped_command[1]) > _MIN_RAMPED_COMMAND
    should_step = norm(command) > COMMAND_DEAD_BAND or is_braking or is_pushed
    stepping.hold_s = _HOLD_S if should_step else max(stepping.hold_s - TICK_S, 0.0)
    rate_1_s = 1.0 / _START_S if stepping.hold_s > 0.0 else -1.0 / _STOP_S
    stepping.weight = clip(stepping.weight + rate_1_s * TICK_S, 0.0, 1.0)


@kernel
def compute_stride_bias_m_s(command: Vector, stumble_level: float) -> float:
    """Return the stride velocity that cancels the backward drift of a slow trot on a floor.

    The trim would take seconds to find it, during which a slow command moves the robot backward.
    """
    slowness = 1.0 - smoothstep(math.hypot(command[0], command[1]) / _MAX_BIASED_SPEED_M_S)
    return _STRIDE_BIAS_M_S * slowness * (1.0 - stumble_level)


@kernel
def advance_cadence_scale(
    stepping: SteppingState, settings: ControllerSettings, command: Vector, stumble_level: float
) -> None:
    """Schedule the cadence: slow steps save energy, and fast ones catch a stumble or a push.

    The policy's own cadence acts too slowly for PPO to learn this.
    """
    adaptive, velocity_b = settings.adaptive, stepping.velocity_b
    slow_rad_s = adaptive.slow_cadence_rad_s
    error_m_s = math.hypot(velocity_b[0] - command[0], velocity_b[1] - command[1])
    urgency = max(stumble_level, smoothstep(error_m_s / _PUSH_ERROR_M_S), 1.0 - stepping.weight)
    # Sideways steps and turns have less reach than forward steps.
    speed_m_s = norm((command[0], 2.0 * command[1], command[2]))
    target_rad_s = slow_rad_s + max(
        adaptive.cadence_gain_rad_m * speed_m_s,
        urgency * (adaptive.reflex_cadence_rad_s - slow_rad_s),
    )
    stepping.cadence_scale = apply_low_pass(
        stepping.cadence_scale, _to_cadence_scale(settings, target_rad_s), _CADENCE_LAG_S
    )


@kernel
def _to_cadence_scale(settings: ControllerSettings, cadence_rad_s: float) -> float:
    """Return the scale at which a zero action gives `cadence_rad_s`."""
    limits_rad_s = settings.action.cadence_rad_s
    return 2.0 * cadence_rad_s / (limits_rad_s[0] + limits_rad_s[1])
