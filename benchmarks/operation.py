"""A staged operation of 15 minutes that never repeats, from a real frame, end to end."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from benchmarks.events import interlaced, moved, ramp, with_inset, with_overlay
from benchmarks.staged import truth_table
from benchmarks.staging import analyse_afresh, random_length_s, random_size, whole_eyes
from napari_pupil.analysis.edits import annotations
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.export.video import write_video
from napari_pupil.reactions.scoring import breakdowns
from napari_pupil.reactions.trace import CUT_REASON
from napari_pupil.simulate.surgery import script
from napari_pupil.simulate.surgery.film import film
from napari_pupil.simulate.surgery.instruments import add_instrument
from napari_pupil.simulate.texture import clouds, to_bytes

FPS, SECONDS, SHAPE, RADIUS, LIMBUS_MM = 15, 900, (216, 288), 64, 12
TIMES = np.arange(SECONDS * FPS) / FPS
# The eye is uncovered, the hooks open the pupil and let it go, and the eye is covered again.
START_S, HOOKS_IN_S, HOOKS_OUT_S, END_S = 40, 560, 760, 860
_REACTIONS_PER_MIN = 1.7
_MARGIN = 260


@dataclass(frozen=True)
class Operation:
    """What happens in each frame."""

    scene: script.Script
    reactions: list[script.ScriptedReaction]
    drape: np.ndarray
    roll_deg: np.ndarray
    slide_px: np.ndarray
    has_overlay: np.ndarray
    has_inset: np.ndarray
    is_interlaced: np.ndarray
    is_frozen: np.ndarray
    is_doubled: np.ndarray

    @property
    def is_visible(self):
        """Whether a frame is a live picture with no more than a sixth of the limbus outside it."""
        radii = RADIUS * self.scene.zoom[:, None]
        offsets = RADIUS * self.scene.shift - self.slide_px[:, None] * (1, 0)
        outside = np.abs(offsets) + radii - np.divide(SHAPE[::-1], 2)
        return (outside < radii / 3).all(axis=1) & (self.drape == 0) & ~self.is_frozen


def _episodes(rng, count, length_s, rise_s=1e-3):
    """Return a row for each episode, which rises from 0 to 1 and falls back."""
    starts = rng.uniform(START_S + 10, END_S - 40, (count, 1))
    ends = starts + rise_s + rng.uniform(*length_s, (count, 1))
    return ramp(TIMES, starts, rise_s) - ramp(TIMES, ends, rise_s)


def _reactions(rng):
    """The paper's rate, sizes and lengths, and the two that the hooks cause."""
    count = round(_REACTIONS_PER_MIN * (END_S - START_S) / 60)
    slots = np.arange(START_S + 10, END_S - 15, 10)
    slots = slots[(np.abs(slots - HOOKS_IN_S) > 10) & (np.abs(slots - HOOKS_OUT_S) > 10)]
    reactions, level = [], 0.0
    for start in np.sort(rng.choice(slots, count, replace=False)) + rng.uniform(0, 3, count):
        change = random_size(rng) * (1 if level < -0.03 else -1)
        reactions.append(script.ScriptedReaction(start, start + random_length_s(rng), change))
        level += change
    hooks = [(HOOKS_IN_S, HOOKS_IN_S + 5, 0.16), (HOOKS_OUT_S, HOOKS_OUT_S + 3, -0.14)]
    reactions += [script.ScriptedReaction(*values) for values in hooks]
    return sorted(reactions, key=lambda reaction: reaction.start_s)


def write_script(rng, widest):
    """The pupil narrows slowly from its widest to a small one, while everything else happens."""
    reactions = _reactions(rng)
    slow = PchipInterpolator([0, 120, 520, SECONDS], [0, 0, 0.47 - widest, 0.47 - widest])(TIMES)
    ratio = script.ratios(TIMES, widest - 0.03, reactions) + slow
    absences = [(start, start + rng.uniform(2, 6)) for start in rng.uniform(60, END_S - 40, 4)]
    rolls = _episodes(rng, 40, (1, 20), 0.3)
    slides = _episodes(rng, 5, (3, 25), 2) * rng.uniform(0.6, 1.3, (5, 1))
    return Operation(
        scene=script.disturb(rng, TIMES, ratio, absences),
        reactions=reactions,
        drape=1 - ramp(TIMES, START_S - 1, 1) + ramp(TIMES, END_S, 1),
        roll_deg=rng.normal(0, 9, len(rolls)) @ rolls,
        slide_px=slides.max(axis=0) * (SHAPE[1] / 2 - RADIUS / 2),
        has_overlay=_episodes(rng, 6, (10, 60)).any(axis=0),
        has_inset=_episodes(rng, 4, (5, 40)).any(axis=0),
        is_interlaced=_episodes(rng, 3, (20, 40)).any(axis=0),
        is_frozen=_episodes(rng, 5, (1, 4)).any(axis=0),
        is_doubled=_episodes(rng, 4, (10, 30)).any(axis=0) & (rng.random(len(TIMES)) < 0.3),
    )


def _with_hooks(picture, centre, pupil_radius):
    canvas = picture / np.float32(255)
    for angle in np.pi / 4 + np.arange(4) * np.pi / 2:
        tip = centre + 0.93 * pupil_radius * np.array([np.cos(angle), np.sin(angle)])
        add_instrument(canvas, tip, angle, 0.04 * RADIUS, (0.15, 0.25, 0.6))
    return to_bytes(canvas)


def _render(rng, eye, operation):
    scene, (height, width) = operation.scene, SHAPE
    around = np.pad(eye.image, ((_MARGIN,), (_MARGIN,), (0,)), mode="edge")
    eye = replace(eye, image=around, centre=eye.centre + _MARGIN)
    cloth = to_bytes(
        (1 + 0.25 * clouds(rng, (height + 40, width), 50))[..., None] * (0.2, 0.4, 0.5)
    )
    grain = rng.integers(0, 5, (height + 97, width, 3), np.uint8)
    shown = earlier = cloth[:height]
    for n, picture in enumerate(film(eye, scene, SHAPE, RADIUS, glints=True)):
        time_s, centre = TIMES[n], np.divide((width, height), 2) + RADIUS * scene.shift[n]
        if HOOKS_IN_S < time_s < HOOKS_OUT_S:
            picture = _with_hooks(picture, centre, RADIUS * scene.zoom[n] * scene.ratio[n])
        if operation.roll_deg[n] or operation.slide_px[n]:
            picture = moved(picture, centre, operation.roll_deg[n], 1, (-operation.slide_px[n], 0))
        if rows := round(operation.drape[n] * height):
            picture = np.vstack([cloth[round(20 + 20 * np.sin(time_s)) :][:rows], picture[rows:]])
        live, earlier = (
            interlaced(picture, earlier) if operation.is_interlaced[n] else picture,
            picture,
        )
        if operation.has_inset[n]:
            live = with_inset(live, picture[::-1])
        if operation.has_overlay[n]:
            live = with_overlay(live, time_s)
        if not (operation.is_frozen[n] or operation.is_doubled[n]):
            shown = np.minimum(live, 251) + grain[rng.integers(97) :][:height]
        yield shown


def stage_operation(data, work, seed):
    """Return the video, which is kept between runs, and its script."""
    rng, eyes = np.random.default_rng(seed), whole_eyes(data, "val")
    eye = eyes[rng.integers(len(eyes))]
    operation, path = write_script(rng, eye.ratio), work / f"operation_{seed}.mp4"
    if not path.exists():
        write_video(path, _render(rng, eye, operation), FPS, crf="27")
    return path, operation


def figures(analysis, operation):
    """Confirm the proposed window, as a person would, and compare the results with the script."""
    table, reactions = analysis.measurements, analysis.exam.tracks[0].detection.reactions
    if window := analysis.exam.proposed_window():
        annotations.annotate(analysis, *window, "rater", kind="window")
    is_visible = operation.is_visible
    is_measured = (table["status"] == "measured").to_numpy()
    score = breakdowns(truth_table(operation), analysis.reactions, 0.3)["all"]
    # A detection that overlaps a true reaction in its direction is at worst badly timed.
    false = [
        found
        for found in reactions
        if not any(
            true.start_s < found.end_s
            and found.start_s < true.end_s
            and true.change * found.change > 0
            for true in operation.reactions
        )
    ]
    row, true_ratio = (
        analysis.exam.endpoints(EndpointOptions())[0],
        operation.scene.ratio[is_visible],
    )
    return {
        "reactions": score.true,
        "recall": score.recall,
        "precision": score.precision,
        "false reactions": len(false),
        "frames in a cut": (table["reason"] == CUT_REASON).sum(),
        "visible frames measured": is_measured[is_visible].mean(),
        "frozen frames measured": is_measured[operation.is_frozen].mean(),
        "draped frames measured": is_measured[operation.drape == 1].mean(),
        "error of smallest (mm)": LIMBUS_MM * (row["smallest_ratio"] - true_ratio.min()),
        "error of final (mm)": LIMBUS_MM * (row["final_ratio"] - true_ratio[-1]),
        "error of the window's start (s)": TIMES[window[0]] - START_S if window else np.nan,
        "error of the window's end (s)": TIMES[window[1]] - END_S if window else np.nan,
    }


def run(arguments):
    columns = {}
    for seed in (0, 1):
        path, operation = stage_operation(arguments.data, arguments.work, seed)
        analysis = analyse_afresh(path, arguments.work, arguments.model)
        columns[f"seed {seed}"] = figures(analysis, operation)
    print(pd.DataFrame(columns).round(3).to_string())
