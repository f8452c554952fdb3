"""What the plot shows: its curves, and the stretches of time with their colours."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis
from napari_pupil.exams import Exam
from napari_pupil.exams.candidates import Candidate
from napari_pupil.exams.plot_data import Plot
from napari_pupil.export import colours
from napari_pupil.gui.plot.items import GAP_S, TimeBand
from napari_pupil.gui.reflex_editor import blinks_of, lights_of
from napari_pupil.gui.session import Session, Span, Stretch
from napari_pupil.signals import flagged_spans
from napari_pupil.storage.records import DERIVED_KINDS

_LANES = {"window": "Window", "excluded": "Window", "landmark": "Landmarks", "blink": "Blinks"}
_LANES |= {"phase": "Phases", "stimulus": "Light"}


def plots_of(exam: Exam) -> dict[str, Plot]:
    """Return an exam's plots, with the widths of both discs in millimetres if there is a scale."""
    plots, scale = exam.plots(), exam.settings.scale
    if "Widths" not in plots or scale is None or (mm_per_px := exam.mm_per_px(0)) is None:
        return plots
    pupil, limbus = plots["Widths"].lines
    # A scale that follows the limbus must be filtered as the widths are, or it adds its noise.
    smooth = mm_per_px * limbus.raw / limbus.filtered if scale.by_limbus else mm_per_px
    lines = [
        replace(line, raw=line.raw * mm_per_px, filtered=line.filtered * smooth)
        for line in (pupil, limbus)
    ]
    return plots | {"Widths": Plot(f"width ({scale.unit})", lines)}


def _band(
    times: NDArray, stretch: Stretch, colour: str, opacity: float, label: str = ""
) -> TimeBand:
    start_s, end_s = times[[stretch.start_frame, stretch.end_frame]].tolist()
    return TimeBand(start_s, end_s, colour, opacity, stretch, label=label)


def _flagged(times: NDArray, flags: NDArray, colour: str, opacity: float) -> list[TimeBand]:
    return [TimeBand(*span, colour, opacity) for span in flagged_spans(times, flags)]


def _detections(results: Analysis, eye: int) -> list[TimeBand]:
    """Make a band for each detection. One that does not count is grey."""
    track = results.exam.tracks[eye]
    counted = set(track.counted_reactions)
    return [
        _band(results.times, r, colours.DIRECTIONS[r.direction], colours.OPACITIES[r.strength])
        if r in counted
        else _band(results.times, r, colours.NEUTRAL, 0.4)
        for r in track.detection.reactions
    ]


def _lights(results: Analysis) -> list[TimeBand]:
    """Make a band for each stimulus. One that is excluded is grey."""
    bands = []
    for light in lights_of(results):
        stimulus = light.stimulus
        colour = colours.NEUTRAL if stimulus.excluded else colours.SIDES[stimulus.eye]
        words = stimulus.eye.replace("unknown", ""), stimulus.condition
        label = ", ".join(filter(None, words))
        bands.append(TimeBand(stimulus.start_s, stimulus.end_s, colour, 0.9, light, label=label))
    return bands


def background_bands(session: Session) -> list[TimeBand]:
    """List what lies behind the curves: exclusions, gaps, and lights, scores or detections."""
    if (analysis := session.analysis) is None:
        return []
    times = analysis.times
    bands = _flagged(times, analysis.exam.excluded, colours.KINDS["excluded"], 0.2)
    if (results := session.visible.results) is None:
        return bands
    bands += _flagged(times, results.exam.gaps(session.eye), colours.NEUTRAL, 0.3)
    pauses = np.flatnonzero(np.diff(times) > GAP_S)
    bands += [TimeBand(times[n], times[n + 1], colours.NEUTRAL, 0.15) for n in pauses]
    if lights := _lights(results):
        return bands + [replace(light, opacity=0.2, label="") for light in lights]
    if session.outcomes:
        return bands + [_band(times, o, colours.OUTCOMES[o.result], 0.3) for o in session.outcomes]
    counted = (band for band in _detections(results, session.eye) if band.colour != colours.NEUTRAL)
    return bands + [replace(band, opacity=0.3 * band.opacity) for band in counted]


def lane_bands(session: Session) -> tuple[list[str], list[TimeBand]]:
    """Return the names of the lanes above the curves, and the bands in them."""
    analysis, visible = session.analysis, session.visible
    if analysis is None:
        return [], []
    lanes: dict[str, list[TimeBand]] = defaultdict(list)
    if visible.results is not None:
        lanes |= _result_lanes(visible.results, session.eye)
        lanes["Detected"] += [
            replace(_band(analysis.times, r, colours.DIRECTIONS[r.direction], 1), style="hatched")
            for r in session.stretches_by_tab.get(session.tab, list)()
            if isinstance(r, Candidate)
        ]
    # The results' own lanes show these kinds of marks, together with what was found.
    shown_kinds = {kind for kind in ("stimulus", "blink") if _LANES[kind] in lanes}
    # A trailing space keeps a rater's lane apart from any other of the same name.
    if session.tab == "annotate" and session.rater:
        lanes[f"{session.rater} "] = []
    for mark in visible.intervals():
        if mark.kind == "reaction":
            colour, opacity = colours.DIRECTIONS[mark.direction], colours.OPACITIES[mark.strength]
            band = _band(analysis.times, mark, colour, opacity)
            unfinished = replace(band, colour=colours.ERROR, opacity=1, style="hatched")
            lanes[f"{mark.rater} "].append(band if mark.direction else unfinished)
        elif mark.kind not in shown_kinds:
            colour = colours.KINDS.get(mark.kind, colours.NEUTRAL)
            band = _band(analysis.times, mark, colour, 0.85, mark.name or mark.kind)
            lanes[_LANES[mark.kind]].append(band)
    bands = [replace(band, lane=n) for n, lane in enumerate(lanes.values()) for band in lane]
    return list(lanes), bands


def _corrections(results: Analysis, eye: int) -> list[TimeBand]:
    """Show each drawn keyframe as a diamond, and the carried frames as faint bands."""
    times, made = results.times, results.edits.corrections_of(eye)
    flags = np.zeros((2, len(times)), bool)
    for frame, correction in made.items():
        flags[int(correction.kind in DERIVED_KINDS), frame] = True
    flags[1] = (results.exam.tracks[eye].frame_table["status"] == "tracked").to_numpy() | flags[1]
    keyframes = [Span(frame, frame) for frame, c in made.items() if c.kind == "corrected"]
    return [
        *_flagged(times, flags[0], colours.CORRECTED, 0.9),
        *_flagged(times, flags[1], colours.CORRECTED, 0.35),
        *(replace(_band(times, k, colours.CORRECTED, 1), style="diamond") for k in keyframes),
    ]


def _proposed_window(results: Analysis) -> list[TimeBand]:
    if (frames := results.exam.proposed_window()) is None:
        return []
    band = _band(results.times, Span(*frames), colours.KINDS["window"], 0.8, "proposed")
    return [replace(band, style="hatched")]


def _result_lanes(results: Analysis, eye: int) -> dict[str, list[TimeBand]]:
    times, verbs = results.times, {"constriction": "narrows", "dilation": "widens"}
    lanes = {
        "Detected": _detections(results, eye),
        "Window": _proposed_window(results),
        "Slow": [
            _band(
                times,
                slow,
                colours.DIRECTIONS[slow.direction],
                0.6,
                f"{verbs[slow.direction]} by {slow.size:.2f}",
            )
            for slow in results.exam.tracks[eye].detection.slow_changes
        ],
        "Light": _lights(results),
        "Blinks": [_band(times, blink, colours.NEUTRAL, 1) for blink in blinks_of(results)],
        "Corrected": _corrections(results, eye),
    }
    return {name: bands for name, bands in lanes.items() if bands or name == "Detected"}
