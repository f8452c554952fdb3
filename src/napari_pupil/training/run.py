"""From labelled frames to a model file."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets import LabelledFrame, apply_index, find_labelled
from napari_pupil.segmentation.model_file import (
    Angles,
    Model,
    ModelCard,
    Preset,
    load_model,
    save_model,
)
from napari_pupil.training.data import Data, hold_back, read_all, with_preset
from napari_pupil.training.infrared_examples import InfraredExamples
from napari_pupil.training.loop import Supply, fit
from napari_pupil.training.networks.building import backbone_name, build_network, network_from
from napari_pupil.training.networks.export import export_network
from napari_pupil.training.recipes import Recipe
from napari_pupil.training.scores import score
from napari_pupil.training.sources import draw_sources, kept_radius, load_model_labelled
from napari_pupil.training.surgical_examples import SurgicalExamples


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    out: Path
    recipe: Recipe
    preset: Preset | None = None
    angles: Angles | None = None
    indexes: Sequence[Path] = ()
    hold_out: Sequence[str] = ()
    skip_noted: Sequence[str] = ()
    model_labelled: Path | None = None


def train(request: Request, report: Callable[[int, int, float], None]) -> ModelCard:
    """Train, or go on from the checkpoint. `report` gets the step, all steps and the loss."""
    if request.out.exists():
        raise PupilError(f"{request.out}: exists, and analyses may rest on it; choose another name")
    frames, card, start = _plan(request)
    held = hold_back(frames, request.hold_out, request.recipe.seed)
    data = read_all(frames, held, kept_radius(card.input_side))
    card = card.model_copy(update={"presets": tuple(sorted(data.sources, reverse=True))})
    recipe = request.recipe
    if recipe.epochs is not None:
        count = sum(map(len, data.sources.values()))
        recipe = replace(recipe, steps=-(-recipe.epochs * count // recipe.batch))
    if "surgery" in data.sources:
        if request.model_labelled is not None:
            radius = kept_radius(card.input_side)
            data.sources["surgery"] += load_model_labelled(request.model_labelled, radius)
        data.sources["surgery"] += draw_sources(recipe.drawn_eyes, recipe.seed)
    card = card.model_copy(update={"provenance": _provenance(card, recipe, start, data)})

    torch.manual_seed(recipe.seed)
    network = build_network(card, pretrained=True) if start is None else network_from(start, card)
    supplies: list[Supply] = [
        (SurgicalExamples if preset == "surgery" else InfraredExamples)(sources, card, recipe)
        for preset, sources in data.sources.items()
    ]
    checkpoint = request.out.with_suffix(".checkpoint")
    run = _fingerprint(card, data)
    fit(network, supplies, recipe, checkpoint, run, lambda n, loss: report(n, recipe.steps, loss))

    weights, graph = export_network(network, card)
    scores = {"scores": score(Model(request.out, card, graph, ""), data.held)}
    if start is not None and recipe.card is None:
        scores["scores_before"] = score(start, data.held)
    card = card.model_copy(update={"provenance": card.provenance | scores})
    save_model(request.out, card, weights, graph)
    checkpoint.unlink()
    return card


def _plan(request: Request) -> tuple[list[LabelledFrame], ModelCard, Model | None]:
    """The frames, each with its preset; the network; and the model that it starts from."""
    recipe, preset = request.recipe, request.preset
    start = None if recipe.start is None else load_model(recipe.start, preset or "surgery")
    card = recipe.card or (start.card if start else ModelCard())
    follows_frames = recipe.card is None and recipe.start == "default"
    if card.architecture == "disc-net" and not follows_frames:
        if preset not in (None, *card.presets):
            raise PupilError(f"--preset {preset}: this network is for {card.presets[0]} video")
        preset = card.presets[0]
    frames: dict[tuple[str, str], LabelledFrame] = {}
    for path in request.paths:
        found = find_labelled(path)
        for index in request.indexes:
            found = apply_index(found, index)
        frames |= {
            (frame.group, frame.name): frame
            for frame in with_preset(found, preset)
            if not any(word.casefold() in frame.note.casefold() for word in request.skip_noted)
        }
    presets = {frame.preset for frame in frames.values() if frame.preset}
    if not presets:
        raise PupilError("--skip-noted leaves no frames")
    if follows_frames:
        if len(presets) > 1:
            raise PupilError("the frames are both surgical and infrared; train one model for each")
        start = load_model("default", presets.pop())
        card = start.card
    update = {"format_version": 2, "angles": request.angles or card.angles}
    return list(frames.values()), card.model_copy(update=update), start


def _provenance(card: ModelCard, recipe: Recipe, start: Model | None, data: Data) -> dict[str, Any]:
    """Counts only: a video's name may be a patient's, and models are passed round."""
    sources = [source for some in data.sources.values() for source in some]
    groups = {source.group for source in sources} - {"drawn"}
    held = {frame.group for frame in data.held}
    return {
        "starting_weights": backbone_name(card) if start is None else f"sha256:{start.sha256}",
        "recipe": {k: v for k, v in vars(recipe).items() if k not in ("card", "start")},
        "frames": dict(Counter(source.dataset for source in sources)),
        "videos": len(groups),
        "unusable_frames": len(data.unusable),
        "held_out": {
            "frames": len(data.held),
            "videos": len(held),
            "same_video": bool(held & groups),
        },
    }


def _fingerprint(card: ModelCard, data: Data) -> str:
    digest = hashlib.sha256(card.model_dump_json().encode())
    for source in (source for some in data.sources.values() for source in some):
        digest.update(source.picture.pupil_radii.round(2).tobytes())
        digest.update(source.picture.limbus_radii.round(2).tobytes())
    return digest.hexdigest()
