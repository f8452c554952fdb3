"""Small operations on series over time, shared by reactions and reflexes."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

# An even grid over a very uneven trace could be any size.
_MAX_GRID = 5_000_000


def even_grid(times: NDArray) -> NDArray:
    """Return evenly spaced times from the first frame to the last, at the usual frame rate."""
    steps = round((times[-1] - times[0]) / float(np.median(np.diff(times))))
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
