"""Moved to `reactions.detectors.constrictions`."""

import pandas as pd

from napari_pupil.reactions import Detection, DetectorSettings, Trace, detect


def detect_infrared(table: pd.DataFrame, settings: DetectorSettings) -> Detection:
    return detect(Trace.from_table(table), settings, "light_reflex")
