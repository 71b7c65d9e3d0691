"""Calibrates each foot sensor against the torque-based load, and fuses the two.

Offset and gain differ by foot and drift, and a sensor may be dead or stuck. The sensor's weight is
therefore at most 0.5, and decreases as its residual grows.
"""

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import PerLeg, Record
from gsc_core.jit.scalar import apply_low_pass_with_dt, clip

MAX_OFFSET_COUNTS = 100.0
_MIN_COUNTS_PER_N, _MAX_COUNTS_PER_N = 0.1, 3.0

_UNLOADED_N, _LOADED_N = 8.0, 25.0
_MIN_UNLOADED_S = 0.03
_MAX_AVERAGING_S = 1.0
_HALF_WEIGHT_RESIDUAL_N = 20.0  # the residual at which the sensor's weight is halved
_RESIDUAL_LAG_S = 0.5


class FootSensorCalibration(Record):
    offset_counts: PerLeg
    counts_per_n: PerLeg
    unloaded_s: PerLeg  # duration of the current unloaded interval
    offset_averaging_s: PerLeg
    gain_averaging_s: PerLeg
    residual_n2: PerLeg  # mean square of sensor load minus torque-based load, while loaded


@kernel
def fuse_foot_load_n(
    sensors: FootSensorCalibration, leg: int, counts: float, load_n: float, dt_s: float
) -> float:
    """Update the calibration of `leg`, and fuse its `counts` with the torque-based `load_n`."""
    _update_calibration(sensors, leg, counts, load_n, dt_s)
    if not sensors.gain_averaging_s[leg]:
        return load_n
    residual_n: float = (counts - sensors.offset_counts[leg]) / sensors.counts_per_n[leg] - load_n
    if load_n > _LOADED_N:
        sensors.residual_n2[leg] = apply_low_pass_with_dt(
            dt_s, sensors.residual_n2[leg], residual_n**2, _RESIDUAL_LAG_S
        )
    normalised_residual: float = (
        max(sensors.residual_n2[leg], residual_n**2) / _HALF_WEIGHT_RESIDUAL_N**2
    )
    return load_n + 0.5 * residual_n / (1.0 + normalised_residual**2)


@kernel
def _update_calibration(
    sensors: FootSensorCalibration, leg: int, counts: float, load_n: float, dt_s: float
) -> None:
    if not dt_s:
        return
    sensors.unloaded_s[leg] = sensors.unloaded_s[leg] + dt_s if load_n < _UNLOADED_N else 0.0
    if sensors.unloaded_s[leg] > _MIN_UNLOADED_S:
        sensors.offset_averaging_s[leg] = min(
            sensors.offset_averaging_s[leg] + dt_s, _MAX_AVERAGING_S
        )
        offset = apply_low_pass_with_dt(
            dt_s, sensors.offset_counts[leg], counts, sensors.offset_averaging_s[leg]
        )
        sensors.offset_counts[leg] = clip(offset, -MAX_OFFSET_COUNTS, MAX_OFFSET_COUNTS)
    elif load_n > _LOADED_N and sensors.offset_averaging_s[leg]:
        sensors.gain_averaging_s[leg] = min(sensors.gain_averaging_s[leg] + dt_s, _MAX_AVERAGING_S)
        measured_gain = (counts - sensors.offset_counts[leg]) / load_n
        gain = apply_low_pass_with_dt(
            dt_s, sensors.counts_per_n[leg], measured_gain, sensors.gain_averaging_s[leg]
        )
        sensors.counts_per_n[leg] = clip(gain, _MIN_COUNTS_PER_N, _MAX_COUNTS_PER_N)
