"""Build the torch network that a model card describes."""

import torch
from torch import nn

from napari_pupil.errors import PupilError
from napari_pupil.segmentation.model_file import Model, ModelCard, load_weights
from napari_pupil.training.networks.disc_net import DiscNet
from napari_pupil.training.networks.ellipse_rcnn import EllipseRCNN
from napari_pupil.training.recipes import IMAGENET_BACKBONES


def build_network(card: ModelCard, pretrained: bool = False) -> nn.Module:
    """Build an untrained network. If `pretrained`, download its backbone's ImageNet weights."""
    if card.architecture not in ("disc-net", "ellipse-rcnn"):
        raise PupilError(f"{card.architecture}: only disc-net and ellipse-rcnn can be trained")
    try:
        if card.architecture == "ellipse-rcnn":
            return EllipseRCNN(card, pretrained)
        return DiscNet(card.maps, pretrained)
    except OSError as error:
        raise PupilError(
            f"timm/{IMAGENET_BACKBONES[card.backbone]}: the starting weights cannot be downloaded "
            "from huggingface.co; connect to the internet, or give --start a model"
        ) from error


def load_network(model: Model, card: ModelCard) -> nn.Module:
    """Build a network, and copy into it the weights that it shares with a trained model.

    Parameters
    ----------
    model
        The model to copy from.
    card
        The network to build. It may have other heads than the model, but not another
        backbone.
    """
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
