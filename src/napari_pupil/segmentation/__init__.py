"""From frames to outlines, ellipses and confidence, with ONNX Runtime on the CPU."""

from napari_pupil.segmentation.model_file import Model, load_model
from napari_pupil.segmentation.presets import check_preset, preset_notes
from napari_pupil.segmentation.segmenter import Segmenter

__all__ = ["Model", "Segmenter", "check_preset", "load_model", "preset_notes"]
