"""One eye of an analysis, through all frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.exams import tables
from napari_pupil.reactions import Detection, Trace, detect, reaction_table
from napari_pupil.reflex import Curve
from napari_pupil.reflex.constrictions import detect_infrared
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.settings import Settings


@dataclass(frozen=True)
class Track:
    """All is derived on demand. An analysis makes new tracks whenever it changes."""

    eye: int
    name: str
    infrared: bool
    recording: Recording
    settings: Settings
    predictions: Predictions
    edits: HumanEdits

    @cached_property
    def frame_table(self) -> pd.DataFrame:
        """`measurements` without what is filtered or calibrated. It is shared: do not change it."""
        table = tables.frame_table(
            self.recording, self.predictions, self.edits, self.eye, self.name
        )
        return (
            tables.with_blinks(table, self.predictions, self.edits, self.eye)
            if self.infrared
            else table
        )

    @cached_property
    def trace(self) -> Trace:
        return Trace.from_table(self.frame_table)

    @cached_property
    def detection(self) -> Detection:
        if self.infrared:
            return detect_infrared(self.frame_table, self.settings.detector)
        return detect(self.trace, self.settings.detector)

    @cached_property
    def curve(self) -> Curve:
        """The pupil's diameter in pixels, for infrared."""
        return Curve.from_table(self.frame_table, "pupil_diameter_px")

    @property
    def measured(self) -> NDArray:
        return ~self.frame_table["status"].isin(["missing", "blink"]).to_numpy()

    @property
    def limbus_px(self) -> float:
        return float(self.frame_table["limbus_diameter_px"][~self.trace.excluded].median())

    @property
    def reactions(self) -> pd.DataFrame:
        table = reaction_table(self.detection.reactions, self.name)
        return table.assign(verdict=tables.verdict_names(self.detection.reactions, self.edits))

    def measurements(self, mm_per_px: NDArray | float | None) -> pd.DataFrame:
        table = tables.with_filtered(self.frame_table, self.detection)
        if self.infrared:
            table["pupil_diameter_filtered_px"] = self.curve.filtered.round(3)
            table["bridged"] = self.curve.bridged
        if mm_per_px is not None:
            for name in [name for name in _IN_MM if f"{name}_px" in table]:
                table[f"{name}_mm"] = np.round(table[f"{name}_px"] * mm_per_px, 4)
            table["calibration"] = str(self.settings.scale)
        return table


_IN_MM = ("pupil_width", "pupil_diameter", "pupil_diameter_filtered")
