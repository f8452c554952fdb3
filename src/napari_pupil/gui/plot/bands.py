"""Which intervals the plot shows, and in what colours."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from napari_pupil.analysis import Analysis
from napari_pupil.exams.tables import verdict_names
from napari_pupil.gui.plot.items import Band
from napari_pupil.gui.workspace import Stretch, Workspace
from napari_pupil.reports import colours
from napari_pupil.signals import runs

# Frames further apart than this have a gap between them.
GAP_S = 1.0
_LANES = {"window": "Window", "excluded": "Window", "landmark": "Landmarks", "blink": "Blinks"}


def _band(
    analysis: Analysis,
    stretch: Stretch,
    colour: str,
    opacity: float,
    lane: int = 0,
    label: str = "",
) -> Band:
    start, end = analysis.times[[stretch.start_frame, stretch.end_frame]].tolist()
    return Band(start, end, colour, opacity, stretch, lane, label)


def _over_frames(
    analysis: Analysis, flags: np.ndarray, colour: str, opacity: float, lane: int = 0
) -> list[Band]:
    times = analysis.times
    return [
        Band(times[start], times[min(stop, len(times) - 1)], colour, opacity, lane=lane)
        for start, stop in runs(flags)
    ]


def _detections(workspace: Workspace, analysis: Analysis, fade: float) -> list[Band]:
    reactions = workspace.track.detection.reactions
    return [
        _band(analysis, r, colours.NEUTRAL, 0.4 * fade)
        if verdict == "rejected"
        else _band(
            analysis, r, colours.DIRECTIONS[r.direction], colours.OPACITIES[r.strength] * fade
        )
        for r, verdict in zip(
            reactions, verdict_names(reactions, analysis.edits, workspace.rater), strict=True
        )
    ]


def _lights(
    analysis: Analysis, opacity: float, lane: int = 0, labelled: bool = False
) -> list[Band]:
    """One that is stored can be selected, and so edited."""
    stored: Sequence[Stretch | None] = analysis.edits.marked("stimulus")
    return [
        Band(s.start_s, s.end_s, colours.SIDES[s.eye], opacity, interval, lane, s.eye * labelled)
        for s, interval in zip_longest(analysis.pupillometry.stimuli, stored)
    ]


def behind_curves(workspace: Workspace, analysis: Analysis) -> list[Band]:
    """Exclusions, gaps, and the detections or how they scored."""
    trace, times = workspace.track.trace, analysis.times
    bands = _over_frames(analysis, trace.excluded, colours.KINDS["excluded"], 0.2)
    if workspace.blind:
        return bands
    valid = workspace.track.measured if analysis.infrared else trace.valid
    bands += _over_frames(analysis, ~valid & analysis.predictions.analysed, colours.NEUTRAL, 0.3)
    bands += [
        Band(times[n], times[n + 1], colours.NEUTRAL, 0.15)
        for n in np.flatnonzero(np.diff(times) > GAP_S)
    ]
    if analysis.infrared:
        return bands + _lights(analysis, 0.2)
    if workspace.outcomes:
        return bands + [
            _band(analysis, o, colours.OUTCOMES[o.result], 0.45) for o in workspace.outcomes
        ]
    return bands + [
        b for b in _detections(workspace, analysis, 0.45) if b.colour != colours.NEUTRAL
    ]


def in_lanes(workspace: Workspace, analysis: Analysis) -> tuple[list[str], list[Band]]:
    """The lanes' names, and their bands: detections, corrections, phases, limits and each rater."""
    names: list[str] = []

    def lane(name: str) -> int:
        if name not in names:
            names.append(name)
        return names.index(name)

    bands = []
    if not workspace.blind:
        lane("Detected")
        bands += _detections(workspace, analysis, 1)
        for slow in workspace.track.detection.narrowings:
            colour = colours.DIRECTIONS["constriction"]
            bands.append(
                _band(analysis, slow, colour, 0.6, lane("Slow"), f"narrows by {slow.size:.2f}")
            )
        if analysis.infrared:
            bands += _lights(analysis, 0.9, lane("Light"), labelled=True)
            for track in analysis.tracks:
                bands += _over_frames(
                    analysis, track.curve.blink, colours.NEUTRAL, 1, lane("Blinks")
                )
        if analysis.edits.corrections:
            touched = np.zeros(len(analysis), bool)
            touched[[frame for frame, _ in analysis.edits.corrections]] = True
            bands += _over_frames(analysis, touched, colours.CORRECTED, 1, lane("Corrected"))
    # A trailing space keeps a rater's lane apart from one of the same name above.
    if workspace.task == "annotate" or workspace.blind:
        lane(f"{workspace.rater} ")
    for i in workspace.intervals():
        if i.kind == "reaction":
            colour, opacity = colours.DIRECTIONS[i.direction], colours.OPACITIES[i.strength]
            bands.append(_band(analysis, i, colour, opacity, lane(f"{i.rater} ")))
        elif i.kind != "stimulus" or not analysis.infrared:
            name = _LANES.get(i.kind, "Phases")
            colour = colours.KINDS.get(i.kind, colours.NEUTRAL)
            bands.append(_band(analysis, i, colour, 0.85, lane(name), i.name or i.kind))
    return names, bands
