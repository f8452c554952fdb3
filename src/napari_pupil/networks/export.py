"""Turn a trained network into a model file."""

from pathlib import Path

import torch

from napari_pupil.networks.disc_net import DiscNet
from napari_pupil.segmentation.model_file import ModelCard, save_model


def export_model(network: DiscNet, card: ModelCard, path: Path) -> None:
    example = torch.zeros(1, card.input_side, card.input_side, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        network.eval(),
        (example,),
        input_names=["image"],
        output_names=["logits"],
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    proto = program.model_proto
    # The exporter notes a stack trace on each node, with the paths of the computer that trained.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    save_model(path, card, weights, proto.SerializeToString())
