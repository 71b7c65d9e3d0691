"""Decide what a fit has determined, and describe it."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from gsc_analysis.gait.joints import MOTOR_NAMES
from gsc_core.config.converters import Number, Numbers
from gsc_core.config.option_groups import CALIBRATION_ANGLE, RobotProperties
from gsc_identify.fit import Fit
from gsc_identify.parameters import PRIORS

type Status = Literal["observed", "approximate", "unobservable", "out_of_range"]

_DEVIATIONS_PER_INTERVAL = 2.0  # for 95%
_MAX_PRIOR_FRACTION = 0.45  # data that leaves more of the prior's deviation determines nothing
# The errors that remain on the virtual Go2 however long the bags are, from sampling the torque.
_MODEL_DEVIATIONS = {
    "delay_ms": 0.5,  # commands arrive every 2 ms, so neighbouring delays look the same
    "joint_friction_nm": 0.01,
    "joint_damping_nm_s_rad": 0.012,
    "joint_armature_kg_m2": 0.001,
}
_DEGREES = math.degrees(1.0)


class Quantity(NamedTuple):
    label: str
    components: tuple[str, ...]
    tolerance: float  # the widest interval of an observed value, in the key's unit
    unit: str  # for display
    scale: float  # from the key's unit to that
    remedy: str  # the recording that determines it


_ON_FEET, _SWEEP = "a bag of standing up and walking", "a bag of the suspended check"
_BOTH = "bags of the suspended check and of walking on a level floor"
QUANTITIES = {
    "payload_kg": Quantity("Payload", ("",), 0.3, "kg", 1, _ON_FEET),
    "centre_of_mass_shift_m": Quantity(
        "Centre of mass shift", ("x", "y", "z"), 0.01, "cm", 100, _ON_FEET
    ),
    "joint_offset_rad": Quantity("Joint offset", MOTOR_NAMES, 0.5 / _DEGREES, "°", _DEGREES, _BOTH),
    "imu_mounting_rad": Quantity(
        "IMU mounting", ("roll", "pitch", "yaw"), 0.5 / _DEGREES, "°", _DEGREES, _BOTH
    ),
    "delay_ms": Quantity("Delay", ("",), 2.0, "ms", 1, "a bag with fast commands and torques"),
    "joint_friction_nm": Quantity("Joint friction", MOTOR_NAMES, 0.1, "N m", 1, _SWEEP),
    "joint_damping_nm_s_rad": Quantity("Joint damping", MOTOR_NAMES, 0.05, "N m s", 1, _SWEEP),
    "joint_armature_kg_m2": Quantity("Rotor inertia", MOTOR_NAMES, 0.005, "g m²", 1000, _SWEEP),
}


class Estimate(TypedDict):
    component: str  # empty for a scalar
    value: float  # as written to the robot file
    uncertainty: float | None  # half of the 95% interval
    status: Status


class HeldOutError(TypedDict):
    """The RMS differences between measured and simulated motion, on data left out of the fit."""

    bag: str
    support: str  # "suspended" or "feet"
    seconds: float
    before_rad: dict[str, float]  # by "hip", "thigh", "calf" and, on the feet, "tilt"
    after_rad: dict[str, float]


class IdentificationResults(TypedDict):
    estimates: dict[str, list[Estimate]]  # by the key in the robot file
    held_out: list[HeldOutError]
    notes: list[str]


def make_estimates(
    fit: Fit, delay_s: tuple[float, float] | None, has_imu: bool
) -> dict[str, list[Estimate]]:
    """Return the estimates of `fit`. A measured `delay_s` and its deviation replace the fitted."""
    estimates = {}
    for key, quantity in QUANTITIES.items():
        values, deviations, fractions = fit.model[key], fit.deviation[key], fit.prior_fraction[key]
        if key == "delay_ms" and delay_s:
            values, deviations = 1e3 * np.array(delay_s)
            fractions = deviations / PRIORS[key][1]
        if key in ("joint_offset_rad", "imu_mounting_rad") and not has_imu:
            # The direction of gravity is unknown, and these have absorbed it.
            fractions = 1.0
        deviations = np.where(fractions < _MAX_PRIOR_FRACTION, deviations, math.inf)
        columns = np.broadcast_arrays(np.atleast_1d(values), deviations, PRIORS[key][0])
        estimates[key] = [
            _make_estimate(key, component, *map(float, row))
            for component, *row in zip(quantity.components, *columns, strict=True)
        ]
    return estimates


def is_determined(estimates: list[Estimate]) -> bool:
    return any(estimate["status"] != "unobservable" for estimate in estimates)


def to_properties(estimates: dict[str, list[Estimate]]) -> RobotProperties:
    return RobotProperties.from_values(
        **{
            key: [estimate["value"] for estimate in each]
            for key, each in estimates.items()
            if is_determined(each)
        }
    )


def describe_limits(estimates: dict[str, list[Estimate]]) -> Iterator[str]:
    """Yield a sentence for each quantity that has values which are not observed."""
    for key, quantity in QUANTITIES.items():
        for status, problem in (
            ("unobservable", f"cannot be determined from these bags; try {quantity.remedy}"),
            ("out_of_range", "is outside the range that a robot file allows; inspect the robot"),
        ):
            if names := [each["component"] for each in estimates[key] if each["status"] == status]:
                is_all = len(names) == len(quantity.components)
                yield f"{quantity.label}{'' if is_all else f' ({", ".join(names)})'} {problem}."
    if estimates["imu_mounting_rad"][0]["status"] == "approximate":
        yield (
            "The IMU's roll and an equal offset of all four hips look almost alike, so each is "
            "uncertain, and the roll is zero unless it is evident. Their errors nearly cancel."
        )


def format_estimate(key: str, estimate: Estimate) -> str:
    """Return `estimate` in the display unit of `key`, without that unit."""
    if (uncertainty := estimate["uncertainty"]) is None:
        return estimate["status"].replace("_", " ")
    scale = QUANTITIES[key].scale
    decimals = 0 if key == "delay_ms" else 3 if key == "joint_damping_nm_s_rad" else 2
    rounded_up = math.ceil(scale * uncertainty * 10**decimals - 1e-9) / 10**decimals
    return f"{scale * estimate['value']:z.{decimals}f} ± {rounded_up:.{decimals}f}"


def format_summary_lines(results: IdentificationResults) -> Iterator[str]:
    for key, quantity in QUANTITIES.items():
        if not is_determined(estimates := results["estimates"][key]):
            continue
        yield f"{quantity.label} in {quantity.unit}"
        cells = [f"{each['component']:>10} {format_estimate(key, each):<15}" for each in estimates]
        yield from ("".join(cells[k : k + 3]).rstrip() for k in range(0, len(cells), 3))
    for error in results["held_out"]:
        changes = (
            f"{name} {before_rad:.4f} to {error['after_rad'][name]:.4f}"
            for name, before_rad in error["before_rad"].items()
        )
        yield f"Held-out error in rad, {error['bag']} ({error['support']}): {', '.join(changes)}"
    yield from results["notes"]


def _make_estimate(
    key: str, component: str, value: float, deviation: float, nominal: float
) -> Estimate:
    def make(value: float, uncertainty: float | None, status: Status) -> Estimate:
        value = round(value) if key == "delay_ms" else round(value, 5)
        return {
            "component": component,
            "value": value,
            "uncertainty": uncertainty,
            "status": status,
        }

    if math.isinf(deviation):
        return make(nominal, None, "unobservable")
    converter = RobotProperties.declarations[key].convert
    bounds = converter.item if isinstance(converter, Numbers) else converter
    assert isinstance(bounds, Number)
    deviation = math.hypot(deviation, _MODEL_DEVIATIONS.get(key, 0.0))
    uncertainty, tolerance = _DEVIATIONS_PER_INTERVAL * deviation, QUANTITIES[key].tolerance
    clipped = min(max(value, bounds.low), bounds.high)
    if value != clipped and bounds is CALIBRATION_ANGLE:  # the controller must not apply it
        return make(nominal, None, "out_of_range")
    if abs(value - clipped) > max(uncertainty, tolerance):
        return make(clipped, None, "out_of_range")
    status: Status = "observed" if uncertainty <= tolerance else "approximate"
    return make(clipped, round(uncertainty, 5), status)
