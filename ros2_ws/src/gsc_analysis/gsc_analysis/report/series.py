"""Downsample signals to several levels of detail, to keep a page small and legible at any zoom."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsc_analysis.gait.joints import reduce_to_peaks
from gsc_analysis.gait.trace import find_true_spans
from gsc_core.jit.records import Flags, Floats

SPANS_S = (60.0, 300.0, 2400.0)  # a view that is wider than one of these takes the next level
DETAIL_WINDOW_S = 2.0  # full resolution is kept this long before and after a highlight

_FINEST_S = 0.005
_COARSE_S = (0.5, 4.0, 32.0)
_TIME_STEP_S = 1e-4
_QUANTIZATION_LEVELS = 1000
_OUTLIER_FACTOR = 100.0  # values are clipped to this multiple of the 99th percentile


@dataclass(frozen=True, eq=False)
class PackedArray:
    """A quantised, delta-encoded array, stored as byte planes that compress well; see zoom.js."""

    data: bytes
    count: int
    base: float
    step: float


# x and y at each level, finest first. The last level also serves all wider views.
type Levels = list[tuple[PackedArray, PackedArray] | None]


def pack_array(values: Any, step: float | None = None) -> PackedArray:
    finite = np.isfinite(values)
    finite_values = values[finite].astype(np.float64)
    if step is None and len(finite_values):
        limit = _OUTLIER_FACTOR * max(np.percentile(np.abs(finite_values[::7]), 99), 1.0)
        finite_values = finite_values.clip(-limit, limit)
    base, maximum = (
        (float(finite_values.min()), float(finite_values.max()))
        if len(finite_values)
        else (0.0, 0.0)
    )
    step = max(step or (maximum - base) / _QUANTIZATION_LEVELS or 1.0, (maximum - base) / 2**48)
    quantized = np.zeros(len(values), np.int64)  # 0 stands for NaN
    quantized[finite] = np.rint((finite_values - base) / step) + 1
    deltas = np.diff(quantized, prepend=0)
    zigzag = (deltas << 1 ^ deltas >> 63).astype("<u8")  # keeps small negative deltas small
    plane_count = max((int(zigzag.max(initial=0)).bit_length() + 7) // 8, 1)
    data = zigzag.view(np.uint8).reshape(-1, 8)[:, :plane_count].T.tobytes()
    return PackedArray(data, len(values), base, step)


def pack_points(
    time_s: Any, values: Any, step: float | None = None
) -> tuple[PackedArray, PackedArray]:
    return pack_array(np.asarray(time_s), _TIME_STEP_S), pack_array(np.asarray(values), step)


def pack_step_line(
    time_s: Floats, flags: Flags, low: float = 0.0, high: float = 1.0
) -> tuple[PackedArray, PackedArray]:
    """Return the exact transitions of `flags` as a step line between `low` and `high`."""
    rows = np.column_stack(find_true_spans(flags)).ravel().clip(max=len(time_s) - 1)
    heights = np.tile([high, low], len(rows) // 2)
    return pack_points(np.r_[time_s[0], time_s[rows], time_s[-1]], np.r_[low, heights, low], 0.01)


class Downsampler:
    """Downsamples signals on one time base, to about `max_points` at the finest level."""

    def __init__(
        self, time_s: Floats, max_points: int, highlights_s: Sequence[float], duration_s: float
    ) -> None:
        finest = _find_bin_starts(time_s, _FINEST_S)
        if finest.sum() > max_points:
            in_detail = np.zeros(len(time_s), bool)
            for highlight_s in highlights_s:
                in_detail[
                    slice(
                        *time_s.searchsorted(
                            [highlight_s - DETAIL_WINDOW_S, highlight_s + DETAIL_WINDOW_S]
                        )
                    )
                ] = True
            in_detail &= finest
            remaining_points = max(max_points - in_detail.sum(), max_points // 2)
            covered_s = np.minimum(np.diff(time_s), 1.0).sum()
            self.resolution_s = float(covered_s / remaining_points)
            finest = in_detail | _find_bin_starts(time_s, self.resolution_s)
        else:
            self.resolution_s = _FINEST_S
        widths_s = [
            width for width, span_s in zip(_COARSE_S, SPANS_S, strict=True) if duration_s > span_s
        ]
        self._starts = [
            np.flatnonzero(is_start)
            for is_start in (finest, *(_find_bin_starts(time_s, w) for w in widths_s))
        ]
        self._counts = [np.diff(starts, append=len(time_s)) for starts in self._starts]
        self._x = [pack_array(means, _TIME_STEP_S) for means in self._compute_bin_means(time_s)]

    def downsample_mean(self, values: Any, first_level: int = 0) -> Levels:
        """Return the bin means of `values` at each level; levels below `first_level` are None."""
        means = self._compute_bin_means(values, first_level)
        return [None] * first_level + list(
            zip(self._x[first_level:], map(pack_array, means), strict=True)
        )

    def downsample(
        self, reducer: np.ufunc, values: Any, step: float | None = None, first_level: int = 0
    ) -> Levels:
        reduced = (
            pack_array(reducer.reduceat(values, starts), step)
            for starts in self._starts[first_level:]
        )
        return [None] * first_level + list(zip(self._x[first_level:], reduced, strict=True))

    def downsample_peak(self, values: Any) -> Levels:
        """Return the value of the largest magnitude in each bin, at each level."""
        peaks = (pack_array(reduce_to_peaks(values, starts)) for starts in self._starts)
        return list(zip(self._x, peaks, strict=True))

    def _compute_bin_means(self, values: Any, first_level: int = 0) -> list[Any]:
        levels = zip(self._starts[first_level:], self._counts[first_level:], strict=True)
        return [
            np.add.reduceat(values, starts, dtype=np.float64) / counts for starts, counts in levels
        ]


class ArrayStore:
    """Stores each of a page's arrays once."""

    def __init__(self) -> None:
        self._indices: dict[PackedArray, int] = {}

    def register_levels(self, levels: Levels) -> list[list[int] | None]:
        indices = self._indices
        return [
            [indices.setdefault(array, len(indices)) for array in level] if level else None
            for level in levels
        ]

    def to_dict(self) -> dict[str, Any]:
        arrays, offset = [], 0
        for array in self._indices:
            arrays.append([offset, len(array.data), array.count, array.base, array.step])
            offset += len(array.data)
        deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
        data = deflater.compress(b"".join(array.data for array in self._indices)) + deflater.flush()
        return {"arrays": arrays, "data": base64.b64encode(data).decode(), "spans": SPANS_S}


def _find_bin_starts(time_s: Floats, width_s: float) -> Flags:
    """Return whether each sample of `time_s` starts a new bin of `width_s`."""
    return np.diff(np.floor(time_s / width_s + 1e-6), prepend=-np.inf) > 0
