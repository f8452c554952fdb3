"""The figures of one recording, or of a tracker's trace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.steady import Place, eye_places
from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.exams.plot_data import Plot, diameter_plot
from napari_pupil.export import colours
from napari_pupil.export.anonymisation import NAMED, Sharing
from napari_pupil.export.figures.curves import (
    CurvesFigure,
    Pictured,
    Shade,
    light_shades,
)
from napari_pupil.export.figures.options import FigureOptions
from napari_pupil.export.figures.style import Drawing
from napari_pupil.export.figures.time_course import trials_drawing
from napari_pupil.export.masking import FrameMask, picture_source
from napari_pupil.reflex import Curve, Reflex
from napari_pupil.reflex.trials import AlignedTrials, align_trials
from napari_pupil.signals import flagged_spans
from napari_pupil.storage.names import column_key
from napari_pupil.video import UnreadableFrameError

_PICTURE_PX = 340


def recording_figures(
    analysis: Analysis,
    counting: EndpointOptions,
    options: FigureOptions,
    sharing: Sharing = NAMED,
) -> dict[str, Drawing]:
    """Describe the figures "plot", the curves over time, and "trials", if there are reflexes."""
    shown, times = sharing.apply(analysis), analysis.times
    whose = sharing.counting(counting, analysis.edits.raters()).reactions_by
    reactions, _ = shown.exam.counted_reactions(whose)
    range_s = _clipped(options.range_s, times)
    curves = CurvesFigure(_chosen_plots(shown, options.curves), range_s, _shades(shown, reactions))
    if options.phases:
        phases, landmarks = map(shown.edits.marked, ("phase", "landmark"))
        curves = replace(
            curves,
            phases=[(times[p.start_frame], times[p.end_frame], p.name) for p in phases],
            landmarks=[(times[mark.start_frame], mark.name) for mark in landmarks],
        )
    if options.pictures and reactions is not None:
        inside = reactions[
            (reactions["start_s"] >= range_s[0]) & (reactions["end_s"] <= range_s[1])
        ]
        largest = inside.sort_values("size", ascending=False).head(options.pictures)
        curves = replace(curves, pictured=_pictured(analysis, sharing, largest))
    trials = shown.exam.aligned_trials(options.percent, options.trial_range_s)
    drawings = _drawings(replace(curves, column=options.column), trials)
    if curves.pictured:
        drawings["plot"] = replace(drawings["plot"], picture_source=picture_source(shown))
    return drawings


def trace_figures(
    curves: Mapping[str, Curve], unit: str, reflexes: Sequence[Reflex], options: FigureOptions
) -> dict[str, Drawing]:
    """Describe the same figures as `recording_figures`, for curves that come from a table."""
    lights = sorted({r.stimulus for r in reflexes if r.stimulus.source != "none"})
    blinks = [c.frame_times[list(blink)].tolist() for c in curves.values() for blink in c.blinks]
    shades = [*light_shades(lights), Shade(blinks, "blink", colours.NEUTRAL, 0.3)]
    times = np.sort(np.concatenate([curve.frame_times[[0, -1]] for curve in curves.values()]))
    figure = CurvesFigure([diameter_plot(curves, unit)], _clipped(options.range_s, times), shades)
    trials = align_trials(curves, reflexes, unit, options.percent, options.trial_range_s)
    return _drawings(replace(figure, column=options.column), trials)


def _drawings(curves: CurvesFigure, trials: AlignedTrials) -> dict[str, Drawing]:
    plot = Drawing("The pupil's size over time.", curves.numbers, curves.draw)
    return {"plot": plot} | ({"trials": trials_drawing(trials)} if trials.groups else {})


def _clipped(range_s: tuple[float, float] | None, times: NDArray) -> tuple[float, float]:
    whole = float(times[0]), max(float(times[-1]), float(times[0]) + 0.1)
    first_s, last_s = np.clip(range_s or whole, *whole).tolist()
    if first_s == last_s:
        raise PupilError(f"the range is outside the recording, from {whole[0]:g} to {whole[1]:g} s")
    return first_s, last_s


def _chosen_plots(analysis: Analysis, names: Sequence[str]) -> list[Plot]:
    plots = {column_key(name).split("_")[-1]: plot for name, plot in analysis.exam.plots().items()}
    wanted = [column_key(name).split("_")[-1] for name in names]
    if unknown := [name for name in wanted if name not in plots]:
        raise PupilError(
            f"{analysis.name}: it has no curve {unknown[0]}; it has {', '.join(plots)}"
        )
    return [plots[name] for name in wanted] or analysis.exam.figure_plots()


def _shades(analysis: Analysis, reactions: pd.DataFrame | None) -> list[Shade]:
    exam, times = analysis.exam, analysis.times
    gaps = np.any([exam.gaps(index) for index in range(len(exam.tracks))], axis=0)
    shades = [Shade(flagged_spans(times, gaps & ~exam.blink_frames), "gap", colours.NEUTRAL, 0.2)]
    shades += light_shades(exam.stimuli)
    # Constrictions follow lights, and would hide them.
    if reactions is not None and not exam.stimuli:
        opacity = 0.35 / len(exam.tracks)  # Two eyes' reactions lie on top of each other.
        for direction, colour in colours.DIRECTIONS.items():
            own = reactions.loc[reactions["direction"] == direction, ["start_s", "end_s"]]
            shades.append(Shade(own.to_numpy().tolist(), direction or "reaction", colour, opacity))
    return [
        *shades,
        Shade(flagged_spans(times, exam.blink_frames), "blink", colours.NEUTRAL, 0.4),
        Shade(flagged_spans(times, exam.excluded), "excluded", colours.KINDS["excluded"], 0.15),
    ]


def _pictured(analysis: Analysis, sharing: Sharing, reactions: pd.DataFrame) -> list[Pictured]:
    """Make steady pictures of before and after, both with the pupil's starting outline."""
    mask, names, pictured = FrameMask(analysis, sharing), analysis.eyes.names, []
    for row in reactions.sort_values("start_s").to_dict("records"):
        frames = row["start_frame"], row["end_frame"]
        eye_index = names.index(row["eye"]) if row["eye"] in names else 0
        places = eye_places(analysis.exam, eye_index)[list(frames)]
        if np.isnan(places).any():
            continue
        pair, pupil = Image.new("RGB", (2 * _PICTURE_PX + 4, _PICTURE_PX), "white"), None
        if (disc := analysis.eyes.discs(frames[0], eye_index).pupil) is not None:
            pupil = Place(*places[0]).outline(disc, _PICTURE_PX).ravel().tolist()
        for number, (frame, place) in enumerate(zip(frames, places, strict=True)):
            try:
                picture = mask.apply(frame, analysis.video[frame])
            except UnreadableFrameError:
                continue
            image = Image.fromarray(Place(*place).picture(picture, _PICTURE_PX))
            if pupil:
                ImageDraw.Draw(image).polygon(pupil, outline=colours.PUPIL, width=2)
            pair.paste(image, (number * (_PICTURE_PX + 4), 0))
        change = analysis.exam.describe_change(eye_index, *frames)
        caption = f"{change} in {row['end_s'] - row['start_s']:.1f} s"
        pictured.append(Pictured(row["start_s"], row["end_s"], caption, np.asarray(pair)))
    return pictured
