"""Builds the policy's observation, identically in training and deployment.

The paper's 68 values (section 2.3.1) come first. A steering controller appends more of its state.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated

import numpy as np

from gsc_core.config.schema import Positive, Settings
from gsc_core.controller.cpg import FieldLayout
from gsc_core.controller.cpg_state import CpgState, get_stepping_weight
from gsc_core.controller.drive import DRIVE_SIZE
from gsc_core.controller.settings import ControllerSettings
from gsc_core.controller.steering import STEERING_SIZE
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats32, Record, Vector
from gsc_core.robot.state import BodyState

_PAPER_LAYOUT = (
    ("linear_velocity_b", 3),
    ("angular_velocity_b", 3),
    ("gravity_b", 3),
    ("command", 3),
    ("joint_position", 12),
    ("joint_velocity", 12),
    ("previous_action", DRIVE_SIZE),
    ("contact", 4),
    ("sin_phase", 4),
    ("cos_phase", 4),
    ("radius", 4),
    ("cadence", 4),
)
_STEERING_LAYOUT = (
    ("previous_steering_action", STEERING_SIZE),
    ("joint_target", 12),
    ("ramped_command", 3),
    ("trim", 3),
    ("incline", 2),
)
_ADAPTIVE_LAYOUT = (("stumble_level", 1), ("stepping", 1), ("body_pose", 3))
_BODY_POSE_SCALES = (10.0, 4.0, 4.0)
(
    LINEAR_VELOCITY_INDEX,
    ANGULAR_VELOCITY_INDEX,
    GRAVITY_INDEX,
    COMMAND_INDEX,
    JOINT_POSITION_INDEX,
    JOINT_VELOCITY_INDEX,
    PREVIOUS_ACTION_INDEX,
    CONTACT_INDEX,
    SIN_PHASE_INDEX,
    COS_PHASE_INDEX,
    RADIUS_INDEX,
    CADENCE_INDEX,
    PREVIOUS_STEERING_ACTION_INDEX,
    JOINT_TARGET_INDEX,
    RAMPED_COMMAND_INDEX,
    TRIM_INDEX,
    INCLINE_INDEX,
    STUMBLE_LEVEL_INDEX,
    STEPPING_INDEX,
    BODY_POSE_INDEX,
    MAX_OBSERVATION_SIZE,
) = accumulate((size for _, size in _PAPER_LAYOUT + _STEERING_LAYOUT + _ADAPTIVE_LAYOUT), initial=0)


def get_observation_layout(settings: ControllerSettings) -> FieldLayout:
    steering = _STEERING_LAYOUT if settings.steering.enabled else ()
    return _PAPER_LAYOUT + steering + (_ADAPTIVE_LAYOUT if settings.adaptive.enabled else ())


def get_observation_size(settings: ControllerSettings) -> int:
    return sum(size for _, size in get_observation_layout(settings))


@dataclass(frozen=True)
class ObservationScales(Settings, Record):
    """Holds the scale factors and centres that normalise the observation.

    The first four are the paper's. The others bring their fields to about unit magnitude.
    """

    linear_velocity: Positive = 2.0
    angular_velocity: Positive = 0.25
    joint_position: Positive = 1.0
    joint_velocity: Positive = 0.05
    previous_action: Positive = 0.25
    radius: Positive = 2.0
    cadence: Positive = 0.1
    leg_pose_centre_rad: Annotated[tuple[float, float, float], np.dtype(("f8", 3))] = (0, 0.8, -1.6)
    radius_centre: float = 1.5
    cadence_centre_rad_s: float = 19.0
    tilt: Positive = 1.0  # scales the x and y components of gravity
    joint_target: Positive = 2.0


@kernel
def write_observation(
    cpg: CpgState,
    settings: ControllerSettings,
    body: BodyState,
    command: Vector,
    scales: ObservationScales,
    out: Floats32,
) -> None:
    """Write the observation to the first `get_observation_size(settings)` elements of `out`.

    Call it directly after `update_measurements`. `command` is vx, vy and yaw rate.
    """
    steering_enabled = settings.steering.enabled
    for axis in range(3):
        out[LINEAR_VELOCITY_INDEX + axis] = body.linear_velocity_b[axis] * scales.linear_velocity
        out[ANGULAR_VELOCITY_INDEX + axis] = body.angular_velocity_b[axis] * scales.angular_velocity
        out[GRAVITY_INDEX + axis] = cpg.feedback.gravity_b[axis] * get_gravity_scale(scales, axis)
        out[COMMAND_INDEX + axis] = command[axis] * _get_twist_scale(scales, axis)
    for joint in range(12):
        # The tracking error is proportional to the servo torque, which indicates ground contact.
        reference_rad = (
            cpg.q_target[joint] if steering_enabled else scales.leg_pose_centre_rad[joint % 3]
        )
        out[JOINT_POSITION_INDEX + joint] = (body.q[joint] - reference_rad) * scales.joint_position
        out[JOINT_VELOCITY_INDEX + joint] = body.dq[joint] * scales.joint_velocity
    for i in range(DRIVE_SIZE):
        out[PREVIOUS_ACTION_INDEX + i] = cpg.drive.action[i] * scales.previous_action
    stepping = get_stepping_weight(cpg, settings)  # a policy at rest observes no rhythm
    for leg in range(4):
        out[CONTACT_INDEX + leg] = 1.0 if cpg.feedback.contact[leg] else 0.0
        out[SIN_PHASE_INDEX + leg] = stepping * cpg.phase.sin_phase[leg]
        out[COS_PHASE_INDEX + leg] = stepping * cpg.phase.cos_phase[leg]
        out[RADIUS_INDEX + leg] = (cpg.drive.radius[leg] - scales.radius_centre) * scales.radius
        cadence_rad_s = cpg.drive.cadence_rad_s[leg] - scales.cadence_centre_rad_s
        out[CADENCE_INDEX + leg] = cadence_rad_s * scales.cadence
    if steering_enabled:
        _write_steering_observation(cpg, scales, out)
    if settings.adaptive.enabled:
        out[STUMBLE_LEVEL_INDEX], out[STEPPING_INDEX] = cpg.lift.stumble_level, stepping
        for axis in range(3):
            out[BODY_POSE_INDEX + axis] = cpg.body_pose.current[axis] * _BODY_POSE_SCALES[axis]


@kernel
def get_gravity_scale(scales: ObservationScales, axis: int) -> float:
    return scales.tilt if axis < 2 else 1.0


@kernel
def _get_twist_scale(scales: ObservationScales, axis: int) -> float:
    return scales.linear_velocity if axis < 2 else scales.angular_velocity


@kernel
def _write_steering_observation(cpg: CpgState, scales: ObservationScales, out: Floats32) -> None:
    for i in range(STEERING_SIZE):
        out[PREVIOUS_STEERING_ACTION_INDEX + i] = cpg.steering.action[i] * scales.previous_action
    for joint in range(12):
        target_rad = cpg.q_target[joint] - scales.leg_pose_centre_rad[joint % 3]
        out[JOINT_TARGET_INDEX + joint] = target_rad * scales.joint_target
    for axis in range(3):
        out[RAMPED_COMMAND_INDEX + axis] = cpg.steering.command[axis] * _get_twist_scale(
            scales, axis
        )
        out[TRIM_INDEX + axis] = cpg.steering.trim[axis] * _get_twist_scale(scales, axis)
    for axis in range(2):
        out[INCLINE_INDEX + axis] = cpg.balance.incline[axis] * scales.tilt
