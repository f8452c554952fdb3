"""Retrain the bundled model."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import torch
import typer
from rich.progress import Progress

from napari_pupil.errors import PupilError
from napari_pupil.networks.disc_net import BACKBONE, DiscNet
from napari_pupil.networks.export import export_model
from napari_pupil.segmentation.model_file import ModelCard
from napari_pupil.training.loop import Recipe, train
from napari_pupil.training.sources import draw_sources, load_labelled, load_model_labelled


def main(
    frames: Annotated[Path, typer.Argument(exists=True, help="Holds images/ and labels/.")],
    index: Annotated[Path, typer.Option(exists=True, help="CSV: name, dataset, group, note.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    hold_out: Annotated[list[str] | None, typer.Option(help="A group to leave out.")] = None,
    model_labelled: Annotated[
        Path | None, typer.Option(exists=True, help="Holds the frames of model_labelled.csv.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1)] = Recipe.steps,
) -> None:
    """Train the default network. Run it again to resume from its checkpoint."""
    recipe = Recipe(steps=steps)
    # One core prepares the examples.
    torch.set_num_threads(max(torch.get_num_threads() - 1, 1))
    torch.manual_seed(recipe.seed)
    sources = load_labelled(frames, index, hold_out or [])
    if model_labelled is not None:
        sources += load_model_labelled(model_labelled)
    sources += draw_sources(recipe.drawn_eyes, recipe.seed)
    card = ModelCard(
        provenance={
            "starting_weights": f"timm/{BACKBONE}",
            "recipe": asdict(recipe),
            "frames": Counter(source.dataset for source in sources),
            "groups": sorted({source.group for source in sources}),
            "held_out": hold_out or [],
        }
    )
    network = DiscNet(pretrained=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    with Progress() as progress:
        task = progress.add_task("Training", total=recipe.steps)

        def report(step: int, loss: float) -> None:
            progress.update(task, completed=step, description=f"Training, loss {loss:.3f}")

        train(network, sources, card, recipe, out.with_suffix(".checkpoint"), report)
    export_model(network, card, out)


if __name__ == "__main__":
    try:
        typer.run(main)
    except PupilError as error:
        raise SystemExit(str(error)) from None
