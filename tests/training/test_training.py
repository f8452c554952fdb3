"""Torch runs in a child process: importing it after a viewer has opened can crash Python."""

import subprocess
import sys

TRAIN = """
import sys
from pathlib import Path
import numpy as np, torch
from napari_pupil.networks.disc_net import DiscNet
from napari_pupil.networks.export import export_model
from napari_pupil.segmentation import load_model
from napari_pupil.segmentation.model_file import ModelCard
from napari_pupil.training import loop
from napari_pupil.training.sources import draw_sources
import onnxruntime

torch.set_num_threads(1)
folder, sources, card = Path(sys.argv[1]), draw_sources(2, 0), ModelCard(input_side=64)
recipe = loop.Recipe(steps=40, batch=4, learning_rate=0.02, drawn_share=1)
loop._CHECKPOINT_EVERY = 20

def train(name, stop_at=None):
    torch.manual_seed(0)
    network, losses = DiscNet(), []
    def report(step, loss):
        losses.append(loss)
        if step == stop_at:
            raise KeyboardInterrupt
    try:
        loop.train(network, sources, card, recipe, folder / name, report, workers=0)
    except KeyboardInterrupt:
        pass
    return network, losses

network, losses = train("clean")
assert np.mean(losses[-8:]) < 0.7 * np.mean(losses[:8]), losses
train("interrupted", stop_at=22)
_, rest = train("interrupted")
np.testing.assert_allclose(rest, losses[20:], rtol=0.02)

export_model(network, card, folder / "new.pupilmodel")
image = sources[0].picture.image[None, :64, :64].copy()
session = onnxruntime.InferenceSession(load_model(folder / "new.pupilmodel").graph)
expected = network(torch.from_numpy(image)).detach().numpy()
np.testing.assert_allclose(session.run(None, {"image": image})[0], expected, rtol=1e-3, atol=1e-2)
"""


def test_training_learns_resumes_where_it_stopped_and_exports_the_same_network(tmp_path):
    result = subprocess.run([sys.executable, "-c", TRAIN, tmp_path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
