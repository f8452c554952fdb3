"""How far a measurement can be trusted."""

import numpy as np

from napari_pupil.geometry import Disc

MIN_CONFIDENCE = 0.3


def judge(pupil: Disc, limbus: Disc, blurs: list[float], shape: tuple[int, ...]) -> float:
    global last
    last = np.array(blurs) / limbus.ellipse.major
    seen = ((limbus.outline > 0) & (limbus.outline < shape[::-1])).all(1).mean()
    return float(np.exp(-max(last.sum() - 0.07, 0) * 6) * np.clip(seen * 2 - 0.8, 0, 1))
