"""The sample: a drawn cataract operation with known reactions."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.simulate.eye import Look, draw_eye
from napari_pupil.simulate.film import film, write_video
from napari_pupil.simulate.script import ScriptedReaction, disturb, ratios

NAME = "sample_surgery.mp4"
FPS, FRAMES = 25, 1200
START_RATIO = 0.72
REACTIONS = (
    ScriptedReaction(8.0, 9.2, -0.14),
    ScriptedReaction(18.0, 19.4, 0.09),
    ScriptedReaction(28.0, 28.8, -0.045),
    ScriptedReaction(40.0, 41.0, 0.075),
)
_LOOK = Look(pupil=(0.62, 0.25, 0.14), surround=(0.16, 0.3, 0.36), redness=0.75, lens_texture=0.55)
# The eye rolls out of view, so that the plot has a gap to show.
_ABSENCE = (33.0, 35.4)


def draw_sample(folder: Path, progress: Callable[[int, int], None] | None = None) -> Path:
    """The sample video in `folder`. One that is there already is kept, with any work on it."""
    path = folder / NAME
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_video(path, _frames(progress), FPS, g="25")
    return path


def _frames(progress: Callable[[int, int], None] | None) -> Iterator[NDArray]:
    rng = np.random.default_rng(3)
    eye = draw_eye(rng, _LOOK, (1100, 1300), 120)
    times = np.arange(FRAMES) / FPS
    script = disturb(rng, times, ratios(times, START_RATIO, REACTIONS), [_ABSENCE], roughness=0.3)
    for number, frame in enumerate(film(eye, script, (384, 512), 108, glints=True), 1):
        yield frame
        if progress is not None:
            progress(number, FRAMES)
