"""Align trials at their onsets, for plotting them together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_pupil.reflex.curve import BLINK, Curve
from napari_pupil.reflex.parameters import BASELINE_S, Reflex

_LONGEST_S = 8.0


@dataclass(frozen=True)
class Aligned:
    """Sizes with a row for each trial. They are NaN after its end, and in long gaps."""

    each: NDArray

    @property
    def mean(self) -> NDArray:
        """The mean where every trial has a size. Elsewhere it would jump as a trial ends."""
        return np.asarray(self.each.mean(axis=0))


def align_trials(
    curves: Mapping[str, Curve], reflexes: Sequence[Reflex]
) -> tuple[NDArray, dict[tuple[str, str], Aligned]]:
    """Resample the usable trials onto common times from the onset.

    Parameters
    ----------
    curves
        Each eye's curve, by the eye's name.
    reflexes
        The trials that were measured on them.

    Returns
    -------
    offsets : numpy.ndarray
        The times from the onset.
    trials : dict
        The trials for each (lit eye, measured eye).
    """
    usable = [reflex for reflex in reflexes if not reflex.excluded]
    length = np.median([r.end_s - r.stimulus.start_s for r in usable]) if usable else 1
    offsets = np.linspace(-BASELINE_S, min(float(length), _LONGEST_S) - 0.01, 300)
    sizes = {eye: np.where(c.support < BLINK, c.size, np.nan) for eye, c in curves.items()}
    rows = defaultdict(list)
    for reflex in usable:
        times = reflex.stimulus.start_s + offsets
        size = np.interp(times, curves[reflex.eye].times, sizes[reflex.eye], np.nan, np.nan)
        rows[reflex.stimulus.eye, reflex.eye].append(np.where(times <= reflex.end_s, size, np.nan))
    return offsets, {key: Aligned(np.array(some)) for key, some in rows.items()}
