"""Moved to `backends.onnx`."""

from napari_pupil.segmentation.backends.onnx import open_session, run_network

__all__ = ["open_session", "run_network"]
