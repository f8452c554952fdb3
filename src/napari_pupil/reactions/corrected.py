"""Detect reactions in a trace that people have corrected.

The step at either end of a correction is no evidence of a reaction, and neither is a correction
that is the same in all its frames. So the model's own trace is searched, and its reactions stand
wherever the corrections say nothing new about how the pupil changed. Elsewhere the reactions come
from the corrected trace, with those steps taken out.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_pupil.reactions.reaction import Detection, Reaction, SlowChange, overlaps_any
from napari_pupil.reactions.trace import Trace

# As shares of the size: a correction that varies by less is constant, and a larger step of the
# model's is an error if a correction makes it smaller.
_CONSTANT_WITHIN, _MIN_MENDED_STEP = 0.002, 0.05
# A jump misleads a detector for about this long on either side.
_JUMP_REACH_S = 1.0
# Frames that are further apart have a gap between them.
_GAP_S = 0.4
# A correction that has changed its level returns to the model's in a stretch that is this long.
_QUIET_S = 20
_SIZES = (
    *("pupil_width", "limbus_width", "pupil_diameter", "limbus_diameter"),
    *("limbus_mean_diameter", "ratio"),
)

Found = TypeVar("Found", bound=Reaction | SlowChange)


def detect_corrected(
    trace: Trace, detect: Callable[[Trace], Detection], uncorrected: Detection | None = None
) -> Detection:
    """Run a detector so that only what corrections say about change affects what it finds.

    `uncorrected` is what it finds in the model's own trace, if that is already known.
    """
    if trace.correction_edges is None:
        return detect(trace)
    model = trace.uncorrected
    if model is None:
        levelled = _levelled(trace, np.ones(len(trace.times), bool))
        return _rescaled(detect(levelled), levelled, trace)
    old = _rescaled(uncorrected or detect(model), model, trace)
    is_new = _says_more(trace, model)
    is_replaced = is_new | _near_mended_jumps(trace, model)
    if not is_replaced.any():
        return old
    levelled = _levelled(trace, is_replaced)
    new = _rescaled(detect(levelled), levelled, trace)
    frames = trace.frames[is_new], trace.frames[is_replaced]
    is_redrawn = is_replaced & (trace.sizes != model.sizes)
    pupil, limbus = (
        np.where(is_redrawn | np.isnan(models), own, models)
        for own, models in (
            (new.pupil_filtered, old.pupil_filtered),
            (new.limbus_filtered, old.limbus_filtered),
        )
    )
    return Detection(
        _combined(old.reactions, new.reactions, *frames),
        pupil,
        limbus,
        new.message,
        _combined(old.slow_changes, new.slow_changes, *frames),
    )


def _stretches(trace: Trace) -> list[slice]:
    """Split a trace where corrections start and end."""
    assert trace.correction_edges is not None
    limits = np.unique([0, *np.flatnonzero(trace.correction_edges), len(trace.times)])
    return [slice(start, stop) for start, stop in pairwise(limits.tolist())]


def _mends(step: float, models_step: float) -> bool:
    return abs(models_step) > max(abs(step), _MIN_MENDED_STEP)


def _says_more(trace: Trace, model: Trace) -> NDArray:
    """Flag where corrections fill a gap, or vary from frame to frame."""
    sizes, models = np.log(trace.sizes), np.log(model.sizes)
    is_new = (trace.valid & ~model.valid) | (np.isnan(models) & ~np.isnan(sizes))
    for stretch in _stretches(trace):
        differences = (sizes - models)[stretch]
        known = differences[~np.isnan(differences)]
        is_new[stretch] |= len(known) > 0 and np.ptp(known) > _CONSTANT_WITHIN
    return is_new


def _near_mended_jumps(trace: Trace, model: Trace) -> NDArray:
    """Flag where a correction takes a jump away. That can remove a reaction, but adds none."""
    steps, models_steps = np.diff(np.log(trace.sizes)), np.diff(np.log(model.sizes))
    is_near = np.zeros(len(trace.times), bool)
    for stretch in _stretches(trace)[1:]:
        if _mends(steps[stretch.start - 1], models_steps[stretch.start - 1]):
            is_near |= np.abs(trace.times - trace.times[stretch.start]) < _JUMP_REACH_S
    return is_near


def _levelled(trace: Trace, is_new: NDArray) -> Trace:
    """Scale each stretch of a trace so that it continues the one before."""
    sizes = {}
    for name in _SIZES:
        own = getattr(trace, name)
        models = own * np.nan if trace.uncorrected is None else getattr(trace.uncorrected, name)
        with np.errstate(divide="ignore", invalid="ignore"):
            sizes[name] = own / np.exp(_offsets(trace, np.log(own), np.log(models), is_new))
    return replace(trace, **sizes)


def _offsets(trace: Trace, levels: NDArray, models: NDArray, is_new: NDArray) -> NDArray:
    """Add up the steps that corrections have put into the logarithm of one size."""
    times, is_known = trace.times, np.isfinite(models)
    bridged = np.interp(times, times[is_known], models[is_known]) if is_known.any() else models
    offsets, offset, last = np.zeros(len(times)), 0.0, None
    for stretch in _stretches(trace):
        frames = stretch.start + np.flatnonzero(np.isfinite(levels[stretch]))
        if not len(frames):
            continue
        first, middle = frames[0], frames[len(frames) // 2]
        if last is not None and (times[first] - times[last] <= _GAP_S or not is_known.any()):
            step, models_step = levels[first] - levels[last], models[first] - models[last]
            offset += step - (0 if _mends(step, models_step) else np.nan_to_num(models_step))
        else:
            offset = np.nan_to_num(levels[first] - bridged[first])
        offsets[stretch], last = offset, frames[-1]
        if times[last] - times[first] > _QUIET_S and not is_new[stretch].any():
            offsets[middle : stretch.stop] = offset = np.nan_to_num((levels - bridged)[middle])
    return offsets


def _rescaled(found: Detection, searched: Trace, trace: Trace) -> Detection:
    """Give what was found in the `searched` trace the sizes that it has in the corrected one."""

    def factors(own: NDArray, other: NDArray) -> NDArray:
        known = (own > 0) & (other > 0)
        if not known.any():
            return np.ones(len(own))
        return np.interp(trace.times, trace.times[known], own[known] / other[known])

    def factor(change: Reaction | SlowChange) -> float:
        first, last = np.searchsorted(trace.frames, [change.start_frame, change.end_frame])
        # On so few values, this is several times as fast as NumPy's median.
        return float(statistics.median(of_size[first : last + 1].tolist()))

    of_size = factors(trace.sizes, searched.sizes)
    return Detection(
        [
            replace(r, size=r.size * factor(r), peak_speed_per_s=r.peak_speed_per_s * factor(r))
            for r in found.reactions
        ],
        found.pupil_filtered * factors(trace.pupil_width, searched.pupil_width),
        found.limbus_filtered * factors(trace.limbus_width, searched.limbus_width),
        found.message,
        [replace(slow, size=round(slow.size * factor(slow), 5)) for slow in found.slow_changes],
    )


def _combined(
    old: Sequence[Found], new: Sequence[Found], adding: NDArray, replacing: NDArray
) -> list[Found]:
    """Drop the `old` changes that touch the frames `replacing`, and take `new` ones in their place.

    Any other new change is taken only if it touches the frames `adding`.
    """

    def touches(change: Found, frames: NDArray) -> bool:
        return bool(((change.start_frame <= frames) & (frames <= change.end_frame)).any())

    replaced = [change for change in old if touches(change, replacing)]
    taken = [change for change in new if touches(change, adding) or overlaps_any(change, replaced)]
    kept = [change for change in old if not (change in replaced or overlaps_any(change, taken))]
    return sorted([*kept, *taken], key=lambda change: change.start_s)
