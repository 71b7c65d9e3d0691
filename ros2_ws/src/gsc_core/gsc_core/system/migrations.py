"""Conversions of stored data from one format version to the next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class AddedField(NamedTuple):
    """A snapshot field that a migration adds, with a value instead of a byte offset."""

    dtype: str
    shape: list[int]
    value: float = 0


class ExtendedField(NamedTuple):
    """A snapshot vector that a migration pads with zeros."""

    dtype: str
    shape: list[int]
    offset: int
    stored_length: int


# The state of an adaptive controller, which format 1 does not have.
_ADAPTIVE_CPG_FIELDS = {
    "cpg.lift.stumble_level": AddedField("<f8", []),
    "cpg.lift.is_blocked": AddedField("|u1", [4]),
    "cpg.lift.stance_offset_m": AddedField("<f8", [4]),
    "cpg.stepping.weight": AddedField("<f8", []),
    "cpg.stepping.hold_s": AddedField("<f8", []),
    "cpg.stepping.velocity_b": AddedField("<f8", [3]),
    "cpg.stepping.cadence_scale": AddedField("<f8", []),
    "cpg.heading.measured_rad": AddedField("<f8", []),
    "cpg.heading.target_rad": AddedField("<f8", []),
    "cpg.heading.is_holding": AddedField("|b1", []),
    "cpg.body_pose.target": AddedField("<f8", [3]),
    "cpg.body_pose.current": AddedField("<f8", [3]),
}
_ADAPTIVE_SETTINGS = (
    *("action_lift_m", "reflex_lift_m", "max_lift_m", "reflex_height_m", "reflex_decay_s"),
    *("reflex_lead_rad", "reflex_softness", "reflex_cadence_rad_s", "slow_cadence_rad_s"),
    *("reflex_reach_m", "cadence_gain_rad_m", "step_speed_m_s", "heading_gain_1_s"),
)
_ADAPTIVE_SNAPSHOT_FIELDS = {
    "controller_config.controller.adaptive.enabled": AddedField("|b1", [], False),
    **{
        f"controller_config.controller.adaptive.{name}": AddedField("<f8", [], 0.0)
        for name in _ADAPTIVE_SETTINGS
    },
    "controller.supervisor.ticks_at_rest": AddedField("<i8", [], 0),
    "controller.balancing.leg_velocity_b": AddedField("<f8", [3], 0.0),
    "controller.balancing.is_holding": AddedField("|b1", [], False),
    "controller.balancing.settling_s": AddedField("<f8", [], 0.0),
    "controller.balancing.lie_down_wait_s": AddedField("<f8", [], 0.0),
    **{f"controller.{path}": field for path, field in _ADAPTIVE_CPG_FIELDS.items()},
}
_OBSERVATION_PATH, _OBSERVATION_LENGTHS = "controller.observation.values", (96, 101)
# The fields of gsc/tick that are zero for a format 1 bag, whose ticks end before `body_pose`.
ADDED_TICK_FIELDS = ("action_source", "body_pose", "body_pose_time_s")

_ADDED_REWARD_TERMS = (
    *("progress", "rest", "leg_contact", "stumble"),
    *("transport", "touchdown", "swing_clearance", "body_height"),
)
_ADDED_ENV_STATE_FIELDS = {
    **_ADAPTIVE_CPG_FIELDS,
    "traverse_velocity": AddedField("<f8", [3]),
    "randomization.push_force_w": AddedField("<f8", [3]),
    "randomization.calibration_error.is_active": AddedField("|b1", []),
    "randomization.calibration_error.joint_offset_rad": AddedField("<f8", [12]),
    "randomization.calibration_error.imu_orientation": AddedField("<f8", [4]),
    **{f"terms.{name}": AddedField("<f8", []) for name in _ADDED_REWARD_TERMS},
}

# Record fields by their name in format 1. A key "parent.name" applies only under that parent.
_CONTROLLER_FIELDS = {
    "disagreement_w": "innovation_w",
    "still_s": "stationary_s",
    "learned_s": "averaging_s",
    "forces": "force_observer",
    "estimator.feet": "foot_sensors",
    "offset_learned_s": "offset_averaging_s",
    "gain_learned_s": "gain_averaging_s",
    "mismatch_n2": "residual_n2",
    "landed": "touchdown",
    "foot_rise_w_m_s": "foot_velocity_z_w_m_s",
    "rhythm": "phase",
}
_SNAPSHOT_FIELDS = _CONTROLLER_FIELDS | {
    "tuning": "controller_config",
    "safeguards": "safety_limits",
    "hung": "suspended",
    "senses": "sensing",
    "operator": "remote",
    "disobedience_nm": "torque_tracking_error_nm",
    "stepping": "walking_weight",
    "frame_hazards": "frame_conditions",
    "hazards": "active_conditions",
    "armings": "arm_request_count",
    "last_refusal": "last_rejection",
    "number": "sequence_number",
    "cause": "fault_code",
    "fall_ahead": "slope_x",
    "fall_left": "slope_y",
    "share": "weight",
    "hung_check": "joint_test",
    "wanted": "requested_command",
    "allowed": "limited_command",
    "pause": "pause_reason",
    "actions_taken": "applied_action_count",
    "softness": "stiffness_reduction",
}
_ADDED_SNAPSHOT_FIELDS = {  # format 1 has no imported policies
    "controller_config.joint_target.period_ticks": AddedField("<i8", [], 0),
    "controller_config.joint_target.kp_nm_rad": AddedField("<f8", [12], 0.0),
    "controller_config.joint_target.kd_nm_s_rad": AddedField("<f8", [12], 0.0),
    "controller_config.calibration.joint_offset_rad": AddedField("<f8", [12], 0.0),
    "controller_config.calibration.imu_mounting_rad": AddedField("<f8", [3], 0.0),
    "controller_config.has_sweep": AddedField("|b1", [], False),
    "controller.joint_target.q_target": AddedField("<f8", [12], 0.0),
    "controller.joint_target.weight": AddedField("<f8", [], 0.0),
    "controller.joint_target.fade_out_s": AddedField("<f8", [], 0.0),
    "controller.joint_target.braking_s": AddedField("<f8", [], 0.0),
    "controller.joint_target.rest_s": AddedField("<f8", [], 0.0),
    # Format 1 has no recovery after a fall.
    "controller.recovery.phase": AddedField("<i8", [], 0),
    "controller.recovery.phase_s": AddedField("<f8", [], 0.0),
    "controller.recovery.held_s": AddedField("<f8", [], 0.0),
    "controller.recovery.stalled_s": AddedField("<f8", [], 0.0),
    "controller.recovery.attempt_count": AddedField("<i8", [], 0),
    "controller.recovery.upper_side": AddedField("<f8", [], 0.0),
}
_ENV_STATE_FIELDS = _CONTROLLER_FIELDS | {
    "plant": "randomization",
    "stream": "rng",
    "newest": "head_index",
    "steps_to_push": "steps_until_push",
    "steps": "step_count",
    "size2": "size_squared",
    "change2": "change_squared",
    "executed_change2": "executed_change_squared",
    "saturated": "saturated_count",
    "previous": "previous_step",
    "episode_stream": "episode_rng",
    "noise_stream": "noise_rng",
    "ended": "done",
    "tally": "metric_sums",
    "tracking_error2": "tracking_error_squared",
    "yaw_error2": "yaw_error_squared",
    "tilt2": "tilt_squared",
    "steady": "steady_state",
    "carried_n_m": "weight_distance_n_m",
    "action_change2": "action_change_squared",
    "support_rate2": "support_rate_squared",
    "vertical_acceleration2": "vertical_acceleration_squared",
}


def migrate_snapshot_layout_1(layout: dict[str, Any]) -> dict[str, Any]:
    """Rename the dotted field paths of a format 1 bag's snapshot, and add the new fields."""

    def rename_path(path: str) -> str:
        names = path.split(".")
        pairs = zip(["", *names], names, strict=False)
        return ".".join(_rename_field(parent, name, _SNAPSHOT_FIELDS) for parent, name in pairs)

    fields = {rename_path(path): field for path, field in layout.items()}
    old_length, new_length = _OBSERVATION_LENGTHS
    match fields.get(_OBSERVATION_PATH):
        case [dtype, [length], offset] if length == old_length:
            fields[_OBSERVATION_PATH] = ExtendedField(dtype, [new_length], offset, length)
    return _ADDED_SNAPSHOT_FIELDS | _ADAPTIVE_SNAPSHOT_FIELDS | fields


def migrate_checkpoint_1(payload: dict[str, Any]) -> dict[str, Any]:
    """Rename and add the fields of each rank's environment state in a format 1 checkpoint."""
    for collector in payload["state"].get("stage", {}).get("collectors", ()):
        env = collector["task"]
        env["walkers"] = _rename_nested_fields(env["walkers"], parent="")
        for path, (dtype, shape, value) in _ADDED_ENV_STATE_FIELDS.items():
            *parents, name = path.split(".")
            fields = env["walkers"]
            for parent in parents:
                fields = fields.setdefault(parent, {})
            fields[name] = np.full((len(env["observation"]), *shape), value, dtype)
    return payload


def _rename_nested_fields(fields: Any, parent: str) -> Any:
    if not isinstance(fields, dict):
        return fields
    return {
        _rename_field(parent, name, _ENV_STATE_FIELDS): _rename_nested_fields(value, name)
        for name, value in fields.items()
    }


def _rename_field(parent: str, name: str, new_names: Mapping[str, str]) -> str:
    return new_names.get(f"{parent}.{name}") or new_names.get(name, name)
