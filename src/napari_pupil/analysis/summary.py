"""What `summary.json` says about an analysis."""

import math
from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.reflex.comparison import RAPD_FORMULA


def counted(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"


def preset_words(analysis: Analysis) -> str:
    """Which kind of video it was measured as, and who said so."""
    kind = "surgical video"
    if analysis.infrared:
        kind = f"infrared video of {'two eyes' if len(analysis.regions) > 1 else 'one eye'}"
    return kind + " (told from the pictures)" * (analysis.settings.preset is None)


def headline(analysis: Analysis) -> str:
    found = int(np.all([track.measured for track in analysis.tracks], axis=0).sum())
    detection, parts = analysis.tracks[0].detection, []
    if analysis.infrared:
        light = analysis.pupillometry
        parts.append(counted(max(len(curve.blinks) for curve in light.curves.values()), "blink"))
        parts.append(counted(len(light.stimuli), "stimulus", "stimuli"))
        usable = sum(not reflex.excluded for reflex in light.reflexes)
        parts.append(counted(usable, "usable reflex", "usable reflexes"))
    elif detection.searched:
        parts.append(counted(len(detection.reactions), "reaction"))
    return ", ".join([f"{found:,} of {len(analysis):,} frames measured", *parts])


def messages(analysis: Analysis) -> list[str]:
    """What a user should know before trusting the numbers."""
    predictions, scale = analysis.predictions, analysis.settings.scale
    analysed = int(predictions.analysed.sum())
    notes = []
    if analysed < len(analysis):
        notes.append(f"{analysed:,} of {len(analysis):,} frames are analysed.")
    if unreadable := int(predictions.unreadable.sum()):
        notes.append(f"Frames that could not be read, and are missing: {unreadable:,}.")
    for track in analysis.tracks:
        found = int(track.measured.sum())
        if found < analysed / 2:
            eye = f"The {track.name} eye" if len(analysis.tracks) > 1 else "An eye"
            notes.append(
                f"{eye} was found in only {found:,} of {analysed:,} frames. If it fills a small "
                "part of the picture, set the region to analyse."
            )
        if found and track.detection.message:
            notes.append(track.detection.message)
    if analysis.infrared and analysed and not analysis.pupillometry.stimuli:
        notes.append(
            "No light was found, so reflexes are timed from the constrictions and have no latency. "
            "Import the stimuli, or give a protocol."
        )
    if analysis.infrared and analysed and scale and analysis.pupillometry.unit == "px":
        notes.append("The limbus is never in view, so it gives no scale, and sizes are in pixels.")
    if scale is not None and scale.source == "assumed limbus":
        notes.append(
            f"Millimetres rest on an assumed limbus of {scale.mm:g} mm, not a measured one."
        )
    return list(dict.fromkeys(notes))


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        name: (None if math.isnan(value) else round(value, 5))
        if isinstance(value, float)
        else value
        for name, value in values.items()
    }


def summarise(analysis: Analysis) -> dict[str, Any]:
    tracks, work = analysis.tracks, analysis.edits
    reactions = [reaction for track in tracks for reaction in track.detection.reactions]
    usable = pd.concat(
        track.frame_table[
            (track.measured if track.infrared else track.trace.valid) & ~track.trace.excluded
        ]
        for track in tracks
    )
    medians = usable[["pupil_width_px", "limbus_width_px", "pupil_limbus_ratio"]].median()
    statuses = pd.concat(track.frame_table["status"] for track in tracks).value_counts(sort=False)
    summary = {
        "video": analysis.name,
        "files": [file.name for file in analysis.recording.files],
        "software_version": version("napari-pupil"),
        "preset": "infrared" if analysis.infrared else "surgery",
        "eyes": analysis.eye_names,
        "frames": len(analysis),
        "lost_frames": analysis.recording.lost_frames,
        "duration_s": round(float(analysis.times[-1] - analysis.times[0]), 3),
        "width_px": analysis.shape[1],
        "height_px": analysis.shape[0],
        "complete": bool(analysis.predictions.analysed.all()),
        "frames_by_status": {str(status): int(count) for status, count in statuses.items()},
        **_plain({f"median_{name}": value for name, value in medians.items()}),
        # Null, not 0, when the detector could not look.
        "reactions": len(reactions) if any(track.detection.searched for track in tracks) else None,
        "reactions_by_strength": dict(Counter(reaction.strength for reaction in reactions)),
        "slow_narrowing": [vars(narrowing) for narrowing in tracks[0].detection.narrowings],
        "annotated_reactions_by_rater": {
            rater: len(work.marked("reaction", rater)) for rater in work.raters()
        },
        "reviewed_by": sorted(work.reviews),
        "messages": messages(analysis),
        "settings": analysis.settings.model_dump(mode="json"),
    }
    if analysis.infrared:
        light = analysis.pupillometry
        summary |= {
            "blinks": {name: len(curve.blinks) for name, curve in light.curves.items()},
            "stimuli": len(light.stimuli),
            "unit": light.unit,
            "rapd": _plain(vars(light.rapd)) | {"formula": RAPD_FORMULA},
            "pupil_difference": _plain(vars(light.pupil_difference)),
        }
    return summary
