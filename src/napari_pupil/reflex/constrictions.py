"""Find quick constrictions in an infrared curve, whether or not the light is known."""

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_pupil.reactions import Detection, DetectorSettings, Reaction
from napari_pupil.reflex.curve import MEASURED, Curve
from napari_pupil.signals import nearest, runs

# As shares of the pupil's size, at a sensitivity of 1. A pupil's unrest stays below both.
_MIN_DROP, _MIN_SPEED_PER_S = 0.15, 0.2
# A constriction lasts while it keeps this share of the least peak speed.
_GOING = 0.25
# Stands in for a limbus that is never in view.
_LIMBUS_PER_PUPIL = 2.0


def detect_infrared(table: pd.DataFrame, settings: DetectorSettings) -> Detection:
    """From one eye's rows of `measurements.csv`."""
    curve = Curve.from_table(table, "pupil_diameter_px")
    limbus = float(table["limbus_diameter_px"].median())
    pupil, limbus_width = (Curve.from_table(table, f"{d}_width_px") for d in ("pupil", "limbus"))
    if np.isnan(limbus):
        limbus = _LIMBUS_PER_PUPIL * float(table["pupil_diameter_px"].max())
    message = "Too few frames have a pupil to look for reflexes." * bool(np.isnan(curve.size).all())
    reactions = find_constrictions(curve, limbus, settings)
    return Detection(reactions, pupil.filtered, limbus_width.filtered, message)


def find_constrictions(curve: Curve, limbus: float, settings: DetectorSettings) -> list[Reaction]:
    """`limbus` is its usual diameter, so that sizes are changes in pupil / limbus, as in surgery.

    Only what is lost between measured frames counts, so no blink can pass for a constriction.
    """
    if np.isnan(curve.size).all():
        return []
    level = ndimage.gaussian_filter1d(curve.size, 0.07 / curve.step, mode="nearest")
    speed = -np.gradient(np.log(level.clip(1e-6)), curve.step)
    measured, least = curve.support == MEASURED, _MIN_SPEED_PER_S / settings.sensitivity
    reactions = []
    for start, stop in runs(speed > _GOING * least):
        seen = np.where(measured[start:stop], speed[start:stop], 0)
        if seen.max() < least or seen.sum() * curve.step < _MIN_DROP / settings.sensitivity:
            continue
        start += int(np.argmax(speed[start:stop] > 0.2 * seen.max()))
        first, last = (nearest(curve.frame_times, curve.times[at]) for at in (start, stop - 1))
        size = float(level[start] - level[stop - 1]) / limbus
        reactions.append(
            Reaction(
                start_s=float(curve.frame_times[first]),
                end_s=float(curve.frame_times[last]),
                start_frame=first,
                end_frame=last,
                direction="constriction",
                size=size,
                strength=settings.strength(size),
                unclear=not measured[start:stop].all(),
                peak_speed_per_s=float(-curve.velocity[start:stop].min()) / limbus,
            )
        )
    return reactions
