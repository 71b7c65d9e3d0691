"""Read the `deploy.yaml` of unitree_rl_lab, with the semantics of its C++ deployment code."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le, Len

from gsc_core.config.schema import Positive, from_dict
from gsc_core.jit.records import Indices
from gsc_core.supervisor.command_limits import CommandRange
from gsc_training.importing.deployment import (
    MAX_HISTORY_LENGTH,
    UNBOUNDED,
    Bounds,
    Deployment,
    ForeignSettings,
    JointAngles,
    JointGains,
    JointValues,
    MotorMap,
    ObservationGroup,
    Term,
    get_joint_indices,
    get_signal_indices,
)

_ACTION_TERM = "JointPositionAction"
_SIGNAL_BY_TERM = {
    "base_lin_vel": "linear_velocity_b",
    "base_ang_vel": "angular_velocity_b",
    "projected_gravity": "gravity_b",
    "velocity_commands": "command",
    "joint_pos": "joint_position",
    "joint_pos_rel": "joint_position",
    "joint_vel_rel": "joint_velocity",
    "last_action": "last_action",
    "gait_phase": "gait_phase",
}
_OPTION_KEYS = ("scale_first", "use_gym_history")

_JointIds = tuple[Annotated[int, Ge(0), Le(11)], ...] | None


@dataclass(frozen=True)
class _Asset(ForeignSettings):
    joint_ids: _JointIds = None


@dataclass(frozen=True)
class _TermParameters(ForeignSettings):
    asset_cfg: _Asset = _Asset()
    period: Positive | None = None


@dataclass(frozen=True)
class _Term(ForeignSettings):
    params: _TermParameters = _TermParameters()
    clip: Bounds | None = None
    scale: tuple[float, ...] | None = None
    history_length: Annotated[int, Ge(1), Le(MAX_HISTORY_LENGTH)] = 1


@dataclass(frozen=True)
class _GroupOptions(ForeignSettings):
    scale_first: bool = False
    use_gym_history: bool = False


@dataclass(frozen=True)
class _Action(ForeignSettings):
    scale: JointValues
    offset: JointAngles
    clip: Annotated[tuple[Bounds, ...], Len(12, 12)] | None = None
    joint_ids: _JointIds = None


@dataclass(frozen=True)
class _Ranges(ForeignSettings):
    lin_vel_x: tuple[float, float]
    lin_vel_y: tuple[float, float]
    ang_vel_z: tuple[float, float]


@dataclass(frozen=True)
class _VelocityCommand(ForeignSettings):
    ranges: _Ranges


@dataclass(frozen=True)
class _Commands(ForeignSettings):
    base_velocity: _VelocityCommand


@dataclass(frozen=True)
class _Config(ForeignSettings):
    joint_ids_map: MotorMap
    step_dt: Positive
    stiffness: JointGains  # in motor order, unlike every other list
    damping: JointGains
    default_joint_pos: JointAngles
    commands: _Commands
    actions: dict[str, _Action]
    observations: dict[str, Any] = field(default_factory=dict)


def parse_deploy_config(data: dict[str, Any], path: Path) -> Deployment:
    """Convert `data`, the contents of the `deploy.yaml` at `path`."""
    config = from_dict(_Config, data, path)
    for key in _OPTION_KEYS:
        if key in data:
            raise ValueError(f"{key} is at the top level; expected it under observations")
    if list(config.actions) != [_ACTION_TERM]:
        raise ValueError(f"actions has {list(config.actions)}; expected only {_ACTION_TERM}")
    action = config.actions[_ACTION_TERM]
    if action.joint_ids not in (None, tuple(range(12))):
        raise ValueError(
            f"{_ACTION_TERM}.joint_ids is {action.joint_ids}; expected null, or 0 to 11 in order"
        )
    sections = _split_groups(config.observations)
    # In the C++ code `use_gym_history` is global, and `scale_first` belongs to a group.
    is_time_major = any(
        from_dict(_GroupOptions, section, path).use_gym_history
        for section in (config.observations, *sections.values())
    )
    joint_indices = get_joint_indices(config.joint_ids_map)
    groups, gait_periods_s = [], []
    for group_name, section in sections.items():
        terms = []
        for index, (name, entry) in enumerate(section.items()):
            if name in _OPTION_KEYS:
                continue
            # `scale_first` applies to the terms after it.
            options = from_dict(_GroupOptions, dict(list(section.items())[:index]), path)
            term = from_dict(_Term, entry, f"{path}: observation term {name}")
            terms.append(_make_term(name, term, options.scale_first, config, joint_indices))
            if name == "gait_phase":
                gait_periods_s.append(term.params.period)
        groups.append(ObservationGroup(group_name, terms, is_time_major))
    if len(gait_periods_s) > 1 or None in gait_periods_s:
        raise ValueError(f"gait_phase has the params.period values {gait_periods_s}; expected one")
    ranges = config.commands.base_velocity.ranges
    low, high = zip(ranges.lin_vel_x, ranges.lin_vel_y, ranges.ang_vel_z, strict=True)
    target_low_rad, target_high_rad = zip(*action.clip or [UNBOUNDED], strict=True)
    return Deployment(
        project="unitree_rl_lab",
        groups=groups,
        repeats_first_frame=True,
        joint_indices=joint_indices,
        period_s=config.step_dt,
        kp_nm_rad=[config.stiffness[motor] for motor in config.joint_ids_map],
        kd_nm_s_rad=[config.damping[motor] for motor in config.joint_ids_map],
        commands=CommandRange(low, high),
        action_scale=action.scale,
        action_offset_rad=action.offset,
        target_bounds_rad=(target_low_rad, target_high_rad),
        gait_period_s=next(filter(None, gait_periods_s), math.inf),
    )


def _split_groups(observations: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each network input's section; a file with one input lists its terms directly."""
    entries = {name: entry for name, entry in observations.items() if name not in _OPTION_KEYS}
    has_groups = entries.keys().isdisjoint(_SIGNAL_BY_TERM) and all(
        isinstance(entry, dict) and entry and entry.keys().isdisjoint(_Term.__annotations__)
        for entry in entries.values()
    )
    return entries if entries and has_groups else {"obs": observations}


def _make_term(
    name: str, term: _Term, scale_first: bool, config: _Config, joint_indices: Indices
) -> Term:
    signal_indices = get_signal_indices(name, _SIGNAL_BY_TERM)
    joint_ids = list(term.params.asset_cfg.joint_ids or range(12))
    if name.startswith("joint_"):
        signal_indices = signal_indices[joint_indices][joint_ids]
    default_pose_rad = np.take(config.default_joint_pos, joint_ids).tolist()
    bounds = term.clip or UNBOUNDED
    return Term(
        name,
        signal_indices,
        offset=default_pose_rad if name == "joint_pos_rel" else 0.0,
        scale=term.scale or 1.0,
        input_bounds=UNBOUNDED if scale_first else bounds,
        output_bounds=bounds if scale_first else UNBOUNDED,
        ages=range(term.history_length)[::-1],
    )
