"""Labelled frames to train on: `.pupil` files, label images, COCO and Supervisely."""

from napari_pupil.formats.datasets.discovery import find_labelled
from napari_pupil.formats.datasets.frame import LabelledFrame
from napari_pupil.formats.datasets.index import apply_index
from napari_pupil.formats.datasets.label_images import LabelValues, parse_label_values

__all__ = ["LabelValues", "LabelledFrame", "apply_index", "find_labelled", "parse_label_values"]
