"""Detect slow narrowing: a gradual fall in pupil size that is not a reaction."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_pupil.reactions.reaction import Narrowing, Reaction
from napari_pupil.reactions.trace import Trace
from napari_pupil.signals import running_percentile

_BIN_S = 2.0
_MIN_SIZE = 0.04
_MIN_LENGTH_S = 6.0
# A rise of this much ends a narrowing.
_RECOVERY = 0.02


def find_narrowing(trace: Trace, reactions: Sequence[Reaction]) -> list[Narrowing]:
    """Find the long falls in pupil / limbus that remain when the reactions are subtracted."""
    times, frames, ratio = (
        values[trace.valid] for values in (trace.times, trace.frames, trace.ratio)
    )
    bins = (times - times[0]) // _BIN_S
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    middles = (starts + np.append(starts[1:], len(times)) - 1) // 2
    sudden = np.zeros(len(times) + 1)
    for reaction in reactions:
        first, last = np.searchsorted(times, [reaction.start_s, reaction.end_s])
        sudden[first + 1 : last + 1] += reaction.change / max(last - first, 1)
    # Sorting by bin and then by value puts each bin's median at its middle.
    level, slow = (
        running_percentile(values[np.argsort(1000 * bins + values)][middles], 3, ends="edge")
        for values in (ratio, ratio - np.cumsum(sudden[:-1]))
    )
    found = []
    for top, bottom in _falls(slow):
        # A missed dilation must not look like narrowing, so the pupil itself has to be smaller.
        size = float(min(slow[top] - slow[bottom], level[top] - level[bottom]))
        first, last = middles[top], middles[bottom]
        if size >= _MIN_SIZE and times[last] - times[first] >= _MIN_LENGTH_S:
            ends = float(times[first]), float(times[last]), int(frames[first]), int(frames[last])
            found.append(Narrowing(*ends, round(size, 5)))
    return found


def _falls(level: NDArray) -> list[tuple[int, int]]:
    """List the stretches from each high to the low before the next recovery, without flat ends."""
    falls, top, bottom = [], 0, 0
    for now, value in enumerate([*level.tolist(), np.inf]):
        if value < level[bottom]:
            bottom = now
        elif value > level[bottom] + _RECOVERY or value >= level[top]:
            if level[top] - level[bottom] >= _MIN_SIZE:
                fall, slack = level[top : bottom + 1], 0.05 * (level[top] - level[bottom])
                leaves = top + np.flatnonzero(fall >= fall[0] - slack)[-1]
                falls.append((int(leaves), top + int(np.argmax(fall <= fall[-1] + slack))))
            top = bottom = now
    return falls
