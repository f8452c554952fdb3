"""From frames to outlines, ellipses and confidence, with ONNX Runtime."""

from napari_pupil.segmentation.model_file import Model, load_model
from napari_pupil.segmentation.preset_detection import make_segmenter
from napari_pupil.segmentation.presets import parse_preset
from napari_pupil.segmentation.segmenter import Segmenter

__all__ = ["Model", "Segmenter", "load_model", "make_segmenter", "parse_preset"]
