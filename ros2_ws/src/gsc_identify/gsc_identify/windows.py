"""Cut logs into 40 ms windows, and classify what supports the robot in each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.spatial.transform import Rotation

from gsc_core.jit.records import Flags, Floats, Indices
from gsc_core.robot.constants import GRAVITY_M_S2, JOINT_MAX_RAD, JOINT_MIN_RAD
from gsc_core.system.timing import STATE_S, TICK_S
from gsc_identify.dynamics import FOOT_HEIGHT, FOOT_LOAD, Interval
from gsc_identify.holdout import is_held_out
from gsc_identify.motion_log import MotionLog, compute_pd_torque_nm
from gsc_identify.parameters import ParameterSpace

_FRAMES_PER_INTERVAL, _INTERVALS_PER_WINDOW = 5, 4
FRAMES_PER_WINDOW = _FRAMES_PER_INTERVAL * _INTERVALS_PER_WINDOW
WINDOW_S = FRAMES_PER_WINDOW * STATE_S

# Noise in an acceleration biases the fit. Each term gets the same filter, so the equations hold.
_SMOOTHING_FRAMES = 3.0
_SLIDING_RAD_S, _RESTING_RAD_S = 0.04, 0.08  # a few times the noise of the joint speed
_LIMIT_MARGIN_RAD = 0.05
_MIN_MEAN_CALF_RAD = -2.55  # with its legs folded further, the robot may be lying on them
_SUPPORT_WINDOWS = 11  # over which the total load is averaged
_MAX_SUSPENDED_LOAD_N, _MIN_GROUND_LOAD_N = 25.0, 110.0  # the robot weighs 149 N
_MIN_TRUNK_HEIGHT_M = 0.15
_MIN_STANCE_LOAD_N, _MAX_SWING_LOAD_N, _MIN_SWING_HEIGHT_M = 20.0, 20.0, 0.02
_MIN_RESTING_FRAMES = 100
_DELAY_STEP_S = 0.005
_MAX_TORQUE_NOISE_NM, _MAX_SLOW_RAD_S2 = 0.04, 5.0  # in one window


@dataclass(frozen=True)
class Windows:
    """Each array has one row for each window."""

    intervals: Any  # (n, 4) `Interval`
    first_frame: Indices  # the row in its log
    is_held_out: Flags
    is_suspended: Flags
    is_on_feet: Flags  # only the feet support the robot
    is_leg_free: Flags  # (n, 4)
    is_leg_in_stance: Flags  # (n, 4)

    def __len__(self) -> int:
        return len(self.first_frame)

    @property
    def log_index(self) -> Indices:
        indices: Indices = self.intervals["log_index"][:, 0]
        return indices

    @property
    def is_joint_moving(self) -> Flags:
        is_moving: Flags = self.intervals["stillness"].mean(axis=1) < 0.3
        return is_moving

    def select(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls))
        )


def make_windows(log: MotionLog, log_index: int, space: ParameterSpace) -> Windows:
    """Return the windows of `log` in which the robot is suspended or on its feet."""
    count = (len(log.time_s) - 1) // FRAMES_PER_WINDOW
    intervals = _average_intervals(log, count, space.reference_delay_ms / 1000)
    intervals["log_index"] = log_index
    first_frame = FRAMES_PER_WINDOW * np.arange(count)
    errors = np.nan_to_num(space.compute_errors(space.nominal, intervals))
    loads_n, heights_m, q_rad = errors[..., FOOT_LOAD], errors[..., FOOT_HEIGHT], intervals["q"]

    is_usable = minimum_filter1d(log.is_valid, 3 * FRAMES_PER_WINDOW)[first_frame]
    is_usable &= (q_rad > JOINT_MIN_RAD + _LIMIT_MARGIN_RAD).all(axis=(1, 2))
    is_usable &= (q_rad < JOINT_MAX_RAD - _LIMIT_MARGIN_RAD).all(axis=(1, 2))
    is_usable &= q_rad[..., 2::3].mean(axis=(1, 2)) > _MIN_MEAN_CALF_RAD
    if len(log.commands.time_s):  # limp legs can rest on anything
        is_usable &= log.commands.get_active(log.time_s[first_frame])[:, 1].any(axis=1)
    leg_loads_n = uniform_filter1d(loads_n.mean(axis=1), _SUPPORT_WINDOWS, axis=0)
    is_suspended = (
        maximum_filter1d(np.abs(leg_loads_n.sum(axis=1)), _SUPPORT_WINDOWS) < _MAX_SUSPENDED_LOAD_N
    )
    intervals["is_suspended"] = is_suspended[:, None]
    is_on_feet = leg_loads_n.sum(axis=1) > _MIN_GROUND_LOAD_N
    is_on_feet &= heights_m.min(axis=2).max(axis=1) < -_MIN_TRUNK_HEIGHT_M
    is_on_feet &= log.orientation is not None

    clearance_m = heights_m - heights_m.min(axis=2, keepdims=True)
    is_in_swing = (np.abs(loads_n) < _MAX_SWING_LOAD_N) & (clearance_m > _MIN_SWING_HEIGHT_M)
    return Windows(
        intervals,
        first_frame,
        is_held_out(log.time_s[first_frame] - log.time_s[0]),
        is_suspended,
        is_on_feet,
        is_suspended[:, None] | (is_on_feet[:, None] & is_in_swing.all(axis=1)),
        is_on_feet[:, None] & (loads_n > _MIN_STANCE_LOAD_N).all(axis=1),
    ).select(is_usable & (is_suspended | is_on_feet))


def _average_intervals(log: MotionLog, window_count: int, delay_s: float) -> Any:
    frame_count = window_count * FRAMES_PER_WINDOW
    intervals: Any = np.zeros((window_count, _INTERVALS_PER_WINDOW), Interval.dtype())
    shape = (*intervals.shape, _FRAMES_PER_INTERVAL)

    def average_steps(values: Floats) -> Any:
        """Average `values`, each of which describes the time since the previous frame."""
        smoothed = gaussian_filter1d(values[1:], _SMOOTHING_FRAMES, axis=0)
        return smoothed[:frame_count].reshape(*shape, values.shape[1]).mean(axis=2)

    def find_midpoints(values: Floats) -> Floats:
        return (values + np.roll(values, 1, axis=0)) / 2

    def average_rates(values: Floats) -> Any:
        return average_steps(values - np.roll(values, 1, axis=0)) / STATE_S

    q_rad, dq_rad_s = find_midpoints(log.q_rad), find_midpoints(log.dq_rad_s)
    is_resting = np.abs(dq_rad_s) < _RESTING_RAD_S
    intervals["q"], intervals["dq"] = average_steps(q_rad), average_steps(dq_rad_s)
    intervals["ddq"] = average_rates(log.dq_rad_s)
    intervals["direction"] = average_steps(np.tanh(dq_rad_s / _SLIDING_RAD_S))
    intervals["stillness"] = average_steps(is_resting.astype(float))

    def average_commanded_nm(delay_s: float) -> Any:
        times_s = (log.time_s - ticks * TICK_S - delay_s for ticks in (1, 2))
        commands = map(log.commands.get_active, times_s)
        first_nm, second_nm = (compute_pd_torque_nm(each, q_rad, dq_rad_s) for each in commands)
        return average_steps(first_nm + second_nm) / 2

    if log.torque_nm is None:
        earlier_nm, later_nm = (average_commanded_nm(delay_s + k * _DELAY_STEP_S) for k in (-1, 1))
        intervals["torque_per_delay_nm_ms"] = (later_nm - earlier_nm) / (2e3 * _DELAY_STEP_S)
        intervals["torque_nm"] = average_commanded_nm(delay_s)
    else:  # each frame has the torque of its last tick, a quarter of a frame after its middle
        predicted_nm = _predict_reported_torque_nm(log, q_rad, dq_rad_s, delay_s)
        reported_nm, commanded_nm = (
            average_steps(torque_nm + find_midpoints(torque_nm)) / 2
            for torque_nm in (log.torque_nm, predicted_nm)
        )
        # In slow motion, the PD law gives the same torque with far less noise. That matters for
        # a calf's offset, of which 0.5 degrees changes the gravity torque by only 0.002 N m.
        is_equal = np.abs((commanded_nm - reported_nm).mean(axis=1)) < _MAX_TORQUE_NOISE_NM
        is_slow = np.abs(intervals["ddq"]).max(axis=1) < _MAX_SLOW_RAD_S2
        is_precise = (is_equal & is_slow)[:, None] & bool(len(log.commands.time_s))
        intervals["torque_nm"] = np.where(is_precise, commanded_nm, reported_nm)

    if log.orientation is None:
        intervals["orientation"][..., 0] = 1.0
        intervals["specific_force_m_s2"][..., 2] = GRAVITY_M_S2
        return intervals
    gyro_rad_s, specific_force_m_s2 = _remove_imu_biases(log, is_resting.all(axis=1))
    orientation = average_steps(find_midpoints(log.orientation))
    intervals["orientation"] = orientation / np.linalg.norm(orientation, axis=-1, keepdims=True)
    intervals["angular_velocity_rad_s"] = average_steps(find_midpoints(gyro_rad_s))
    intervals["angular_acceleration_rad_s2"] = average_rates(gyro_rad_s)
    intervals["specific_force_m_s2"] = average_steps(specific_force_m_s2)
    return intervals


def _predict_reported_torque_nm(
    log: MotionLog, q_rad: Floats, dq_rad_s: Floats, delay_s: float
) -> Floats:
    """Return the PD torque of each frame's last tick, from the mid-frame `q_rad` and `dq_rad_s`."""
    # The encoders' differences have less noise than `dq_rad_s`, but lead it by a constant time.
    rate_rad_s = np.diff(log.q_rad, axis=0, prepend=log.q_rad[:1]) / STATE_S
    ddq_rad_s2 = gaussian_filter1d(rate_rad_s, _SMOOTHING_FRAMES, axis=0, order=1) / STATE_S
    rows = np.flatnonzero(log.is_valid)[1:]
    difference_rad_s = (rate_rad_s - dq_rad_s)[rows]
    (lead_s,), *_ = np.linalg.lstsq(ddq_rad_s2[rows].reshape(-1, 1), difference_rad_s.ravel())
    commands = log.commands.get_active(log.time_s - TICK_S - delay_s)
    return compute_pd_torque_nm(commands, q_rad, rate_rad_s - lead_s * ddq_rad_s2)


def _remove_imu_biases(log: MotionLog, is_resting: Flags) -> tuple[Floats, Floats]:
    """Return the gyro's and the accelerometer's readings, corrected by those at rest.

    A Go2's accelerometer reads gravity about 3% low, which would otherwise be 0.5 kg of payload.
    """
    is_resting = is_resting & log.is_valid & (np.linalg.norm(log.gyro_rad_s, axis=1) < 0.05)
    if not (has_rested := is_resting.sum() >= _MIN_RESTING_FRAMES):
        is_resting = log.is_valid | ~log.is_valid.any()  # the mean acceleration is also near zero
    assert log.orientation is not None
    rotations = Rotation.from_quat(log.orientation[is_resting], scalar_first=True)
    up_axis, readings_m_s2 = rotations.apply((0, 0, 1), inverse=True), log.accelerometer_m_s2
    gain = np.mean(np.vecdot(up_axis, readings_m_s2[is_resting])) / GRAVITY_M_S2
    readings_m_s2 = readings_m_s2 / np.clip(gain, 0.8, 1.2)
    bias_m_s2 = np.mean(readings_m_s2[is_resting] - GRAVITY_M_S2 * up_axis, axis=0)
    gyro_bias_rad_s = log.gyro_rad_s[is_resting].mean(axis=0) if has_rested else 0.0
    return log.gyro_rad_s - gyro_bias_rad_s, readings_m_s2 - bias_m_s2
