"""The sample videos: a drawn cataract operation, and a drawn swinging-light test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_pupil.errors import Progress
from napari_pupil.export.video import write_video
from napari_pupil.simulate.infrared.swinging_light import SwingingTest, film_eyes
from napari_pupil.simulate.surgery.eye import Look, draw_eye
from napari_pupil.simulate.surgery.film import film
from napari_pupil.simulate.surgery.script import ScriptedReaction, disturb, ratios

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
SWINGING = SwingingTest(afferent=(1, 0.6), blinks_s=(9.0, 21.2))


def _surgery_frames() -> Iterator[NDArray]:
    rng = np.random.default_rng(3)
    eye = draw_eye(rng, _LOOK, (1100, 1300), 120)
    times = np.arange(FRAMES) / FPS
    script = disturb(rng, times, ratios(times, START_RATIO, REACTIONS), [_ABSENCE], roughness=0.3)
    return film(eye, script, (384, 512), 108, glints=True)


@dataclass(frozen=True)
class Sample:
    """A sample video: a function that draws its frames, and in `truth` what they show."""

    frames: Callable[[], Iterator[NDArray]]
    count: int
    fps: int
    truth: str


_CHANGES = ", ".join(f"{r.start_s:g}-{r.end_s:g} s ({r.change:+g})" for r in REACTIONS)
SAMPLES = {
    "surgery": Sample(_surgery_frames, FRAMES, FPS, f"these changes in pupil / limbus: {_CHANGES}"),
    "infrared": Sample(
        lambda: film_eyes(SWINGING),
        len(SWINGING.times),
        SWINGING.fps,
        "two blinks, and a left eye whose light drives the pupils 60 % as much as the right one's",
    ),
}


def draw_sample(
    folder: Path, preset: str = "surgery", progress: Progress = lambda *_: None
) -> Path:
    """Write a sample video, unless it exists already: a user may have worked on it."""
    path, sample = folder / f"sample_{preset}.mp4", SAMPLES[preset]

    def frames() -> Iterator[NDArray]:
        for number, frame in enumerate(sample.frames(), 1):
            yield frame
            progress(number, sample.count)

    if not path.exists():
        write_video(path, frames(), sample.fps, g="25")
    return path
