"""Convert a trained network to the contents of a model file."""

import logging
import warnings

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from torch import nn

from napari_pupil.segmentation.model_file import ModelCard


def export_network(network: nn.Module, card: ModelCard) -> tuple[dict[str, NDArray], bytes]:
    """Return a network's weights and its serialised ONNX graph.

    Parameters
    ----------
    network
        The trained network, which is moved to the CPU and put in evaluation mode.
    card
        Its description. An R-CNN's large tensors are stored as 16-bit floats.
    """
    example = torch.zeros(1, card.input_side, card.input_side, 3, dtype=torch.uint8)
    rcnn = card.architecture == "ellipse-rcnn"
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            (example,),
            input_names=["image"],
            output_names=["scores", "boxes", "ellipses", "masks"] if rcnn else ["logits"],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter records a stack trace on each node, with the training computer's paths.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    if rcnn:
        weights = {name: _to_half_precision(value) for name, value in weights.items()}
        _store_in_half_precision(graph)
    return weights, proto.SerializeToString()


def _to_half_precision(value: NDArray) -> NDArray:
    """Convert kernels and matrices only: a vector may be a variance, which needs the range."""
    return value.astype(np.float16) if value.dtype == np.float32 and value.ndim > 1 else value


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    """Store large tensors in 16 bits. ONNX Runtime widens them as it loads the graph."""
    for tensor in graph.initializer:
        name, halved = tensor.name, _to_half_precision(numpy_helper.to_array(tensor))
        if halved.dtype == np.float16 and halved.size > 256 and np.isfinite(halved).all():
            tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)
