"""From a model's card and file to a torch network."""

import torch
from torch import nn

from napari_pupil.errors import PupilError
from napari_pupil.segmentation.model_file import Model, ModelCard, load_weights
from napari_pupil.training.networks.disc_net import BACKBONE, DiscNet
from napari_pupil.training.networks.ellipse_rcnn import RESNETS, EllipseRCNN


def backbone_name(card: ModelCard) -> str:
    return "timm/" + RESNETS.get(card.backbone, BACKBONE)


def build_network(card: ModelCard, pretrained: bool = False) -> nn.Module:
    """A new network. `pretrained` downloads its backbone's ImageNet weights."""
    try:
        if card.architecture == "ellipse-rcnn":
            return EllipseRCNN(card, pretrained)
        return DiscNet(card.maps, pretrained)
    except OSError as error:
        raise PupilError(
            f"{backbone_name(card)}: the starting weights cannot be downloaded from huggingface.co"
        ) from error


def network_from(model: Model, card: ModelCard) -> nn.Module:
    """A network for `card` with all that it has in common with a trained model."""
    if card.backbone != model.card.backbone:
        raise PupilError(f"{model.path}: its backbone is not the {card.backbone} to be trained")
    network = build_network(card)
    trained = {name.removeprefix("backbone."): value for name, value in load_weights(model).items()}
    with torch.no_grad():
        for name, value in network.state_dict().items():
            known = trained.get(name.removeprefix("backbone."))
            if known is not None and known.size == value.numel():
                value.copy_(torch.from_numpy(known).reshape(value.shape))
            elif known is not None and name.startswith("head."):
                value[: len(known)] = torch.from_numpy(known[: len(value)])
            elif card.architecture == model.card.architecture and card.angles == model.card.angles:
                raise PupilError(f"{model.path}: its trainable weights are incomplete")
    return network
