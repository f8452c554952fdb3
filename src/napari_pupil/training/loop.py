"""The training loop, with checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from napari_pupil.errors import PupilError
from napari_pupil.saving import replacing
from napari_pupil.training.example import Example
from napari_pupil.training.losses import disc_loss
from napari_pupil.training.networks.ellipse_rcnn import EllipseRCNN
from napari_pupil.training.rcnn_loss import rcnn_loss
from napari_pupil.training.recipes import Recipe

_CHECKPOINT_EVERY_S = 60
# A smaller batch says too little about its statistics; Mask R-CNN freezes them for that reason.
_MIN_BATCH_FOR_STATISTICS = 4


class Supply(Protocol):
    def __getitem__(self, index: int) -> Example: ...


class _Examples(Dataset):
    """Takes pairs of examples from each supply in turn."""

    def __init__(self, supplies: list[Supply]) -> None:
        self._supplies = supplies

    def __getitem__(self, index: int) -> Example:
        return self._supplies[index // 2 % len(self._supplies)][index]


def fit(
    network: nn.Module,
    supplies: list[Supply],
    recipe: Recipe,
    checkpoint: Path,
    run: str,
    report: Callable[[int, float], None],
) -> None:
    """Train in place, from `checkpoint` if it exists. `report` gets each step and its loss.

    `run` names all that decides the result, so that no other run's checkpoint is taken up.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and recipe.batch < _MIN_BATCH_FOR_STATISTICS:
            module.eval()
    optimiser = _optimiser(network, recipe)
    done = _resume(checkpoint, run, network, optimiser) if checkpoint.exists() else 0
    # Up to half of the cores prepare examples.
    cores = torch.get_num_threads()
    workers = min(cores - 1 if device.type == "cuda" else cores // 2, 8)
    torch.set_num_threads(max(cores - workers, 1))
    batches = DataLoader(
        _Examples(supplies),
        batch_size=recipe.batch,
        sampler=range(done * recipe.batch, recipe.steps * recipe.batch),
        num_workers=workers,
    )
    saved = time.monotonic()
    for step, batch in enumerate(batches, done + 1):
        torch.manual_seed(recipe.seed * recipe.steps + step)
        optimiser.param_groups[0]["lr"] = _rate(recipe, step)
        fine = step > round(recipe.steps * recipe.broad_share)
        loss = _loss(network, *(part.to(device) for part in batch), fine=fine)
        if not loss.isfinite():
            raise PupilError(f"training diverged at step {step}; try a lower --learning-rate")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0 if recipe.optimiser == "adamw" else 5.0)
        optimiser.step()
        if time.monotonic() - saved > _CHECKPOINT_EVERY_S or step == recipe.steps:
            _save(checkpoint, run, step, network, optimiser)
            saved = time.monotonic()
        report(step, loss.item())
    torch.set_num_threads(cores)


def _loss(network: nn.Module, images: Tensor, *truth: Tensor, fine: bool) -> Tensor:
    if isinstance(network, EllipseRCNN):
        return rcnn_loss(network, images, *truth)
    logits = network(images)
    return disc_loss(logits, truth[0], paired=logits.shape[1] == 2, fine=fine)


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)


def _rate(recipe: Recipe, step: int) -> float:
    if recipe.optimiser == "sgd":
        return recipe.learning_rate
    warm_up = min(step / min(150, recipe.steps / 15), 1)
    return recipe.learning_rate * warm_up * (1 + math.cos(math.pi * step / recipe.steps)) / 2


def _save(
    path: Path, run: str, step: int, network: nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    tensors = dict(network.state_dict())
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in state.items()}
    contiguous = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(contiguous, metadata={"run": run, "step": str(step)}))


def _resume(path: Path, run: str, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise PupilError(f"{path}: not a checkpoint; move it, or choose another --out") from error
    if metadata.get("run") != run:
        raise PupilError(
            f"{path}: this checkpoint is of a run with other settings or frames; "
            "delete it, or choose another --out"
        )
    tensors = load_file(path)
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    state, parameters = optimiser.state_dict(), list(network.parameters())
    for name, value in tensors.items():
        if name.startswith("optimiser/"):
            _, number, key = name.split("/")
            # The fused optimiser needs each moment laid out in memory like its parameter.
            alike = torch.empty_like(parameters[int(number)]).copy_(value) if value.ndim else value
            state["state"].setdefault(int(number), {})[key] = alike
    optimiser.load_state_dict(state)
    return int(metadata["step"])
