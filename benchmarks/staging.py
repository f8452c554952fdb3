"""Make the benchmarks' videos. They are seeded, and kept between runs."""

from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
from PIL import Image

from napari_pupil import analyze
from napari_pupil.export.video import write_video
from napari_pupil.simulate.surgery import script
from napari_pupil.simulate.surgery.eye import Look, draw_eye
from napari_pupil.simulate.surgery.film import film
from napari_pupil.simulate.surgery.picture import DIRECTIONS, picture_from_labels
from napari_pupil.video import read_image

FPS, SECONDS = 25, 60
# With and without reactions.
VIDEOS = {"val": (14, 10), "train": (8, 6)}
# The surgeries of `train` that the bundled model was not trained on.
HELD_OUT = ("cadis_5", "cadis_18")
_MARGIN = 260


def random_length_s(rng):
    """Draw a reaction's length. Those of Sokolova et al. last 1 s, with an s.d. of 0.67 s."""
    return float(np.clip(rng.lognormal(-0.185, 0.61), 0.25, 4))


def random_size(rng):
    """Draw a reaction's size. As in Sokolova et al., 73 % are weak and 15 % medium."""
    bands, shares = ((0.025, 0.055), (0.055, 0.105), (0.105, 0.18)), (0.73, 0.15, 0.12)
    return rng.uniform(*bands[rng.choice(3, p=shares)])


def random_reactions(rng, duration_s, widest, busy):
    """Choose reactions like those that Sokolova et al. describe, but closer together.

    The pupil / limbus starts at `widest`, and never exceeds it. No reaction falls in the `busy`
    spans of seconds.
    """
    reactions = []
    ratio, start = widest, rng.uniform(2, 5)
    while True:
        end = start + random_length_s(rng)
        if end > duration_s - 2:
            return reactions
        if any(start < stop + 0.5 and end > begin - 0.5 for begin, stop in busy):
            start += 1
            continue
        size = random_size(rng)
        widens = ratio + size <= widest and (ratio - size < widest - 0.28 or rng.random() < 0.5)
        reactions.append(script.ScriptedReaction(start, end, size if widens else -size))
        ratio += reactions[-1].change
        start = end + rng.uniform(2, 8)


def random_absences(rng, duration_s):
    """Choose spans in which the eye leaves the frame: one of 2 to 3.5 s in about 45 s."""
    starts = np.arange(0, duration_s - 30, 45) + rng.uniform(5, 25)
    return [(start, start + rng.uniform(2, 3.5)) for start in starts.tolist()]


@dataclass(frozen=True)
class Staged:
    path: Path
    reactions: list[script.ScriptedReaction]
    ratio: np.ndarray


def whole_eyes(data, split):
    """Labelled frames with the whole limbus in view, and a pupil wide enough to constrict.

    From `train`, only those of surgeries that the bundled model was not trained on.
    """
    index = pd.read_csv(data / "surgery" / "index.csv").query("split == @split")
    if split == "train":
        index = index[index["group"].isin(HELD_OUT)]
    eyes = []
    for name in index["name"]:
        image = read_image(data / "surgery" / split / "images" / f"{name}.jpg")
        labels = np.asarray(Image.open(data / "surgery" / split / "labels" / f"{name}.png"))
        eye = picture_from_labels(image, labels)
        if eye is not None and eye.ratio > 0.6:
            edge = eye.centre + DIRECTIONS * eye.limbus_radii[:, None]
            if (edge > 2).all() and (edge < np.array(labels.shape[::-1]) - 3).all():
                eyes.append(eye)
    return eyes


def stage(data, split, work):
    """A minute from each of several frames, picked at random."""
    eyes, (reacting, quiet) = whole_eyes(data, split), VIDEOS[split]
    times = np.arange(SECONDS * FPS) / FPS
    seed = list(VIDEOS).index(split)
    order = np.resize(np.random.default_rng(seed).permutation(len(eyes)), reacting + quiet)
    for number, chosen in enumerate(order):
        rng, eye = np.random.default_rng([seed, number]), eyes[chosen]
        absences = random_absences(rng, SECONDS)
        reactions = random_reactions(rng, SECONDS, eye.ratio, absences) * (number < reacting)
        # Quiet eyes have pupils of all sizes, as those that react do.
        start = eye.ratio - (0 if reactions else rng.choice([0, 0.1, 0.2]))
        plan = script.disturb(rng, times, script.ratios(times, start, reactions), absences)
        path = work / f"staged_{split}_{number:02}.mp4"
        if not path.exists():
            around = np.pad(eye.image, ((_MARGIN,), (_MARGIN,), (0,)), mode="edge")
            frames = film(
                replace(eye, image=around, centre=eye.centre + _MARGIN), plan, (288, 384), 88
            )
            write_video(path, frames, FPS, crf="27")
        yield Staged(path, reactions, plan.ratio)


def analyse_afresh(video, store, model):
    """The videos are kept between runs, but not their predictions."""
    (store / f"{video.name}.pupil").unlink(missing_ok=True)
    return analyze(video, store=store, model=model)


def _drawn_operation(shape, fps):
    rng, times = np.random.default_rng(0), np.arange(5 * fps) / fps
    moves = [script.ScriptedReaction(0.8, 1.6, -0.08), script.ScriptedReaction(3.3, 4.1, 0.08)]
    plan = script.disturb(rng, times, script.ratios(times, 0.72, moves), roughness=0.4)
    eye = draw_eye(rng, Look(), (1100, 1700), 220)
    return film(eye, plan, shape, 220 * shape[0] / 720, glints=True)


def repeat_pieces(path, pieces):
    """Join video files that were encoded alike, without encoding them again."""
    with av.open(str(path), "w") as out:
        start = 0
        for number, piece in enumerate(pieces):
            with av.open(str(piece)) as source:
                video = source.streams.video[0]
                stream = out.streams[0] if number else out.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + start, packet.dts + start
                        packet.stream = stream
                        out.mux(packet)
                start += round(video.frames / video.guessed_rate / video.time_base)


# The shape, the frame rate and the bit rate of each kind of long video.
LONG_VIDEOS = {"720p60": ((720, 1280), 60, "8M"), "540p25": ((540, 720), 25, "3M")}


def long_video(work, frames, kind="720p60"):
    """Five drawn seconds with sensor noise, repeated."""
    (height, width), fps, rate = LONG_VIDEOS[kind]
    piece, path = work / f"{kind}_piece.mp4", work / f"{kind}_{frames}.mp4"
    if not piece.exists():
        grain = np.random.default_rng(0).integers(0, 9, (height + 40, width, 3), np.uint8)
        clean = enumerate(_drawn_operation((height, width), fps))
        noisy = (np.minimum(frame, 247) + grain[n * 7 % 40 :][:height] for n, frame in clean)
        options = {"b": rate, "maxrate": rate, "bufsize": "4M", "g": str(fps), "preset": "fast"}
        write_video(piece, noisy, fps, crf="-1", **options)
    if not path.exists():
        repeat_pieces(path, [piece] * (frames // (5 * fps)))
    return path
