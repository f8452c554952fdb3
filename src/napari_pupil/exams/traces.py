"""Measure the light reflexes in curves that come from a table, as in those of a video."""

from collections.abc import Mapping, Sequence

import numpy as np

from napari_pupil.exams.stimuli import trials_at_constrictions
from napari_pupil.reactions import DetectorSettings, Trace, detect
from napari_pupil.reflex import Curve, Reflex, Stimulus, measure_reflexes


def measure_trace(
    curves: Mapping[str, Curve], stimuli: Sequence[Stimulus] | None, unit: str
) -> list[Reflex]:
    """Measure each pupil's response to each light or, with none known, each constriction."""
    if stimuli is None:
        traces = (
            Trace.from_arrays(c.frame_times, c.sizes, np.nan, blink=c.blink, excluded=c.excluded)
            for c in curves.values()
        )
        found = (detect(trace, DetectorSettings(), "light_reflex").reactions for trace in traces)
        stimuli = trials_at_constrictions(one for some in found for one in some)
    return measure_reflexes(curves, stimuli, unit=unit)
