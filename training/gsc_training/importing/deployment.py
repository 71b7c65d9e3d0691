"""Describe how another project feeds a network and uses its output, in terms common to all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, get_type_hints

import numpy as np
from annotated_types import Len
from pydantic import AfterValidator, AllowInfNan, model_validator

from gsc_core.config.schema import Positive, Settings
from gsc_core.config.spelling import find_closest_match
from gsc_core.controller.joint_target import OBSERVATION_LAYOUT, PERIODS_TICKS, JointTargetSettings
from gsc_core.jit.records import Indices
from gsc_core.supervisor.command_limits import CommandRange
from gsc_core.system.timing import TICK_S

MAX_HISTORY_LENGTH = 1000
UNBOUNDED = (-math.inf, math.inf)
_MIN_MISSPELLING_SIMILARITY = 0.8

# The graph selects each term from the loop's observation, followed by two signals of its own.
_SIGNAL_LAYOUT = (*OBSERVATION_LAYOUT, ("last_action", 12), ("gait_phase", 2))
_SIGNAL_INDICES: dict[str, Indices] = {
    name: np.arange(end - size, end)
    for (name, size), end in zip(
        _SIGNAL_LAYOUT, accumulate(size for _, size in _SIGNAL_LAYOUT), strict=True
    )
}
_JOINT_BY_MOTOR = np.array([3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8])  # Unitree has FR FL RR RL


def _check_motor_map(motors: tuple[int, ...]) -> tuple[int, ...]:
    if sorted(motors) != list(range(12)):
        raise ValueError("expected each of the Go2's motor indices 0 to 11 once")
    return motors


def _check_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] <= bounds[1]:
        raise ValueError("expected [low, high] in ascending order")
    return bounds


def _check_angle(angle_rad: float) -> float:
    if abs(angle_rad) > math.tau:
        raise ValueError("expected an angle in radians")
    return angle_rad


Bound = Annotated[float, AllowInfNan()]
Bounds = Annotated[tuple[Bound, Bound], AfterValidator(_check_bounds)]
MotorMap = Annotated[tuple[int, ...], AfterValidator(_check_motor_map)]
JointValues = Annotated[tuple[float, ...], Len(12, 12)]
JointAngles = Annotated[tuple[Annotated[float, AfterValidator(_check_angle)], ...], Len(12, 12)]
JointGains = Annotated[tuple[Positive, ...], Len(12, 12)]
Values = float | Sequence[float]  # one value for all elements, or one for each


class ForeignSettings(Settings):
    """A section of another project's file, which has keys that the importer does not need."""

    __pydantic_config__ = {"extra": "ignore", "allow_inf_nan": False}  # noqa: RUF012

    @model_validator(mode="before")
    @classmethod
    def _reject_misspelled_keys(cls, data: object) -> object:
        """Reject an unread key that resembles a missing one, which would get its default value."""
        if isinstance(data, dict):
            known_keys = get_type_hints(cls).keys()
            missing_keys = known_keys - data.keys()
            for key in sorted(data.keys() - known_keys):
                if match := find_closest_match(key, missing_keys, _MIN_MISSPELLING_SIMILARITY):
                    raise ValueError(f"unknown key {key!r}; did you mean {match}?")
        return data


@dataclass(frozen=True)
class Term:
    """One observation term: clip(clip(signal - offset, input_bounds) * scale, output_bounds)."""

    name: str
    signal_indices: Indices
    offset: Values = 0.0
    scale: Values = 1.0
    input_bounds: tuple[float, float] = UNBOUNDED
    output_bounds: tuple[float, float] = UNBOUNDED
    ages: Sequence[int] = (0,)  # the steps of history in input order; 0 is the newest

    def __post_init__(self) -> None:
        if isinstance(self.scale, Sequence) and len(self.scale) != self.size:
            raise ValueError(
                f"observation term {self.name} has {self.size} values, "
                f"but its scale has {len(self.scale)}"
            )

    @property
    def size(self) -> int:
        return len(self.signal_indices)


@dataclass(frozen=True)
class ObservationGroup:
    """The terms that form one input of the network."""

    name: str
    terms: Sequence[Term]
    is_time_major: bool  # all terms of one step are adjacent, instead of all steps of one term

    def __post_init__(self) -> None:
        if not self.terms:
            raise ValueError(f"observation group {self.name} has no terms")
        first = self.terms[0]
        for term in self.terms:
            if self.is_time_major and len(term.ages) != len(first.ages):
                raise ValueError(
                    f"history by time needs equal lengths, but {first.name} has "
                    f"{len(first.ages)} steps and {term.name} has {len(term.ages)}"
                )

    @property
    def size(self) -> int:
        return sum(term.size * len(term.ages) for term in self.terms)

    def describe_size(self) -> str:
        """Return the size with each term's share, for an error message."""
        shares = (
            f"{term.name} {term.size}" + (f" x {len(term.ages)}" if len(term.ages) > 1 else "")
            for term in self.terms
        )
        return f"{self.size} ({', '.join(shares)})"


@dataclass(frozen=True)
class Deployment:
    """A network's observations and actions. Per-joint values are in the network's joint order.

    target = clip(clip(action, action_bounds) * action_scale + action_offset_rad, target_bounds_rad)
    """

    project: str
    groups: Sequence[ObservationGroup]
    repeats_first_frame: bool  # otherwise the history starts as zeros
    joint_indices: Indices  # this project's index of each of the network's joints
    period_s: float
    kp_nm_rad: Sequence[float]
    kd_nm_s_rad: Sequence[float]
    commands: CommandRange
    action_scale: Values
    action_offset_rad: Values
    action_bounds: tuple[Values, Values] = UNBOUNDED
    target_bounds_rad: tuple[Values, Values] = UNBOUNDED
    gait_period_s: float = math.inf

    def __post_init__(self) -> None:
        periods_s = [ticks * TICK_S for ticks in PERIODS_TICKS]
        if not any(math.isclose(self.period_s, period_s, rel_tol=1e-3) for period_s in periods_s):
            raise ValueError(
                f"the policy's period is {self.period_s:g} s; "
                f"expected one of {', '.join(f'{period_s:g}' for period_s in periods_s)}"
            )

    def make_settings(self) -> JointTargetSettings:
        order = np.argsort(self.joint_indices)
        kp, kd = np.array([self.kp_nm_rad, self.kd_nm_s_rad])[:, order].tolist()
        return JointTargetSettings(round(self.period_s / TICK_S), tuple(kp), tuple(kd))


def get_signal_indices(term_name: str, signal_by_term: Mapping[str, str]) -> Indices:
    """Return the indices of the signal that a project calls `term_name`."""
    if term_name not in signal_by_term:
        raise ValueError(
            f"unknown observation term {term_name!r}; expected one of {', '.join(signal_by_term)}"
        )
    return _SIGNAL_INDICES[signal_by_term[term_name]]


def get_joint_indices(motors: Sequence[int]) -> Indices:
    """Convert Unitree's motor indices to this project's joint indices."""
    return _JOINT_BY_MOTOR[list(motors)]
