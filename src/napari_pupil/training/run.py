"""Carry out a planned training run: fit the network, score it, and write the model file."""

from collections.abc import Callable

import torch

from napari_pupil.segmentation.model_file import Model, ModelCard, save_model
from napari_pupil.training.augmentation.infrared import InfraredExamples
from napari_pupil.training.augmentation.surgery import SurgicalExamples
from napari_pupil.training.augmentation.visible import VisibleExamples
from napari_pupil.training.checkpoint import Checkpoint
from napari_pupil.training.loop import Examples, Progress, fit
from napari_pupil.training.networks.export import export_network
from napari_pupil.training.networks.factory import build_network, load_network
from napari_pupil.training.plan import TrainingPlan
from napari_pupil.training.scores import score_model

_EXAMPLES: dict[str, Callable[..., Examples]] = {
    "surgery": SurgicalExamples,
    "infrared": InfraredExamples,
    "visible": VisibleExamples,
}


def run_training(plan: TrainingPlan, progress: Progress) -> ModelCard:
    """Train a model, resuming from the plan's checkpoint if there is one.

    Parameters
    ----------
    plan
        From `plan_training`.
    progress
        Called after each step with its number, the number of steps, and the loss.

    Returns
    -------
    ModelCard
        The card of the model that was written to `plan.out`, with its scores.
    """
    card, recipe, start = plan.card, plan.recipe, plan.start
    torch.manual_seed(recipe.seed)
    network = build_network(card, pretrained=True) if start is None else load_network(start, card)
    examples: list[Examples] = [
        _EXAMPLES[kind](sources, card, recipe) for kind, sources in plan.data.sources.items()
    ]
    fit(network, examples, recipe, Checkpoint(plan.checkpoint, plan.fingerprint), progress)

    weights, graph = export_network(network, card)
    scores = {"scores": score_model(Model(plan.out, card, graph, ""), plan.data.held)}
    if start is not None and recipe.card is None:
        scores["scores_before"] = score_model(start, plan.data.held)
    card = card.model_copy(update={"provenance": card.provenance | scores})
    save_model(plan.out, card, weights, graph)
    plan.checkpoint.unlink(missing_ok=True)
    return card
