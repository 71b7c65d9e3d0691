"""Read the `config.yaml` of rl_sar, with the semantics of its C++ deployment code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Len, Lt

from gsc_core.config.schema import Count, Positive, from_dict
from gsc_core.config.yaml_loader import read_yaml
from gsc_core.jit.records import Indices
from gsc_core.supervisor.command_limits import CommandRange
from gsc_training.importing.deployment import (
    MAX_HISTORY_LENGTH,
    UNBOUNDED,
    Deployment,
    ForeignSettings,
    JointAngles,
    JointGains,
    JointValues,
    MotorMap,
    ObservationGroup,
    Term,
    Values,
    get_joint_indices,
    get_signal_indices,
)

# The file states no trained range; rl_sar passes its joystick's axes to the policy unscaled.
_JOYSTICK_RANGE = CommandRange((-1.0, -1.0, -1.0), (1.0, 1.0, 1.0))
_SIGNAL_BY_TERM = {
    "lin_vel": "linear_velocity_b",
    "ang_vel": "angular_velocity_b",
    "gravity_vec": "gravity_b",
    "commands": "command",
    "dof_pos": "joint_position",
    "dof_vel": "joint_velocity",
    "actions": "last_action",
}
_UNSCALED_TERMS = ("gravity_vec", "actions")


@dataclass(frozen=True)
class _Config(ForeignSettings):
    dt: Positive
    decimation: Count
    observations: tuple[str, ...]
    clip_obs: Positive
    rl_kp: JointGains
    rl_kd: JointGains
    action_scale: JointValues
    default_dof_pos: JointAngles
    joint_mapping: MotorMap
    num_observations: Count | None = None
    observations_history: tuple[Annotated[int, Ge(0), Lt(MAX_HISTORY_LENGTH)], ...] = ()
    observations_history_priority: Literal["time", "term"] = "time"
    clip_actions_lower: tuple[float, ...] = ()
    clip_actions_upper: tuple[float, ...] = ()
    wheel_indices: Annotated[tuple[int, ...], Len(0, 0)] = ()
    lin_vel_scale: float | None = None
    ang_vel_scale: float | None = None
    dof_pos_scale: float | None = None
    dof_vel_scale: float | None = None
    commands_scale: tuple[float, ...] | None = None


def parse_rl_sar_config(section: dict[str, Any], path: Path) -> Deployment:
    """Convert `section`, the one top-level entry of the `config.yaml` at `path`.

    As in rl_sar, it overrides the robot's `base.yaml`, which is one directory above.
    """
    base_path = path.absolute().parent.parent / "base.yaml"
    if base_path.is_file():
        for base_section in read_yaml(base_path, numbers=True).values():
            section = (base_section if isinstance(base_section, dict) else {}) | section
    if not {"dt", "decimation"} <= section.keys():
        raise ValueError(f"dt and decimation must be in this file or in {base_path}")
    config = from_dict(_Config, section, path)
    joint_indices = get_joint_indices(config.joint_mapping)
    terms = [_make_term(name, config, joint_indices) for name in config.observations]
    if config.num_observations not in (None, frame_size := sum(term.size for term in terms)):
        shares = ", ".join(f"{term.name} {term.size}" for term in terms)
        raise ValueError(
            f"num_observations is {config.num_observations}, "
            f"but the observation terms add up to {frame_size} ({shares})"
        )
    return Deployment(
        project="rl_sar",
        groups=[ObservationGroup("obs", terms, config.observations_history_priority == "time")],
        repeats_first_frame=False,
        joint_indices=joint_indices,
        period_s=config.dt * config.decimation,
        kp_nm_rad=config.rl_kp,
        kd_nm_s_rad=config.rl_kd,
        commands=_JOYSTICK_RANGE,
        action_scale=config.action_scale,
        action_offset_rad=config.default_dof_pos,
        action_bounds=_get_action_bounds(config),
    )


def _make_term(name: str, config: _Config, joint_indices: Indices) -> Term:
    signal_indices = get_signal_indices(name, _SIGNAL_BY_TERM)
    scale = 1.0 if name in _UNSCALED_TERMS else getattr(config, f"{name}_scale")
    if scale is None:
        raise ValueError(f"observation term {name} needs the key {name}_scale")
    return Term(
        name,
        signal_indices[joint_indices] if name.startswith("dof_") else signal_indices,
        offset=config.default_dof_pos if name == "dof_pos" else 0.0,
        scale=scale,
        output_bounds=(-config.clip_obs, config.clip_obs),
        ages=config.observations_history or (0,),
    )


def _get_action_bounds(config: _Config) -> tuple[Values, Values]:
    low, high = config.clip_actions_lower, config.clip_actions_upper
    if not (low and high):
        return UNBOUNDED
    if not len(low) == len(high) == 12 or any(a > b for a, b in zip(low, high, strict=True)):
        raise ValueError(
            f"clip_actions_lower is {list(low)} and clip_actions_upper is {list(high)}; "
            "expected 12 values each, with no lower value above its upper value"
        )
    return low, high
