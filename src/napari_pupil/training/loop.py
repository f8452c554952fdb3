"""The training loop."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from napari_pupil.errors import PupilError
from napari_pupil.training.augmentation.example import Example
from napari_pupil.training.checkpoint import Checkpoint
from napari_pupil.training.losses.disc_net import disc_loss
from napari_pupil.training.losses.ellipse_rcnn import rcnn_loss
from napari_pupil.training.networks.ellipse_rcnn import EllipseRCNN
from napari_pupil.training.recipes import Recipe

_CHECKPOINT_EVERY_S = 60
# A smaller batch gives poor statistics, so batch normalisation is frozen, as in Mask R-CNN.
_MIN_BATCH_FOR_STATISTICS = 4

Progress = Callable[[int, int, float], None]


class Examples(Protocol):
    """An endless sequence of examples, each of which depends on its index alone."""

    def __getitem__(self, index: int) -> Example: ...


class _Interleaved(Dataset):
    """Takes a pair of examples from each sequence in turn."""

    def __init__(self, examples: Sequence[Examples]) -> None:
        self._examples = examples

    def __getitem__(self, index: int) -> Example:
        return self._examples[index // 2 % len(self._examples)][index]


def fit(
    network: nn.Module,
    examples: Sequence[Examples],
    recipe: Recipe,
    checkpoint: Checkpoint,
    progress: Progress,
) -> None:
    """Train a network in place.

    Parameters
    ----------
    network
        The network, with its starting weights.
    examples
        One sequence for each kind of video.
    recipe
        The optimiser, the schedule and the seed.
    checkpoint
        Resumed if it exists, and saved every minute and at the end.
    progress
        Called after each step with its number, the number of steps, and the loss.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and recipe.batch < _MIN_BATCH_FOR_STATISTICS:
            module.eval()
    optimiser = _make_optimiser(network, recipe)
    done = checkpoint.restore(network, optimiser)
    # Up to half of the cores prepare examples, or all but one if a GPU does the training.
    cores = torch.get_num_threads()
    workers = min(cores - 1 if device.type == "cuda" else cores // 2, 8)
    torch.set_num_threads(max(cores - workers, 1))
    batches = DataLoader(
        _Interleaved(examples),
        batch_size=recipe.batch,
        sampler=range(done * recipe.batch, recipe.steps * recipe.batch),
        num_workers=workers,
    )
    saved = time.monotonic()
    for step, batch in enumerate(batches, done + 1):
        torch.manual_seed(recipe.seed * recipe.steps + step)
        optimiser.param_groups[0]["lr"] = _learning_rate(recipe, step)
        fine = step > round(recipe.steps * recipe.broad_share)
        loss = _loss(network, *(part.to(device) for part in batch), fine=fine)
        if not loss.isfinite():
            raise PupilError(f"training diverged at step {step}; try a lower --learning-rate")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0 if recipe.optimiser == "adamw" else 5.0)
        optimiser.step()
        if time.monotonic() - saved > _CHECKPOINT_EVERY_S or step == recipe.steps:
            checkpoint.save(step, network, optimiser)
            saved = time.monotonic()
        progress(step, recipe.steps, loss.item())
    torch.set_num_threads(cores)


def _loss(network: nn.Module, images: Tensor, *truth: Tensor, fine: bool) -> Tensor:
    if isinstance(network, EllipseRCNN):
        return rcnn_loss(network, images, *truth)
    logits = network(images)
    return disc_loss(logits, truth[0], paired=logits.shape[1] == 2, fine=fine)


def _make_optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)


def _learning_rate(recipe: Recipe, step: int) -> float:
    if recipe.optimiser == "sgd":
        return recipe.learning_rate
    warm_up = min(step / min(150, recipe.steps / 15), 1)
    return recipe.learning_rate * warm_up * (1 + math.cos(math.pi * step / recipe.steps)) / 2
