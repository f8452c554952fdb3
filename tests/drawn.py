"""A short drawn clip, and traces, whose truth is known."""

import numpy as np
import pandas as pd

from napari_pupil.reactions import Trace
from napari_pupil.simulate.eye import Look, draw_eye
from napari_pupil.simulate.film import film, write_video
from napari_pupil.simulate.script import ScriptedReaction, disturb, ratios

FPS, FRAMES, SHAPE, RADIUS = 25, 300, (240, 320), 80
REACTIONS = [ScriptedReaction(3, 4, -0.14), ScriptedReaction(7, 8, 0.08)]
TIMES = np.arange(FRAMES) / FPS
RATIOS = ratios(TIMES, 0.72, REACTIONS)
BLACK = range(270, 280)


def clip_frames(count=FRAMES, seed=1):
    """The limbus is 160 pixels wide, in the middle. The light is off in the `BLACK` frames."""
    rng = np.random.default_rng(seed)
    eye = draw_eye(rng, Look(), (320, 420), RADIUS)
    frames = film(eye, disturb(rng, TIMES, RATIOS, roughness=0), SHAPE, eye.limbus_radii.mean())
    for number, frame in zip(range(count), frames, strict=False):
        yield frame * (number not in BLACK)


def write_clip(path, count=FRAMES, seed=1):
    write_video(path, clip_frames(count, seed), FPS, g="25")
    return path


def trace_table(changes, seconds=60, fps=25, noise=0.0, seed=0):
    """A limbus of 400 pixels and a pupil of 280 that changes by (start, end, ratio) triples."""
    times = np.arange(round(seconds * fps)) / fps
    ratio = ratios(times, 0.7, [ScriptedReaction(*change) for change in changes])
    ratio += np.random.default_rng(seed).normal(0, noise, len(times))
    return pd.DataFrame({"time_s": times, "pupil_width_px": 400 * ratio, "limbus_width_px": 400.0})


def trace(*arguments, **options):
    return Trace.from_table(trace_table(*arguments, **options))
