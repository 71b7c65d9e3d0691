"""Decides which foot sensors to report as failed. The controller does not use the result.

A dead or stuck sensor does not vary with the load. Only steps show that: at rest the load is
constant, and while the robot stands up, a knee can carry the load instead of the foot.
"""

from gsc_core.jit.kernel import kernel
from gsc_core.jit.records import PerLeg, Record
from gsc_core.jit.scalar import apply_low_pass_with_dt

_LAG_S = 0.6
_MIN_COUNTS_PER_N = 0.05  # half the minimum gain of a working sensor
_MIN_VARIANCE_N2 = 200.0  # about half of the slowest trot's


class FootSensorResponse(Record):
    """Exponentially weighted moments of each foot's load and sensor reading."""

    mean_load_n: PerLeg
    mean_counts: PerLeg
    variance_n2: PerLeg
    covariance_counts_n: PerLeg


@kernel
def update_sensor_response(
    response: FootSensorResponse,
    leg: int,
    counts: float,
    load_n: float,
    is_walking: bool,
    dt_s: float,
) -> None:
    """Add `counts` and `load_n` to the means of `leg`, and while walking to its other moments."""
    deviation_n = load_n - response.mean_load_n[leg]
    deviation_counts = counts - response.mean_counts[leg]
    response.mean_load_n[leg] += deviation_n * dt_s / _LAG_S
    response.mean_counts[leg] += deviation_counts * dt_s / _LAG_S
    if not is_walking:
        return
    response.variance_n2[leg] = apply_low_pass_with_dt(
        dt_s, response.variance_n2[leg], deviation_n**2, _LAG_S
    )
    response.covariance_counts_n[leg] = apply_low_pass_with_dt(
        dt_s, response.covariance_counts_n[leg], deviation_n * deviation_counts, _LAG_S
    )


@kernel
def has_sensor_failed(response: FootSensorResponse, leg: int) -> bool:
    """Return whether the load on `leg` has varied, and its sensor's reading has not followed."""
    variance_n2 = response.variance_n2[leg]
    is_responsive = response.covariance_counts_n[leg] > _MIN_COUNTS_PER_N * variance_n2
    return bool(variance_n2 > _MIN_VARIANCE_N2 and not is_responsive)
