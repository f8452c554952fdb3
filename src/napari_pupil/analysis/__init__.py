"""The `Analysis`, its file, its undo history, and the pipeline that fills it."""

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.opening import open_analysis
from napari_pupil.analysis.pipeline import analyze

__all__ = ["Analysis", "analyze", "open_analysis"]
