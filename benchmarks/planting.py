"""Plant scripted reactions in real clips. The videos are seeded, and kept between runs.

A clip is played forwards and backwards, and each frame's iris is warped about its own pupil. The
lens, the instruments and the eye therefore move as they really did.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter
from scipy import ndimage

from benchmarks.staging import random_length_s, random_size
from napari_pupil import open_video
from napari_pupil.export.video import write_video
from napari_pupil.presets import make_segmenter
from napari_pupil.reactions import DetectorSettings
from napari_pupil.segmentation import load_model
from napari_pupil.simulate.surgery.film import with_pupil
from napari_pupil.simulate.surgery.picture import DIRECTIONS, EyePicture

CLIPS = ("capsulorhexis", "dark_pupil", "phacoemulsification", "cannula")
# The frames to use. After frame 22 of `cannula` the pupil really widens.
FRAMES = {"cannula": slice(23)}
SECONDS = 120
SHAPES = {
    "smooth": lambda x: x * x * (3 - 2 * x),
    "linear": lambda x: x,
    "fast start": lambda x: 1 - (1 - x) ** 2,
    "slow start": lambda x: x**2,
}


@dataclass(frozen=True)
class Planted:
    clip: str
    path: Path
    truth: pd.DataFrame
    change: np.ndarray
    """The planted change of pupil / limbus in each frame."""


def any_length_s(rng):
    """Draw a length of 0.3 to 8 s, evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(0.3), np.log(8))))


# For each kind of video: how a reaction's length is drawn, and the encoder's CRF.
KINDS = {"paper": (random_length_s, "23"), "any length": (any_length_s, "30")}


def script_reactions(rng, seconds, draw_length_s):
    """Sokolova's sizes. Three in ten bounce back, and one in ten starts a burst."""
    rows, level, start = [], 0.0, rng.uniform(2, 5)
    while start < seconds - 14:
        pattern = rng.choice(["step", "bounce", "burst"], p=(0.6, 0.3, 0.1))
        for leg in range({"step": 1, "bounce": 2, "burst": 3}[pattern]):
            size = random_size(rng)
            widens = level + size <= 0.05 and (level - size < -0.2 or rng.random() < 0.5)
            change = size if widens or level - size < -0.26 else -size
            length_s = draw_length_s(rng)
            if pattern == "bounce":
                change, length_s = -rows[-1]["change"] if leg else change, min(length_s, 1)
            shape = rng.choice(list(SHAPES))
            rows.append(
                {"start_s": start, "end_s": start + length_s, "change": change}
                | {"pattern": pattern, "shape": shape}
            )
            level += change
            start += length_s + (rng.uniform(0.4, 1) if pattern == "burst" else rng.uniform(0, 0.3))
        start += rng.uniform(2, 6)
    truth = pd.DataFrame(rows, columns=["start_s", "end_s", "change", "pattern", "shape"])
    truth = truth[truth["end_s"] < seconds - 1]
    strengths = [DetectorSettings().strength(abs(change)) for change in truth["change"]]
    return truth.assign(strength=strengths, unclear=False)


def _levels(rng, times, every_s, values, rise_s):
    """Move to a new random value about every `every_s` seconds."""
    starts = np.sort(rng.uniform(0, times[-1], round(times[-1] / every_s)))
    steps = np.diff(rng.uniform(*values, len(starts)), prepend=np.mean(values))
    rises = rng.choice(rise_s, len(starts))
    return np.mean(values) + ((times[:, None] - starts) / rises).clip(0, 1) @ steps


def read_eyes(path, frames):
    """Each frame with its discs, which are smoothed so that the warp adds no jitter."""
    with open_video(path) as video:
        pictures, fps = list(video)[frames], round(1 / np.median(np.diff(video.times)))
    eyes = list(make_segmenter(load_model()).follow(pictures))
    found = [(picture, eye) for picture, eye in zip(pictures, eyes, strict=True) if eye.pupil]
    centres = np.array([eye.pupil.ellipse.centre for _, eye in found])
    radii = [
        [disc.ellipse.reach(centre, DIRECTIONS) for disc in (eye.pupil, eye.limbus)]
        for centre, (_, eye) in zip(centres, found, strict=True)
    ]
    radii = ndimage.gaussian_filter1d(np.array(radii), 0.1 * fps, axis=0)
    each = zip(found, centres, radii, strict=True)
    return [EyePicture(picture, centre, *both) for (picture, _), centre, both in each]


def _render(rng, eyes, times, change):
    gains = _levels(rng, times, 10, (0.6, 1.4), (0.01, 0.3, 1.5))
    zooms = _levels(rng, times, 20, (0.88, 1.12), (1, 2))
    blurs = _levels(rng, times, 10, (-0.04, 0.025), (0.5, 1)).clip(0)
    order = np.resize([*range(len(eyes)), *range(len(eyes) - 2, 0, -1)], len(times))
    for index, planted, gain, zoom, blur in zip(order, change, gains, zooms, blurs, strict=True):
        eye = eyes[index]
        image = Image.fromarray(with_pupil(eye, eye.ratio + planted))
        shift = np.multiply(image.size, (1 - 1 / zoom) / 2)
        affine = (1 / zoom, 0, shift[0], 0, 1 / zoom, shift[1])
        image = image.transform(image.size, Image.AFFINE, affine, Image.Resampling.BILINEAR)
        if blur:
            image = image.filter(ImageFilter.GaussianBlur(float(blur * eye.limbus_radii.mean())))
        yield (np.arange(256) * gain).round().clip(0, 255).astype(np.uint8)[np.asarray(image)]


def plant(data, clip, work, seed, kind="paper", quiet=False, seconds=SECONDS):
    """Make one video, with changes of exposure, zoom and focus, and with reactions unless quiet."""
    rng, (draw_length_s, crf) = np.random.default_rng([seed, *clip.encode()]), KINDS[kind]
    source = data / "videos" / f"surgery_{clip}.mp4"
    truth = script_reactions(rng, 0 if quiet else seconds, draw_length_s)
    path = work / f"planted_{clip}_{seed}_{seconds}_crf{crf}{'_quiet' * quiet}.mp4"
    with open_video(source) as video:
        fps = round(1 / np.median(np.diff(video.times)))
    times = np.arange(seconds * fps) / fps
    change = np.zeros(len(times))
    for row in truth.itertuples():
        share = ((times - row.start_s) / (row.end_s - row.start_s)).clip(0, 1)
        change += row.change * SHAPES[row.shape](share)
    if not path.exists():
        eyes = read_eyes(source, FRAMES.get(clip, slice(None)))
        write_video(path, _render(rng, eyes, times, change), fps, crf=crf)
    return Planted(clip, path, truth, change)
