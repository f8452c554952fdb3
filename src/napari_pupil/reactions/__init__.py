"""From measurements over time to pupil reactions."""

from napari_pupil.reactions.extrema import detect_extrema
from napari_pupil.reactions.reaction import Detection, Reaction, reaction_table
from napari_pupil.reactions.settings import CONFIGURATIONS, DetectorSettings
from napari_pupil.reactions.steps import detect_steps
from napari_pupil.reactions.trace import Trace

__all__ = [
    "CONFIGURATIONS",
    "Detection",
    "DetectorSettings",
    "Reaction",
    "Trace",
    "detect",
    "reaction_table",
]


def detect(trace: Trace, settings: DetectorSettings) -> Detection:
    """Run the detector that `settings` names."""
    return {"steps": detect_steps, "extrema": detect_extrema}[settings.detector](trace, settings)
