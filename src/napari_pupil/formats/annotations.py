"""Read intervals from CSV, XLSX, BORIS, Cataract-1K's phase files, ELAN and `.pupil` files."""

from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.analysis.edits.annotations import merge
from napari_pupil.errors import PupilError
from napari_pupil.formats.elan import read_elan
from napari_pupil.formats.labels import describe_label
from napari_pupil.formats.tables import Sheet, read_sheet
from napari_pupil.reactions.settings import DIRECTIONS, STRENGTHS
from napari_pupil.signals import nearest
from napari_pupil.storage.location import is_analysis
from napari_pupil.storage.records import INTERVAL_KINDS, ORIGINS, Interval

_OURS = ("start_s", "end_s", "start_frame", "end_frame", "kind", "rater", "name", "note", "origin")
_NAMES = {name: name for name in (*_OURS, "direction", "strength", "unclear")} | {
    # As people type them
    **{"start": "start_s", "start_time": "start_s", "end": "end_s", "end_time": "end_s"},
    **{"stop": "end_s", "notes": "note", "comment": "note"},
    # BORIS
    **{"stop_s": "end_s", "behavior": "label", "behaviour": "label", "comment_start": "note"},
    **{"observation_id": "recording", "media_file_name": "media", "media_file": "media"},
    **{f"modifier_{number}": f"modifier_{number}" for number in (1, 2, 3)},
    **{"modifiers": "modifier_1"},
    # Cataract-1K
    **{"sec": "start_s", "endsec": "end_s", "caseid": "case"},
}
# Phase files are rounded, and often run to the instant at which the last frame ends.
_OVERRUN_S = 0.5


class SeveralRecordingsError(PupilError):
    def __init__(self, path: Path, names: list[str]) -> None:
        super().__init__(
            f"{path}: holds several observations; choose one with --observation: {', '.join(names)}"
        )
        self.names = names


def read_intervals(
    path: Path,
    times: NDArray | None = None,
    fps: float | None = None,
    recording: str | None = None,
    video_name: str = "",
) -> pd.DataFrame:
    """All of a file's intervals, or an error that names the first bad row.

    Parameters
    ----------
    times, fps
        The frames' times, or their rate; either lets rows give frames instead of times.
    recording
        Which observation to take, where a file holds several.
    video_name
        Picks the observation if `recording` is not given and just one is of that video.
    """
    if path.suffix.lower() == ".eaf":
        sheet = read_elan(path)
    else:
        sheet = read_sheet(path, _NAMES, [("start_s", "end_s"), ("start_frame", "end_frame")])
    sheet = _one_recording(sheet, recording, video_name)
    table = pd.DataFrame(
        {
            **_times(sheet, times, fps),
            "kind": sheet.choices("kind", INTERVAL_KINDS),
            "direction": sheet.choices("direction", DIRECTIONS),
            "strength": sheet.choices("strength", STRENGTHS),
            "unclear": sheet.flags("unclear") == 1,
            "origin": [origin or "imported" for origin in sheet.choices("origin", ORIGINS)],
            "rater": _spelled_alike(sheet.texts("rater"), []),
            **{name: sheet.texts(name) for name in ("name", "note")},
        }
    )
    if "case" in sheet.columns:
        return table.assign(kind="phase", name=table["note"], note="")
    if "label" in sheet.columns:
        details = zip(*(sheet.texts(f"modifier_{number}") for number in (1, 2, 3)), strict=True)
        instants = table["start_s"] == table["end_s"]
        rows = zip(sheet.texts("label"), details, instants, table.to_dict("records"), strict=True)
        described = [
            row | describe_label(label, " ".join(more), at) for label, more, at, row in rows
        ]
        table = pd.DataFrame(described, columns=table.columns)
    return table.assign(kind=table["kind"].replace("", "reaction"))


def _spelled_alike(names: list[str], known: list[str]) -> list[str]:
    """Names that differ only in letter case are one rater, spelled as first known."""
    spellings = {name.casefold(): name for name in reversed([*known, *names])}
    return [spellings[name.casefold()] for name in names]


def _one_recording(sheet: Sheet, wanted: str | None, video_name: str) -> Sheet:
    owners = sheet.texts("case" if "case" in sheet.columns else "recording")
    names = sorted(set(owners))
    if wanted is None and len(names) > 1:
        media = (PureWindowsPath(file).name.casefold() for file in sheet.texts("media"))
        video = {video_name.casefold(), Path(video_name).stem.casefold()} - {""}
        fitting = {o for o, file in zip(owners, media, strict=True) if video & {file, o.casefold()}}
        if len(fitting) != 1:
            raise SeveralRecordingsError(sheet.path, names)
        wanted = fitting.pop()
    if wanted is None or not any(names):
        return sheet
    if wanted not in names:
        raise PupilError(f"{sheet.path}: no observation {wanted!r}; it has: {', '.join(names)}")
    rows = [row for row, owner in enumerate(owners) if owner == wanted]
    columns = {name: [cells[row] for row in rows] for name, cells in sheet.columns.items()}
    return Sheet(sheet.path, [sheet.lines[row] for row in rows], columns, sheet.separator)


def _times(sheet: Sheet, times: NDArray | None, fps: float | None) -> dict[str, NDArray]:
    """Times win over frames where a row has both: other tools number frames in other ways."""
    ends = {}
    for side in ("start", "end"):
        seconds = sheet.numbers(f"{side}_s")
        frames = sheet.numbers(f"{side}_frame", whole=True) if np.isnan(seconds).any() else seconds
        for row in np.flatnonzero(np.isnan(seconds)).tolist():
            if np.isnan(frames[row]):
                raise sheet.fault(row, f"the {side} is empty")
            if times is not None and 0 <= frames[row] < len(times):
                seconds[row] = times[int(frames[row])]
            elif times is not None:
                raise sheet.fault(row, f"there is no frame {frames[row]:.0f} in the video")
            elif fps is None:
                raise sheet.fault(row, "gives frames and no times; name the video, or give --fps")
            else:
                seconds[row] = frames[row] / fps
        ends[f"{side}_s"] = seconds
    for row, (start, end) in enumerate(zip(*ends.values(), strict=True)):
        if not 0 <= start <= end:
            raise sheet.fault(row, f"starts at {start:g} s and ends at {end:g} s")
        if times is not None and (end > times[-1] + _OVERRUN_S or end < times[0] - _OVERRUN_S):
            span = f"{times[0]:g} to {times[-1]:g} s"
            raise sheet.fault(row, f"ends at {end:g} s, but the video runs from {span}")
    return ends


def import_intervals(
    analysis: Analysis, path: Path, rater: str, recording: str | None = None
) -> int:
    """Add a file's intervals as one undoable step. Gives how many were new.

    `rater` is for rows that name none. A colleague's `.pupil` file must be of the same video.
    """
    if is_analysis(path):
        other = open_analysis(path)
        if other.recording.fingerprint != analysis.recording.fingerprint or len(other) != len(
            analysis
        ):
            raise PupilError(f"{path}: this is the analysis of a different video")
        return merge(
            analysis, other.edits.marked(), other.edits.reviews, other.edits.readings.values()
        )
    table = read_intervals(path, analysis.times, recording=recording, video_name=analysis.name)
    raters = _spelled_alike([name or rater for name in table["rater"]], analysis.edits.raters())
    intervals = []
    for row in table.assign(rater=raters).to_dict("records"):
        first, last = (nearest(analysis.times, row.pop(end)) for end in ("start_s", "end_s"))
        details = {str(name): value for name, value in row.items()}
        intervals.append(Interval(start_frame=first, end_frame=last, **details))
    return merge(analysis, intervals)
