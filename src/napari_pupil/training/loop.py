"""The training loop, with checkpoints."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from napari_pupil.errors import PupilError
from napari_pupil.networks.disc_net import DiscNet
from napari_pupil.segmentation.model_file import ModelCard
from napari_pupil.training.examples import Examples
from napari_pupil.training.sources import Source

_CHECKPOINT_EVERY = 250
# Training starts on strongly varied examples, and ends on ones nearer to real frames.
_BROAD_SHARE = 0.475


@dataclass(frozen=True)
class Recipe:
    steps: int = 20_000
    batch: int = 16
    learning_rate: float = 2.5e-3
    drawn_eyes: int = 500
    drawn_share: float = 0.13
    seed: int = 0


def disc_loss(logits: Tensor, depths: Tensor, fine: bool) -> Tensor:
    """Cross-entropy against soft edges, a Dice term for small pupils, and errors in the ratio."""
    logits = functional.interpolate(logits, size=depths.shape[2:], mode="bilinear")
    target = torch.sigmoid(depths * 1.25)
    entropy = functional.binary_cross_entropy_with_logits(logits, target)
    found = torch.sigmoid(logits)
    missed = ((found - target) ** 2).sum((2, 3)) / ((found**2 + target**2).sum((2, 3)) + 50)
    error, unsteadiness = _ratio_errors(found, target)
    return entropy + missed.mean() + (0.75 * error + unsteadiness if fine else 1.5 * unsteadiness)


def _ratio_errors(found: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The error in pupil / limbus, and how much it differs between the two close-ups of a pair.

    A reaction is a change, so an error that stays the same does no harm, and one that comes and
    goes with the light or an instrument does. Labels are too rough to teach this by themselves.
    The second figure alone would reward a network that always gives the same answer; the first,
    and pairs of unequal size, take that reward away.
    """
    found_area, true_area = found.mean((2, 3)) + 1e-3, target.mean((2, 3)) + 1e-3
    error = (found_area[:, 0] / found_area[:, 1]).sqrt() - (
        true_area[:, 0] / true_area[:, 1]
    ).sqrt()
    close_up = (true_area[:, 1] > 0.25).view(-1, 2).all(dim=1)
    difference = (error[0::2] - error[1::2]).abs().clamp(max=0.08)
    return (error.abs().view(-1, 2).mean(dim=1) * close_up).mean(), (difference * close_up).mean()


def train(
    network: DiscNet,
    sources: list[Source],
    card: ModelCard,
    recipe: Recipe,
    checkpoint: Path,
    report: Callable[[int, float], None],
    workers: int = 1,
) -> None:
    """Train in place, from `checkpoint` if it exists. `report` gets each step and its loss."""
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0.02)
    run = repr((asdict(recipe), card.input_side, card.eye_share, len(sources)))
    done = _resume(checkpoint, run, network, optimiser) if checkpoint.exists() else 0
    broad_steps = round(recipe.steps * _BROAD_SHARE)
    batches = DataLoader(
        Examples(
            sources,
            card.input_side,
            card.eye_share,
            recipe.drawn_share,
            recipe.seed,
            broad_steps * recipe.batch,
        ),
        batch_size=recipe.batch,
        sampler=range(done * recipe.batch, recipe.steps * recipe.batch),
        num_workers=workers,
    )
    for step, (images, depths) in enumerate(batches, done + 1):
        warm_up, cosine = min(step / 150, 1), (1 + math.cos(math.pi * step / recipe.steps)) / 2
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * warm_up * cosine
        loss = disc_loss(network(images), depths, fine=step > broad_steps)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        if step % _CHECKPOINT_EVERY == 0 or step == recipe.steps:
            _save(checkpoint, run, step, network, optimiser)
        report(step, loss.item())


def _save(path: Path, run: str, step: int, network: DiscNet, optimiser: torch.optim.AdamW) -> None:
    tensors = dict(network.state_dict())
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in state.items()}
    partial = path.with_name(path.name + ".partial")
    contiguous = {name: value.contiguous() for name, value in tensors.items()}
    save_file(contiguous, partial, metadata={"run": run, "step": str(step)})
    partial.replace(path)


def _resume(path: Path, run: str, network: DiscNet, optimiser: torch.optim.AdamW) -> int:
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    if metadata["run"] != run:
        raise PupilError(f"{path}: this checkpoint is of a run with other settings or frames")
    tensors = load_file(path)
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    state = optimiser.state_dict()
    for name, value in tensors.items():
        if name.startswith("optimiser/"):
            _, number, key = name.split("/")
            state["state"].setdefault(int(number), {})[key] = value
    optimiser.load_state_dict(state)
    return int(metadata["step"])
