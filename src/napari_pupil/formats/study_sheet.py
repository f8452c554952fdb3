"""Read a study sheet: a row for each recording, with its files and what is known of it."""

import math
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from napari_pupil.formats.sides import read_sides
from napari_pupil.formats.tables import read_sheet
from napari_pupil.presets import PRESETS
from napari_pupil.storage.names import Spellings

_SPELLINGS = {
    "files": ("files", "file", "videos", "video", "file_name", "filename"),
    "study_id": ("study_id", "studyid", "id"),
    "eye": ("eye", "side", "laterality"),
    "group": ("group",),
    "limbus_mm": (
        *("limbus_mm", "limbus_diameter_mm", "limbus_diameter", "limbus", "wtw_mm", "wtw"),
        *("white_to_white_mm", "white_to_white", "w2w_mm", "w2w"),
    ),
    "paired": ("paired",),
    "preset": ("preset",),
    "suggestion": ("suggestion",),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class StudyRow:
    """One recording of a study sheet."""

    line: int
    files: str  # as typed: one path, or several with `|` or `;` between them
    paired: bool
    choices: dict[str, Any]  # options of `analyze`, without those whose cell is empty
    lights: str = ""
    """The path of a table of its stimuli, or a protocol."""

    @property
    def names(self) -> list[str]:
        """The paths in `files`."""
        return [name.strip().strip('"') for name in re.split(r"[|;\n]", self.files) if name.strip()]


def read_study_sheet(path: Path) -> list[StudyRow]:
    """Read and validate a study sheet. Columns that are not understood are kept as text."""
    names = {key: name for name, keys in _SPELLINGS.items() for key in keys}
    sheet = read_sheet(path, names, [("files",)], with_others=True)
    carried = {name: sheet.texts(name) for name in ("study_id", "group")}
    carried["group"] = list(map(Spellings(), carried["group"]))
    carried |= {header: sheet.texts(name) for name, header in sheet.others.items()}
    limbus, eyes = sheet.numbers("limbus_mm").tolist(), read_sides(sheet, "eye")
    presets, paired = sheet.choices("preset", ("auto", *PRESETS)), sheet.flags("paired")
    # These columns are carried along too, and a study may use their names for something else.
    tables, protocols = (sheet.texts(f" {name}") for name in ("stimuli", "protocol"))
    rows = []
    for row, files in enumerate(sheet.texts("files")):
        if not files:
            raise sheet.fault(row, "it names no file")
        if not (5 <= limbus[row] <= 20 or math.isnan(limbus[row])):
            raise sheet.fault(row, f"a limbus is 5 to 20 mm across, not {limbus[row]:g}")
        is_table = PureWindowsPath(tables[row]).suffix.lower() in _TABLE_SUFFIXES
        table = tables[row] if is_table else ""
        protocol = protocols[row] if "=" in protocols[row] else ""
        if table and protocol:
            raise sheet.fault(row, "give a table of stimuli or a protocol, not both")
        given = {
            "study": {name: cells[row] for name, cells in carried.items()},
            "eye": eyes[row] if eyes[row] in ("right", "left") else None,
            "limbus_mm": None if math.isnan(limbus[row]) else limbus[row],
            "preset": presets[row] or None,
        }
        choices = {name: value for name, value in given.items() if value is not None}
        rows.append(
            StudyRow(sheet.lines[row], files, bool(paired[row] == 1), choices, table or protocol)
        )
    return rows
