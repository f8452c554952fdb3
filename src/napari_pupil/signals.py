"""Small operations on series over time, shared by reactions and reflexes."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

# An even grid over a very uneven trace could be any size.
_MAX_GRID = 5_000_000


def frame_step(times: NDArray) -> float:
    """Return the usual time from one frame to the next, or 1 for a single frame."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1.0


def even_grid(times: NDArray) -> NDArray:
    """Return evenly spaced times from the first frame to the last, at the usual frame rate."""
    steps = round((times[-1] - times[0]) / frame_step(times))
    # Containers round time stamps, and the median step with them.
    if steps < 1.1 * len(times):
        steps = len(times) - 1
    return np.linspace(times[0], times[-1], min(steps, _MAX_GRID) + 1)


def runs(flags: NDArray) -> list[tuple[int, int]]:
    """Find where each run of true values starts, and where it stops (one past its end)."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def nearest(times: NDArray, time_s: float) -> int:
    """Return the index of the frame that is nearest to a time."""
    after = min(int(np.searchsorted(times, time_s)), len(times) - 1)
    before = max(after - 1, 0)
    return before if time_s - times[before] < times[after] - time_s else after


def flagged_spans(times: NDArray, flags: NDArray) -> list[tuple[float, float]]:
    """Return when each run of flagged frames starts, and when the frame after it does."""
    return [(times[start], times[min(stop, len(times) - 1)]) for start, stop in runs(flags)]


def odd_window(span: float, fewest: int = 1, most: float = math.inf) -> int:
    """Return how many samples a centred window has, if its ends are about `span` steps apart."""
    return int(min(max(2 * round(span / 2) + 1, fewest), most))


def running_percentile(
    values: NDArray,
    window: int,
    percentile: float = 50,
    ends: Literal["reflect", "edge"] = "reflect",
) -> NDArray:
    """Filter with a running median or another percentile. `ends` is a mode of `numpy.pad`.

    The values are padded here, because SciPy's own padding gives wrong results, and in some
    versions crashes, if the window is longer than the values.
    """
    if not len(values):
        return values
    padded = np.pad(values, window, ends)
    return ndimage.percentile_filter(padded, percentile, window)[window:-window]


# The next two are in `scipy.signal` too, but loading that doubles the time that a command takes to
# start. The tests compare them.


def find_peaks(values: NDArray, reach: int, depth: float = 0.5) -> tuple[NDArray, ...]:
    """Return the indices of the peaks, their prominences, and their left and right edges.

    It looks `reach` samples to each side. An edge lies `depth` times the prominence below its peak.
    """
    moves = np.flatnonzero(rises := np.diff(values))
    is_top = (rises[moves[:-1]] > 0) & (rises[moves[1:]] < 0)
    peaks = (moves[:-1][is_top] + 1 + moves[1:][is_top]) // 2
    padded = np.pad(values.astype(float), reach, constant_values=np.inf)
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)[peaks]
    # By side, peak and distance from the peak: how far below the peak the series lies.
    falls = values[peaks, None] - np.stack([around[:, reach::-1], around[:, reach:]])
    falls[np.logical_or.accumulate(falls < 0, axis=2)] = 0
    prominences = falls.max(axis=2).min(axis=0)
    far = np.argmax(falls >= depth * prominences[:, None], axis=2, keepdims=True)
    outer, inner = (np.take_along_axis(falls, at, 2)[..., 0] for at in (far, (far - 1).clip(0)))
    widths = far[..., 0] - (outer - depth * prominences) / np.where(outer > inner, outer - inner, 1)
    return peaks, prominences, peaks - widths[0], peaks + widths[1]


def savitzky_golay(values: NDArray, window: int, derivative: int, step: float) -> NDArray:
    """Fit a parabola in a window round each value, and return it or a derivative of it there."""
    powers = np.vander(np.arange(window) - window // 2, 3, increasing=True)
    weights = np.linalg.pinv(powers)[derivative] * math.factorial(derivative) / step**derivative
    return ndimage.correlate1d(values, weights, mode="nearest")
