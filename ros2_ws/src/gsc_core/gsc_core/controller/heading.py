"""Holds the heading while the commanded yaw rate is zero."""

import math

from gsc_core.controller.settings import AdaptiveSettings
from gsc_core.controller.stepping import COMMAND_DEAD_BAND
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Record
from gsc_core.jit.scalar import saturate, wrap_angle

# A larger error moves the target, so a robot that was carried or turned by force does not spin.
_MAX_ERROR_RAD = 1.0
_MAX_YAW_RATE_RAD_S = 0.5
_SETTLED_YAW_RATE_RAD_S = 0.05


class HeadingState(Record):
    measured_rad: float
    target_rad: float
    is_holding: bool


@kernel
def compute_heading_error_rad(heading: HeadingState) -> float:
    error_rad = wrap_angle(heading.target_rad - heading.measured_rad + math.pi) - math.pi
    return saturate(error_rad, _MAX_ERROR_RAD) if heading.is_holding else 0.0


@kernel
def hold_heading(
    heading: HeadingState,
    settings: AdaptiveSettings,
    yaw_rate_rad_s: float,
    ramped_yaw_rate_rad_s: float,
    is_stepping: bool,
) -> float:
    """Return the commanded `yaw_rate_rad_s` or, if that is zero, the rate that holds the heading.

    The target is the heading at which the last turn ended, or the steps began.
    """
    has_settled = heading.is_holding or abs(ramped_yaw_rate_rad_s) < _SETTLED_YAW_RATE_RAD_S
    was_holding = heading.is_holding
    heading.is_holding = is_stepping and abs(yaw_rate_rad_s) <= COMMAND_DEAD_BAND and has_settled
    if not (was_holding and heading.is_holding):
        heading.target_rad = heading.measured_rad
        return yaw_rate_rad_s
    error_rad = compute_heading_error_rad(heading)
    heading.target_rad = heading.measured_rad + error_rad
    return saturate(settings.heading_gain_1_s * error_rad, _MAX_YAW_RATE_RAD_S)
