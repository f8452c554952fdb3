"""A seeded random sample of a study's frames, for raters to measure blind."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import PupilError
from napari_pupil.exams.track import NO_OWN_FRAME
from napari_pupil.formats.tables import read_sheet
from napari_pupil.formats.writing import write_keeping
from napari_pupil.storage.records import BlindReading, Change
from napari_pupil.study.cohort import Cohort

SAMPLE = "validation_sample.csv"
_COLUMNS = ("fingerprint", "frame", "eye_index", "seed")


@dataclass(frozen=True)
class SampledFrame:
    """One eye in one frame of the analysis at `path`. `eye` is its index, from the left."""

    path: Path
    frame: int
    eye: int
    store: Path | None = None

    def open(self) -> Analysis:
        """Open its analysis, with the copies in the study's store folder."""
        return open_analysis(self.path, store=self.store)


def draw_frames(cohort: Cohort, count: int, seed: int, path: Path) -> int:
    """Draw a sample of frames, spread evenly over the finished recordings, and write it.

    A frame is drawn whether or not the model measured it, or the sample would flatter the model.

    Parameters
    ----------
    cohort
        The study.
    count, seed
        How many frames to draw, and the seed of the random choice.
    path
        The table to write. It must not exist yet.

    Returns
    -------
    int
        How many frames were drawn.
    """
    if path.exists():
        raise PupilError(
            f"{path}: this study already has a sample. A sample is drawn once, so that it "
            "cannot be chosen by its result."
        )
    finished = {
        m.summary.fingerprint: m
        for m in cohort.members
        if m.summary and m.row["status"] == "finished"
    }
    if not finished:
        raise PupilError(f"{path.parent}: no recording here has a finished analysis")
    rng, rows = np.random.default_rng(seed), []
    order = rng.permutation(sorted(finished)).tolist()
    for place, fingerprint in enumerate(order[:count]):
        member, share = finished[fingerprint], len(range(place, count, len(order)))
        tables = [track.frame_table for track in member.open().tracks]
        open_eyes = np.argwhere(
            [
                ~t["excluded"] & (t["status"] != "blink") & (t["reason"] != NO_OWN_FRAME)
                for t in tables
            ]
        )
        for eye, frame in rng.permutation(open_eyes)[:share].tolist():
            # The letter keeps a spreadsheet from taking a fingerprint for a number.
            rows.append((member.folder.as_posix(), f"x{fingerprint}", frame, eye, seed))
    write_keeping(pd.DataFrame(rows, columns=["recording", *_COLUMNS]), path)
    return len(rows)


def read_sample(path: Path, cohort: Cohort) -> list[SampledFrame]:
    """Read a sample, and find each frame's analysis in the study.

    Parameters
    ----------
    path
        A table written by `draw_frames`.
    cohort
        The study that it was drawn from.

    Returns
    -------
    list of SampledFrame
    """
    sheet = read_sheet(path, {name: name for name in _COLUMNS}, [_COLUMNS[:3]])
    members = {
        f"x{member.summary.fingerprint}": member for member in cohort.members if member.summary
    }
    frames, eyes = (sheet.numbers(name, whole=True) for name in _COLUMNS[1:3])
    sample = []
    for row, fingerprint in enumerate(sheet.texts("fingerprint")):
        if fingerprint.lower() not in members:
            raise sheet.fault(
                row, "the analysis that this frame is from is not in the study any more"
            )
        if not (0 <= frames[row] < 2**31 and eyes[row] in (0, 1)):
            raise sheet.fault(row, "it names no frame and eye")
        member = members[fingerprint.lower()]
        sample.append(SampledFrame(member.path, int(frames[row]), int(eyes[row]), member.store))
    return list(dict.fromkeys(sample))


def readings_of(analysis: Analysis, item: SampledFrame) -> dict[str, BlindReading]:
    """Return each rater's latest measurement of a sampled frame."""
    if item.frame >= len(analysis) or item.eye >= len(analysis.regions):
        raise PupilError(
            f"{analysis.name}: the sample names a frame or an eye that it does not have"
        )
    readings = sorted(analysis.edits.readings.values(), key=lambda reading: reading.made_at)
    return {r.rater: r for r in readings if (r.frame, r.eye) == (item.frame, item.eye)}


def store_reading(
    analysis: Analysis,
    item: SampledFrame,
    rater: str,
    pupil_px: float | None,
    limbus_px: float | None,
) -> None:
    """Store a rater's measurement of a sampled frame, in place of any earlier one of theirs.

    Parameters
    ----------
    analysis, item
        The frame, and the analysis that it is from.
    rater
        Who measured it.
    pupil_px, limbus_px
        The diameters, or None for one that could not be measured.
    """
    reading = BlindReading(
        frame=item.frame, eye=item.eye, rater=rater, pupil_px=pupil_px, limbus_px=limbus_px
    )
    earlier = readings_of(analysis, item).get(rater)
    changes = [] if earlier is None else [Change(earlier, None)]
    changes.append(Change(None, reading))
    analysis.apply(Edit("reading", item.frame, changes), rater)
