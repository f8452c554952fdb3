"""Run a model's graph with ONNX Runtime: on a GPU that gives the CPU's answer, else on the CPU."""

import os
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.segmentation.model_file import Model

# Both are held to 32-bit floats.
_GPUS = {
    "CUDAExecutionProvider": {"use_tf32": "0"},
    "CoreMLExecutionProvider": {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"},
}
# In logits, which change by about one per pixel across an edge.
TOLERANCE = 0.05


def open_session(model: Model) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4

    def on(*providers: object) -> Any:
        return onnxruntime.InferenceSession(
            model.graph, options, providers=[*providers, "CPUExecutionProvider"], enable_fallback=0
        )

    side = model.card.input_side
    distance = np.hypot(*np.indices((side, side)) - side / 2) / side
    colours = np.array([(150, 50, 30), (90, 100, 80), (230, 215, 195)], np.uint8)
    plain_eye = colours[np.digitize(distance, (0.22, 0.37))]
    try:
        cpu = on()
        expected = run_network(cpu, plain_eye).reshape(2, side // 4, side // 4)
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise PupilError(f"{model.path}: the network in this model file is damaged") from error
    if not os.environ.get("NAPARI_PUPIL_CPU"):
        for name in _GPUS.keys() & set(onnxruntime.get_available_providers()):
            with suppress(Exception):  # No device, or a driver that does not fit.
                gpu = on((name, _GPUS[name]))
                if np.abs(run_network(gpu, plain_eye) - expected).max() <= TOLERANCE:
                    return gpu
    return cpu


def run_network(session: Any, picture: NDArray) -> NDArray:
    """The pupil's and the limbus's logits."""
    return session.run(None, {"image": picture[None]})[0][0]
