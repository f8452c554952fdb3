"""Detect the quick constrictions of a light reflex, whether or not the stimuli are known."""

import numpy as np
from scipy import ndimage

from napari_pupil.reactions.detectors.base import Detector
from napari_pupil.reactions.detectors.steps import StepsSettings
from napari_pupil.reactions.reaction import Detection, Reaction
from napari_pupil.reactions.trace import Trace
from napari_pupil.reflex.curve import MEASURED, Curve
from napari_pupil.signals import nearest, runs

# As shares of the pupil's diameter, at a sensitivity of 1. Pupillary unrest stays below both.
_MIN_DROP, _MIN_SPEED_PER_S = 0.15, 0.2
# A constriction lasts while its speed exceeds this share of the minimum peak speed.
_CONTINUING_SHARE = 0.25
# The limbus over the widest pupil, assumed if the limbus is never in view.
_LIMBUS_PER_PUPIL = 2.0


def detect_constrictions(trace: Trace, settings: StepsSettings) -> Detection:
    """Find quick constrictions in the pupil's diameter.

    Only narrowing between measured frames counts, so a blink is never taken for a constriction.
    Sizes are divided by the median limbus diameter, to be comparable with those in surgery.
    """
    curve, pupil_width, limbus_width = (
        Curve.from_arrays(trace.times, sizes, blink=trace.blink, excluded=trace.excluded)
        for sizes in (trace.pupil_diameter, trace.pupil_width, trace.limbus_width)
    )
    if np.isnan(curve.size).all():
        return Detection.not_searched(trace, "Too few frames have a pupil to look for reflexes.")
    limbus = (
        _LIMBUS_PER_PUPIL * np.nanmax(trace.pupil_diameter)
        if np.isnan(trace.limbus_diameter).all()
        else np.nanmedian(trace.limbus_diameter)
    )
    level = ndimage.gaussian_filter1d(curve.size, 0.07 / curve.step, mode="nearest")
    speed = -np.gradient(np.log(level.clip(1e-6)), curve.step)
    measured, min_speed = curve.support == MEASURED, _MIN_SPEED_PER_S / settings.sensitivity
    reactions = []
    for start, stop in runs(speed > _CONTINUING_SHARE * min_speed):
        seen = np.where(measured[start:stop], speed[start:stop], 0)
        if seen.max() < min_speed or seen.sum() * curve.step < _MIN_DROP / settings.sensitivity:
            continue
        start += int(np.argmax(speed[start:stop] > 0.2 * seen.max()))
        reactions.append(
            Reaction.between(
                trace,
                nearest(trace.times, curve.times[start]),
                nearest(trace.times, curve.times[stop - 1]),
                "constriction",
                (level[start] - level[stop - 1]) / limbus,
                unclear=not measured[start:stop].all(),
                peak_speed_per_s=float(-curve.velocity[start:stop].min() / limbus),
            )
        )
    return Detection(reactions, pupil_width.filtered, limbus_width.filtered)


CONSTRICTIONS = Detector(
    name="constrictions",
    title="Constrictions",
    exam="light_reflex",
    settings=StepsSettings,
    detect=detect_constrictions,
    describe=lambda settings: (
        f"as falls of at least {100 * _MIN_DROP / settings.sensitivity:.3g} % in pupil diameter "
        f"(the constrictions detector, sensitivity {settings.sensitivity:g})"
    ),
)
