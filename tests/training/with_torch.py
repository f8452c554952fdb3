"""Tests that import torch. `test_training.py` runs them in a process of their own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from napari_pupil import PupilError
from napari_pupil.formats.datasets import LabelledFrame
from napari_pupil.geometry import Disc, Ellipse, Eye
from napari_pupil.segmentation import Model, load_model
from napari_pupil.segmentation.model_file import ModelCard
from napari_pupil.segmentation.runtime import open_session, run_network
from napari_pupil.training import loop
from napari_pupil.training.data import hold_back
from napari_pupil.training.networks import ellipse_coding
from napari_pupil.training.networks.building import build_network, network_from
from napari_pupil.training.networks.export import export_network
from napari_pupil.training.recipes import RECIPES, Recipe
from napari_pupil.training.sources import draw_sources
from napari_pupil.training.surgical_examples import SurgicalExamples
from napari_pupil.training.uncovering import picture_between_lids

SOURCES = draw_sources(2, 0)
BOX = torch.tensor([0.0, 0, 40, 20])


@pytest.mark.parametrize("angles", ["doubled", "paper"])
def test_an_anchor_ellipse_is_half_its_boxs_sides_and_codes_give_the_ellipse_back(angles):
    ellipse = torch.tensor([20 * np.e, 10, 135], dtype=torch.float32)
    codes = ellipse_coding.encode(ellipse, BOX, angles)
    assert codes.tolist() == pytest.approx(
        [5, 0, 0.75] if angles == "paper" else [5, 0, 0, -1], abs=1e-5
    )
    assert ellipse_coding.decode(codes, BOX, angles).tolist() == pytest.approx(ellipse.tolist())
    codes[:2] = torch.tensor([-5, 5])
    a, b, _ = ellipse_coding.decode(codes, BOX, angles)
    assert a > b


def test_only_the_doubled_angle_is_the_same_on_both_sides_of_zero():
    near = torch.tensor([[20.0, 10, 179.5], [20, 10, 0.5]])
    jumps = [
        ellipse_coding.encode(near, BOX, a).diff(dim=0).abs().max() for a in ("doubled", "paper")
    ]
    assert jumps[0] < 0.04 < 0.99 < jumps[1]


@pytest.mark.parametrize("name", ["lin-resnet50", "lin-resnet101", "sokolova"])
def test_the_published_networks_build_take_a_step_and_predict(name, tmp_path):
    card = RECIPES[name].card.model_copy(update={"input_side": 128})
    recipe = replace(RECIPES[name], steps=1, batch=min(RECIPES[name].batch, 2))
    network, losses = build_network(card), []
    heads = (
        network.rpn.head.bbox_pred,
        network.roi_heads.box_predictor.bbox_pred,
        network.roi_heads.mask_predictor.mask_fcn_logits,
    )
    layers = (network.backbone.body.conv1, *heads)
    before = [layer.weight.detach().clone() for layer in layers]
    loop.fit(
        network,
        [SurgicalExamples(SOURCES, card, recipe)],
        recipe,
        tmp_path / "c",
        "",
        lambda _, loss: losses.append(loss),
    )
    assert np.isfinite(losses).tolist() == [True]
    assert all(
        (layer.weight.cpu() - old).abs().max() > 1e-7
        for layer, old in zip(layers, before, strict=True)
    )
    picture = SOURCES[0].picture.image[140:268, 200:328].copy()
    with torch.no_grad():
        outputs = [
            output[0].numpy() for output in network.cpu().eval()(torch.from_numpy(picture[None]))
        ]
    assert [output.shape for output in outputs] == [(2,), (2, 4), (2, 3), (2, 28, 28)]
    assert (outputs[2][:, 0] >= outputs[2][:, 1]).all()
    if name == "lin-resnet50":
        session = open_session(Model(Path(), card, export_network(network, card)[1], ""))
        assert run_network(session, picture)[0] == pytest.approx(outputs[0], abs=0.02)


@pytest.mark.parametrize(
    ("name", "preset"),
    [("default", "surgery"), ("default", "infrared"), ("ellipse-rcnn", "surgery")],
)
def test_a_bundled_graph_is_the_network_of_its_weights(name, preset):
    model = load_model(name, preset)
    side = model.card.input_side
    picture = (
        SOURCES[0]
        .picture.image[::2, ::2][100 - side // 2 :, 130 - side // 2 :][:side, :side]
        .copy()
    )
    with torch.no_grad():
        expected = network_from(model, model.card).eval()(torch.from_numpy(picture[None]))
    wanted = expected[1] if name == "ellipse-rcnn" else expected
    found = run_network(open_session(model), picture)[name == "ellipse-rcnn"]
    assert found == pytest.approx(wanted[0].numpy(), abs=0.2)


@pytest.mark.parametrize("architecture", ["disc-net", "ellipse-rcnn"])
def test_a_run_that_is_stopped_goes_on_to_the_same_losses(architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)
    card, recipe = ModelCard(architecture=architecture, input_side=64), Recipe(steps=6, batch=4)

    def train(name, stop_at=None, run=""):
        losses = []

        def report(step, loss):
            losses.append(loss)
            if step == stop_at:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        supplies = [SurgicalExamples(SOURCES, card, recipe)]
        loop.fit(build_network(card), supplies, recipe, tmp_path / name, run, report)
        return losses

    with pytest.raises(KeyboardInterrupt):
        train("stopped", stop_at=3)
    assert train("stopped") == pytest.approx(train("clean")[3:], rel=1e-3)
    with pytest.raises(PupilError, match="other settings or frames"):
        train("clean", run="another")


@pytest.mark.parametrize(
    ("videos", "held"),
    [("aaaaaabb", "......xx"), ("aaaaabbb", ".....xxx"), ("aaaaaaaaaa", "........xx")],
)
def test_frames_are_held_back_by_video(videos, held):
    frames = [LabelledFrame(str(n), "own", video, None) for n, video in enumerate(videos)]
    assert "".join(".x"[flag] for flag in hold_back(frames, [], 0)) == held


def test_labels_that_a_lid_cuts_give_whole_discs():
    pupil, limbus = (Disc.from_ellipse(Ellipse(80, 70, size, size, 0)) for size in (40, 110))
    labels = Eye(pupil, limbus).labels((140, 160))
    labels[:57], labels[110:] = 0, 0
    whole = picture_between_lids(labels, labels)
    assert whole.pupil_radii == pytest.approx(20, abs=1.5)
    assert whole.limbus_radii == pytest.approx(55, abs=4)
