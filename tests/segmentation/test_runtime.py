"""The choice of device, with a stand-in for the GPU."""

import onnxruntime
import pytest

from napari_pupil.segmentation import load_model
from napari_pupil.segmentation.backends.onnx import open_session


@pytest.mark.parametrize(
    ("error", "cpu_asked_for", "on_gpu"),
    [
        (0.01, "", True),
        (0.01, "1", False),
        (0.5, "", False),
        (float("nan"), "", False),
        (None, "", False),
    ],
)
def test_a_gpu_is_used_only_if_it_starts_and_agrees_with_the_cpu(
    monkeypatch, error, cpu_asked_for, on_gpu
):
    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **more):
            self.on_gpu = len(providers) > 1
            if self.on_gpu and error is None:
                raise RuntimeError("no driver")
            super().__init__(graph, options, providers[-1:], **more)

        def run(self, *arguments):
            return [super().run(*arguments)[0] + (error if self.on_gpu else 0)]

    monkeypatch.setenv("NAPARI_PUPIL_CPU", cpu_asked_for)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    assert open_session(load_model()).on_gpu == on_gpu
