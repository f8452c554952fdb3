"""The detector of Sokolova et al. (PLoS ONE 16(10): e0258390, 2021)."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy  # Loads `scipy.signal` on first use, which takes half a second.
from numpy.typing import NDArray

from napari_pupil.reactions.reaction import Detection, Reaction
from napari_pupil.reactions.settings import DetectorSettings
from napari_pupil.reactions.trace import Trace
from napari_pupil.signals import even_grid

# The paper gives no order. Higher ones ring after a step, and each ripple becomes a candidate.
ORDER = 2
# Far below a pixel, and far above the filter's rounding errors on a flat signal.
_NO_CHANGE_PX = 1e-4


def detect_extrema(trace: Trace, settings: DetectorSettings) -> Detection:
    pupil_filtered, limbus_filtered = np.full((2, len(trace.times)), np.nan)
    filtered, obstacles = [], []
    for where in trace.included_parts():
        part = trace[where]
        if obstacle := _why_not_filterable(part, settings.cutoff_hz):
            obstacles.append(obstacle)
            continue
        grid = even_grid(part.times)
        widths = fill_gaps(part, grid)
        smooth = low_pass(widths, grid[1] - grid[0], settings.cutoff_hz)
        filtered.append((part, grid, widths, smooth))
        pupil_filtered[where], limbus_filtered[where] = (
            np.interp(part.times, grid, signal) for signal in smooth
        )
    reactions: list[Reaction] = []
    if filtered:
        pupil, limbus = np.median(np.hstack([widths for _, _, widths, _ in filtered]), axis=1)
        threshold = max(settings.delta * (limbus - pupil), _NO_CHANGE_PX)
        for part, grid, _, smooth in filtered:
            reactions += _between_extremes(part, grid, smooth, threshold, settings)
    message = obstacles[0] if obstacles else ""
    if obstacles and filtered:
        message = f"Some stretches between exclusions were not searched. {message}"
    return Detection(reactions, pupil_filtered, limbus_filtered, message)


def _why_not_filterable(trace: Trace, cutoff_hz: float) -> str:
    if not trace.valid.any():
        return "No frame has a measured pupil inside a measured limbus."
    if trace.duration_s < 1 / cutoff_hz:
        return (
            f"Too short to filter: a cut-off of {cutoff_hz:g} Hz needs {1 / cutoff_hz:.3g} s, and "
            f"there are {trace.duration_s:.1f} s. The measurements are kept."
        )
    if (len(even_grid(trace.times)) - 1) / trace.duration_s <= 2 * cutoff_hz:
        return (
            f"The frames are too far apart for a cut-off of {cutoff_hz:g} Hz: choose a lower one."
        )
    return ""


def fill_gaps(trace: Trace, grid: NDArray) -> NDArray:
    """Pupil and limbus widths on the grid: the last good value, or at the start the first."""
    half_step = (grid[1] - grid[0]) / 2
    last_good = np.searchsorted(trace.times[trace.valid], grid + half_step, side="right") - 1
    widths = np.stack([trace.pupil_width, trace.limbus_width])
    return widths[:, trace.valid][:, np.maximum(last_good, 0)]


def low_pass(signals: NDArray, step_s: float, cutoff_hz: float) -> NDArray:
    """Butterworth, forwards and backwards.

    Notes
    -----
    The ends are mirrored over three periods. SciPy's own padding is a few samples, which pins the
    curve to the first frame, and turns one bad frame there into a reaction.
    """
    sections = scipy.signal.butter(ORDER, cutoff_hz, fs=1 / step_s, output="sos")
    padding = min(round(3 / cutoff_hz / step_s), signals.shape[-1] - 1)
    return scipy.signal.sosfiltfilt(sections, signals, padtype="even", padlen=padding)


def _between_extremes(
    trace: Trace, grid: NDArray, smooth: NDArray, threshold: float, settings: DetectorSettings
) -> Iterator[Reaction]:
    pupil, limbus = smooth
    # Method B is turned over, so that both signals fall when the pupil narrows.
    signal = pupil if settings.signal == "pupil" else pupil - limbus
    peaks, troughs = (scipy.signal.find_peaks(sign * signal)[0] for sign in (1, -1))
    extremes = np.unique([0, *peaks, *troughs, len(signal) - 1])
    step_s = grid[1] - grid[0]
    for start, end in pairwise(extremes):
        change = signal[end] - signal[start]
        if abs(change) < threshold:
            continue
        first = np.searchsorted(trace.times, grid[start] + step_s / 2) - 1
        last = np.searchsorted(trace.times, grid[end] - step_s / 2)
        size = float(abs(pupil[end] / limbus[end] - pupil[start] / limbus[start]))
        yield Reaction(
            start_s=float(trace.times[first]),
            end_s=float(trace.times[last]),
            start_frame=int(trace.frames[first]),
            end_frame=int(trace.frames[last]),
            direction="constriction" if change < 0 else "dilation",
            size=size,
            strength=settings.strength(size),
            unclear=bool(trace.valid[first : last + 1].sum() < (end - start + 1) / 2),
        )
