"""Find the frames that belong to a blink, and those whose pupil size is impossible."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_pupil.signals import frame_step, odd_window, running_percentile, runs

# In shares of the pupil, beyond what the lids usually cover in this eye: lids that have begun to
# close, a blink that leaves some of the pupil in view, and lids that hide it.
_LOWERED, _PARTLY_SHUT, _SHUT = 0.08, 0.2, 0.5
_USUAL_OVER_S = 3.0
# A blink lasts at least the first time. Beside lids, the eye may be lost for up to the second.
_LOST_S = (0.05, 0.8)
# An eye that leaves and comes back at this many of its widths in this time has only looked aside.
_GLANCE, _GLANCE_S = 0.2, 0.12
# The lid's shadow and lashes reach the pupil before its edge does, and leave more slowly.
_BEFORE_S, _AFTER_S = 0.04, 0.08
# No pupil changes by its own size in a quarter of a second.
_FASTEST_PER_S = 4.0
# Nor does it change by this share and back within this time.
_SPIKE, _SPIKE_S = 0.16, 0.14
# A pupil widens slowly, so a larger rise that lasts longer is also false: lashes, or the iris.
_BULGE, _BULGE_S = 0.25, 0.6
# Across a longer gap, a frame's neighbours are too far away to judge it by.
_LONGEST_GAP_S = 0.72


def find_blinks(
    times: NDArray, lost: NDArray, cover: NDArray, gaze: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """Flag the blinks, and the other frames whose pupil lies under a lid and so is not the eye's.

    `lost` flags the frames with no pupil, and `cover` is the share of it under the lids, or NaN.
    `gaze` is its centre as x + iy, in widths of the eye. A loss without lids is no blink.
    """
    if len(times) < 2:
        return np.zeros(len(times), bool), np.zeros(len(times), bool)
    step = frame_step(times)
    seen = ~lost & ~np.isnan(cover)
    if seen.any():
        window = odd_window(_USUAL_OVER_S / step, most=601)
        cover = cover - np.interp(times, times[seen], running_percentile(cover[seen], window, 25))
    under_lids = cover > _LOWERED
    for start, stop in runs(lost & np.isnan(cover)):
        is_brief = times[stop - 1] - times[start] + step <= _LOST_S[1]
        is_between_lids = (cover.take([start - 1, stop], mode="clip") > _SHUT).all()
        under_lids[start:stop] = is_brief or is_between_lids
    if gaze is not None:
        in_view = np.flatnonzero(~np.isnan(gaze))
        count = max(round(_GLANCE_S / step), 1) + 1
        for start, stop in runs(lost | under_lids):
            first, last = np.searchsorted(in_view, [start, stop])
            before, after = gaze[in_view[:first][::-1][:count]], gaze[in_view[last:][:count]]
            if all((np.abs(places - places[:1]) > _GLANCE).any() for places in (before, after)):
                under_lids[start:stop] = False
    blink = np.zeros(len(times), bool)
    for start, stop in runs(under_lids):
        most = np.nan_to_num(cover[start:stop]).max()
        is_lost_while_open = (lost & (cover < _SHUT))[start:stop].any()
        is_long_enough = times[stop - 1] - times[start] + step > _LOST_S[0] - 1e-6
        blink[start:stop] = is_long_enough and most > (
            _SHUT if is_lost_while_open else _PARTLY_SHUT
        )
    blink = _add_margins(times, blink)
    blink = ndimage.binary_propagation(blink, mask=blink | (under_lids & lost))
    # Lids that flutter do not clear the pupil in between.
    for (_, stop), (start, _) in pairwise(runs(blink)):
        blink[stop:start] = times[start] - times[stop] < _AFTER_S + _BEFORE_S
    return blink, (cover > _SHUT) & ~lost & ~blink


def find_spikes(times: NDArray, sizes: NDArray) -> NDArray:
    """Flag the frames whose size departs from its neighbours' and returns impossibly fast.

    A lid or a glance within one exposure causes this, and it would look like a constriction.
    """
    known, spikes = np.flatnonzero(sizes > 0), np.zeros(len(sizes), bool)
    if len(known) >= 5:
        step_s = frame_step(times)
        brief, longer = (
            _log_ratio_to_median(times[known], sizes[known], step_s, reach_s)
            for reach_s in (_SPIKE_S, _BULGE_S)
        )
        spikes[known] = (np.abs(brief) > _SPIKE) | (longer > _BULGE)
    return spikes


def _log_ratio_to_median(times: NDArray, sizes: NDArray, step_s: float, reach_s: float) -> NDArray:
    """Compare each size with the median of those within `reach_s`. It is 0 beside a long gap."""
    half, levels = int(np.clip(round(reach_s / step_s), 2, 300)), np.log(sizes)
    near = np.pad(times, half, "edge")
    is_close = near[2 * half :] - near[: -2 * half] < 2 * reach_s + _LONGEST_GAP_S
    return (levels - running_percentile(levels, 2 * half + 1, ends="edge")) * is_close


def find_dips(times: NDArray, sizes: NDArray) -> NDArray:
    """Flag the blinks in a trace that has no flags: sizes of 0, and impossibly fast falls."""
    known = np.flatnonzero(sizes > 0)
    dips = sizes <= 0
    if len(known) < 3:
        return dips
    changes, intervals = np.diff(np.log(sizes[known])), np.diff(times[known])
    min_change = max(0.12, 8 * float(np.median(np.abs(changes))))
    sudden = np.flatnonzero(np.abs(changes) > np.maximum(_FASTEST_PER_S * intervals, min_change))
    for one, other in pairwise([*sudden, *sudden[-1:]]):
        comes_back = changes[one] < 0 and times[known[other]] - times[known[one]] < _LOST_S[1]
        dips[known[one] : known[(other if comes_back else one) + 1] + 1] = True
    return _add_margins(times, dips)


def _add_margins(times: NDArray, blink: NDArray) -> NDArray:
    wide = blink.copy()
    for start, stop in runs(blink):
        first = np.searchsorted(times, times[start] - _BEFORE_S)
        wide[first : np.searchsorted(times, times[stop - 1] + _AFTER_S, "right")] = True
    return wide
