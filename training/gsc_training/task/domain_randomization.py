"""Domain randomization of mass, motors, delays and pushes."""

import math
from typing import Annotated

import numpy as np

from gsc_core.controller.settings import ServoSettings
from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import Floats, PerJoint, Record, Vector
from gsc_core.jit.scalar import copy_array
from gsc_core.jit.vector import compute_heading_rad
from gsc_core.metrics.gait_quality import ROBOT_MASS_KG
from gsc_core.robot.constants import SPEED_LIMIT_RAD_S
from gsc_core.robot.state import BodyState
from gsc_core.system.timing import ACTION_S, TICK_S
from gsc_sim.engines.base import GroundTruth, ResetState
from gsc_sim.go2.motors import limit_torque_nm
from gsc_sim.rng import RngState, sample_bernoulli, sample_uniform
from gsc_training.task.calibration_error import CalibrationError, sample_calibration_error
from gsc_training.task.settings import MAX_ACTUATOR_DELAY_S, EpisodeSettings

_DELAY_LINE_TICKS = round(MAX_ACTUATOR_DELAY_S / TICK_S) + 1
_DERATING_SPEED_FRACTION = 0.7  # of a motor's speed limit


class DomainRandomization(Record):
    """The sampled dynamics, actuator delay line and push timer of one environment."""

    rng: RngState  # separate, so that these samples do not affect commands or poses
    friction: float
    added_mass_kg: float
    policy_delay_ticks: int
    actuator_delay_ticks: int
    targets_rad: Annotated[Floats, np.dtype(("f8", (_DELAY_LINE_TICKS, 12)))]  # ring buffer
    head_index: int
    steps_until_push: int  # at most 0 during a push
    push_force_w: Vector  # N
    calibration_error: CalibrationError


@kernel
def sample_dynamics(
    randomization: DomainRandomization, episode: EpisodeSettings, reset_state: ResetState
) -> None:
    """Sample the dynamics; `reset_state` must already hold its pose, friction and added mass."""
    rng = randomization.rng
    randomization.friction, randomization.added_mass_kg = (
        reset_state.friction,
        reset_state.added_mass_kg,
    )
    for axis in range(3):
        mean_m = episode.mean_centre_of_mass_shift_m[axis]
        shift_m = episode.centre_of_mass_shift_m[axis]
        reset_state.centre_of_mass_shift_b[axis] = mean_m + sample_uniform(rng, -shift_m, shift_m)
    for joint in range(12):
        reset_state.motor_error[joint] = _sample_range(rng, episode.motor_strength) - 1.0
        friction_scale = _sample_range(rng, episode.joint_friction_share)
        reset_state.joint_friction_nm[joint] = friction_scale * episode.joint_friction_nm[joint]
    randomization.policy_delay_ticks = round(_sample_range(rng, episode.policy_delay_s) / TICK_S)
    randomization.actuator_delay_ticks = round(
        _sample_range(rng, episode.actuator_delay_s) / TICK_S
    )
    randomization.head_index = 0
    for tick in range(randomization.actuator_delay_ticks + 1):
        copy_array(reset_state.q, randomization.targets_rad[tick])
    sample_calibration_error(randomization.calibration_error, episode, rng)
    _schedule_push(randomization, episode)


@kernel
def get_total_mass_kg(randomization: DomainRandomization) -> float:
    return ROBOT_MASS_KG + randomization.added_mass_kg


@kernel
def compute_delayed_drive(
    randomization: DomainRandomization, q_target: PerJoint, kp_nm_rad: float, drive_nm: PerJoint
) -> None:
    """Append `q_target` to the delay line, and compute `drive_nm` from the delayed target."""
    length = randomization.actuator_delay_ticks + 1
    randomization.head_index = (randomization.head_index + 1) % length
    copy_array(q_target, randomization.targets_rad[randomization.head_index])
    delayed_rad = randomization.targets_rad[(randomization.head_index + 1) % length]
    offset_rad = randomization.calibration_error.joint_offset_rad
    for joint in range(12):
        drive_nm[joint] = kp_nm_rad * (delayed_rad[joint] - offset_rad[joint])


@kernel
def limit_motor_speed(
    servo: ServoSettings, body: BodyState, elapsed_s: float, drive_nm: PerJoint
) -> None:
    """Limit `drive_nm` so that the torque of a fast joint falls to zero at its speed limit.

    This approximates the torque-speed curve for a `body` that is `elapsed_s` old. A joint that is
    slow in `body` can still exceed its limit before the next update.
    """
    for joint in range(12):
        dq, limit_rad_s = body.dq[joint], SPEED_LIMIT_RAD_S[joint]
        if abs(dq) > _DERATING_SPEED_FRACTION * limit_rad_s:
            bound_nm = servo.kp_nm_rad * (body.q[joint] + dq * elapsed_s)
            bound_nm += servo.kd_nm_s_rad * math.copysign(limit_rad_s, dq)
            if (drive_nm[joint] - bound_nm) * dq > 0.0:
                drive_nm[joint] = bound_nm


@kernel
def apply_torque_speed_curve(servo: ServoSettings, body: BodyState, drive_nm: Floats) -> None:
    """Limit `drive_nm`, of shape (ticks, 12), by the virtual Go2's torque-speed curve at `body`.

    This is exact, but stable only if `body` is at most one state frame old.
    """
    for joint in range(12):
        dq = body.dq[joint]
        for tick in range(len(drive_nm)):
            torque_nm = (
                drive_nm[tick, joint] - servo.kp_nm_rad * body.q[joint] - servo.kd_nm_s_rad * dq
            )
            drive_nm[tick, joint] += limit_torque_nm(joint, torque_nm, dq) - torque_nm


@kernel
def compute_push_wrench(
    randomization: DomainRandomization,
    episode: EpisodeSettings,
    truth: GroundTruth,
    wrench_w: Floats,
) -> None:
    """Write the push force to `wrench_w`, or zero if no push is scheduled for this step.

    A push lasts `push_duration_s`, and would change a free body's velocity by `push_m_s`.
    """
    wrench_w[0], wrench_w[1] = 0.0, 0.0
    randomization.steps_until_push -= 1
    if randomization.steps_until_push > 0:
        return
    step_count = round(episode.push_duration_s / ACTION_S)
    if randomization.steps_until_push == 0:
        _sample_push(randomization, episode, truth, step_count * ACTION_S)
    wrench_w[0], wrench_w[1] = randomization.push_force_w[0], randomization.push_force_w[1]
    if randomization.steps_until_push <= 1 - step_count:
        _schedule_push(randomization, episode)


@kernel
def _sample_push(
    randomization: DomainRandomization,
    episode: EpisodeSettings,
    truth: GroundTruth,
    duration_s: float,
) -> None:
    sign = 1.0 if sample_bernoulli(randomization.rng, 0.5) else -1.0
    bearing_rad = sign * _sample_range(randomization.rng, episode.push_bearing_rad)
    bearing_rad += compute_heading_rad(truth.body.orientation)
    impulse_n_s = get_total_mass_kg(randomization) * _sample_range(
        randomization.rng, episode.push_m_s
    )
    randomization.push_force_w[0] = impulse_n_s / duration_s * math.cos(bearing_rad)
    randomization.push_force_w[1] = impulse_n_s / duration_s * math.sin(bearing_rad)


@kernel
def _schedule_push(randomization: DomainRandomization, episode: EpisodeSettings) -> None:
    interval_s = _sample_range(randomization.rng, episode.push_interval_s)
    randomization.steps_until_push = max(round(interval_s / ACTION_S), 1)


@kernel
def _sample_range(rng: RngState, bounds: tuple[float, float]) -> float:
    return sample_uniform(rng, bounds[0], bounds[1])
