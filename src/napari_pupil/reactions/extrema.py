"""Moved to `reactions.detectors.extrema`."""

from napari_pupil.reactions.detectors.extrema import ORDER as ORDER
