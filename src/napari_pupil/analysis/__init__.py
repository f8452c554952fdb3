"""The `Analysis`, its options, its edits and its undo history."""

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.opening import open_analysis

__all__ = ["Analysis", "open_analysis"]
