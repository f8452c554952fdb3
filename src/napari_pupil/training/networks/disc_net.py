"""The default network: MobileNetV3-small under a narrow feature pyramid."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_pupil.training.recipes import IMAGENET_BACKBONES

_CHANNELS = 32
# ImageNet's statistics, for pixel values from 0 to 255.
MEAN, STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


def _separable(kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(_CHANNELS, _CHANNELS, kernel, padding=kernel // 2, groups=_CHANNELS, bias=False),
        nn.Conv2d(_CHANNELS, _CHANNELS, 1, bias=False),
        nn.BatchNorm2d(_CHANNELS),
        nn.ReLU(inplace=True),
    )


def standardise(image: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    """Convert RGB images (batch, side, side, 3), from 0 to 255, to standardised channels."""
    # Channels first: ONNX Runtime takes 1 ms longer to broadcast over a last axis of three.
    return (image.permute(0, 3, 1, 2).float() - mean[:, None, None]) / std[:, None, None]


class Pyramid(nn.Module):
    """Maps an RGB image to features at a quarter and an eighth of its size."""

    out_channels = _CHANNELS
    mean: Tensor
    std: Tensor

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        backbone = timm.create_model(IMAGENET_BACKBONES["mobilenet"], pretrained=pretrained)
        stem = [backbone.get_submodule(name) for name in ("conv_stem", "bn1")]
        blocks = list(backbone.get_submodule("blocks").children())
        # The last block only widens the features for a classifier.
        stages = ([*stem, blocks[0]], blocks[1:2], blocks[2:4], blocks[4:5])
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, _CHANNELS, 1, bias=False), nn.BatchNorm2d(_CHANNELS))
            for channels in (16, 24, 48, 96)
        )
        self.mixers = nn.ModuleList(
            [
                _separable(3),
                nn.Sequential(_separable(3), _separable(3)),
                nn.Sequential(_separable(5), _separable(5)),
                _separable(5),
            ]
        )
        self.register_buffer("mean", torch.tensor(MEAN))
        self.register_buffer("std", torch.tensor(STD))

    def levels(self, image: Tensor) -> list[Tensor]:
        features, levels = standardise(image, self.mean, self.std), []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            features = stage(features)
            levels.append(lateral(features))
        merged = [self.mixers[3](levels[3])]
        for level in (2, 1, 0):
            coarser = functional.interpolate(merged[0], scale_factor=2, mode="bilinear")
            merged.insert(0, self.mixers[level](levels[level] + coarser))
        return merged[:2]


class DiscNet(Pyramid):
    """Maps an RGB image to logits (batch, maps, side / 4, side / 4).

    The maps are the whole pupil disc, the whole limbus disc and, for infrared, the opening between
    the lids. They are trained to be linear across an edge, so interpolating them places it to a
    fraction of a pixel.
    """

    def __init__(self, maps: int = 2, pretrained: bool = False) -> None:
        super().__init__(pretrained)
        self.head = nn.Conv2d(_CHANNELS, maps, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.levels(image)[0]) * 4
