"""Read a trace or stimuli: our own tables, or any with the few columns that are needed."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.errors import PupilError
from napari_pupil.exams.tables import STATUSES
from napari_pupil.formats.tables import Sheet, read_sheet
from napari_pupil.reactions.trace import FLAG_COLUMNS, NUMBER_COLUMNS, REQUIRED_COLUMNS
from napari_pupil.reflex import Stimulus

_SIZES = ("pupil_diameter_mm", "pupil_diameter_px")
_SIDES = {
    **dict.fromkeys(("right", "r", "od", "re", "right eye", "rechts"), "right"),
    **dict.fromkeys(("left", "l", "os", "le", "left eye", "links"), "left"),
    **dict.fromkeys(("both", "ou", "both eyes"), "both"),
    "unknown": "unknown",
}


def read_sides(sheet: Sheet, column: str) -> list[str]:
    """`OD`, `R` and `Right` are all "right"; an empty cell stays empty."""
    return [cell and _SIDES[cell] for cell in sheet.choices(column, _SIDES)]


def _read_eyes(
    path: Path, numbers: Collection[str], needs: Collection[Collection[str]]
) -> dict[str, pd.DataFrame]:
    """Each eye's rows, in order of time."""
    known = (*numbers, *FLAG_COLUMNS, "status", "eye")
    sheet = read_sheet(path, {name: name for name in known}, needs)
    if not len(sheet):
        raise PupilError(f"{path}: there are no rows under the header")
    table = pd.DataFrame(
        {
            name: sheet.numbers(name, whole=name == "frame")
            for name in numbers
            if name in sheet.columns
        }
        | {name: sheet.flags(name) for name in FLAG_COLUMNS}
        | {"status": sheet.choices("status", STATUSES)}
        | {"eye": [_SIDES.get(e := eye.casefold(), e) or "unknown" for eye in sheet.texts("eye")]}
    )
    faults = {
        "time_s is empty": table["time_s"].isna(),
        "an earlier row has the same time_s": table.duplicated(["eye", "time_s"]),
        "a width is negative": (table.filter(like="_width_") < 0).any(axis=1),
    }
    for cause, rows in faults.items():
        if rows.any():
            raise sheet.fault(int(np.argmax(rows)), cause)
    eyes = table.sort_values("time_s", kind="stable").groupby("eye", sort=False)
    return {str(eye): rows for eye, rows in eyes}


def read_traces(path: Path) -> dict[str, pd.DataFrame]:
    """For finding reactions. `brightness` marks our own tables of infrared video."""
    numbers = (*NUMBER_COLUMNS, "pupil_diameter_px", "limbus_diameter_px", "brightness")
    return _read_eyes(path, numbers, [REQUIRED_COLUMNS])


def read_diameters(path: Path) -> tuple[dict[str, pd.DataFrame], str]:
    """For measuring reflexes; and the column of sizes, in millimetres if there are any."""
    eyes = _read_eyes(path, ("time_s", *_SIZES), [("time_s", size) for size in _SIZES])
    for column in _SIZES:
        if any(column in rows and (rows[column] > 0).any() for rows in eyes.values()):
            return eyes, column
    raise PupilError(f"{path}: no row has a pupil diameter")


def read_stimuli(path: Path) -> list[Stimulus]:
    names = {name: name for name in ("start_s", "end_s", "eye", "source")}
    names |= dict.fromkeys(("start", "onset", "onset_s", "on"), "start_s")
    names |= dict.fromkeys(("end", "offset", "offset_s", "off"), "end_s")
    names |= dict.fromkeys(("lit_eye", "side"), "eye")
    sheet = read_sheet(path, names, [("start_s", "end_s")])
    starts, ends = (sheet.numbers(name).tolist() for name in ("start_s", "end_s"))
    stimuli: list[Stimulus] = []
    for row, (eye, source) in enumerate(
        zip(read_sides(sheet, "eye"), sheet.texts("source"), strict=True)
    ):
        if not 0 <= starts[row] <= ends[row]:
            raise sheet.fault(row, f"starts at {starts[row]:g} s and ends at {ends[row]:g} s")
        by_hand = source.casefold() == "hand"
        stimuli.append(
            Stimulus(starts[row], ends[row], eye or "unknown", "hand" if by_hand else "imported")
        )
    if len(set(starts)) < len(starts):
        row = next(n for n, start in enumerate(starts) if start in starts[:n])
        raise sheet.fault(row, "an earlier row starts at the same time; for both eyes, write both")
    return sorted(stimuli)
