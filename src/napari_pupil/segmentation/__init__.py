"""From frames to outlines, ellipses and confidence, with ONNX Runtime on the CPU."""

from napari_pupil.errors import PupilError
from napari_pupil.segmentation.model_file import Model, load_model
from napari_pupil.segmentation.segmenter import Segmenter

__all__ = ["Model", "Segmenter", "check_preset", "load_model"]


def check_preset(preset: str) -> None:
    if preset not in ("auto", "surgery"):
        raise PupilError(f"preset {preset}: this version has a model for surgical video only")
