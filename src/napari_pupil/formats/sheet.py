"""Validate a table's columns as numbers, flags or choices, and name the first faulty row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.storage.names import folded

BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "none", "null", "-"})
FORMULA = re.compile(r"^(?='*\s*[-=+@])")
"""Where an apostrophe must go, to keep a spreadsheet from running text as a formula."""
# Such an apostrophe, which is taken off again when the table is read.
_FORMULA_GUARD = re.compile(r"^'(?='*\s*[-=+@])")

FLAGS = dict.fromkeys(("true", "1", "1.0", "yes", "y", "x", "wahr", "ja", "vrai", "oui"), 1.0)
FLAGS |= dict.fromkeys(("false", "0", "0.0", "no", "n", "falsch", "nein", "faux", "non"), 0.0)
_MEASURED_SUFFIXES = ("_s", "_px", "_mm", "_ratio", "confidence")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,3})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
# Nanoseconds since 1970 stay below this.
_MAX_NUMBER = 1e19
_UNITS = {"s": "s|sec", "mm": "mm", "px": "px"}


def _ambiguous(marks: str) -> str:
    """Return the pattern of a number such as 1,234, whose mark may be a thousands separator."""
    return rf"[-+]?[1-9]\d{{0,2}}[{marks}]\d{{3}}"


AMBIGUOUS_NUMBER = re.compile(_ambiguous(".,"))


@dataclass(frozen=True)
class Sheet:
    """The columns of a table that a reader asked for, as text."""

    path: Path
    cells: pd.DataFrame  # as text, indexed by each row's number in the file
    separator: str = ""  # empty for a workbook
    title: str = ""  # the worksheet's name
    preamble: Sequence[Sequence[str]] = ()  # the rows above the header
    others: dict[str, str] = field(default_factory=dict)  # further columns' headers, as typed

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the file has."""
        return list(self.cells.columns)

    @cached_property
    def lines(self) -> list[int]:
        """Each row's number in the file, from 1."""
        return self.cells.index.tolist()

    def fault(self, row: int, cause: str) -> PupilError:
        """Make the error for the row at index `row`."""
        return PupilError(f"{self.path}: row {self.lines[row]}: {cause}")

    def _header(self, name: str) -> str:
        """Return what an error calls a column: its header as it was typed, if that is known."""
        return self.others.get(name, name)

    def texts(self, name: str) -> list[str]:
        """Return a column's text. All cells of an absent column are empty."""
        if name not in self.cells:
            return [""] * len(self)
        cells = self.cells[name].tolist()
        is_guarded = self.separator and "'" in "".join(cells)
        return [_FORMULA_GUARD.sub("", cell) for cell in cells] if is_guarded else cells

    def choices(self, name: str, allowed: Collection[str]) -> list[str]:
        """Return a column in lower case, where each cell is empty or one of `allowed`."""
        texts = self.texts(name)
        values = {text: "" if folded(text) in BLANKS else folded(text) for text in set(texts)}
        wrong = [texts.index(text) for text, v in values.items() if v and v not in allowed]
        if wrong:
            row = min(wrong)
            raise self.fault(
                row, f"{self._header(name)} is {texts[row]!r}, not one of: {', '.join(allowed)}"
            )
        return list(map(values.__getitem__, texts))

    def flags(self, name: str) -> NDArray:
        """Return a column of yes and no as 1 and 0, with NaN for an empty cell."""
        meanings = FLAGS | {"": np.nan}
        return np.fromiter(map(meanings.get, self.choices(name, FLAGS)), float, len(self))

    def numbers(self, name: str, whole: bool = False) -> NDArray:
        """Return a column of numbers, NaN if empty. A column of seconds may hold `h:mm:ss.s`."""
        values = np.full(len(self), np.nan)
        if name not in self.cells:
            return values
        cells = self.cells[name].to_numpy(object)
        text = "\n".join(cells)
        doubtful = "".join(m for m in ".," if m in text and (whole or m != self._decimal_mark))
        if not (doubtful and re.search(f"^{_ambiguous(doubtful)}$", text, re.MULTILINE)):
            pointed = [cell.replace(",", ".") for cell in cells] if "," in text else cells
            try:  # This is five times as fast, if all cells are plain numbers or empty.
                values[:] = [
                    float(cell or "nan") if "_" not in cell else np.nan for cell in pointed
                ]
            except ValueError:
                values[:] = pd.to_numeric(pointed, errors="coerce")
        for row in np.flatnonzero(~np.isfinite(values) & (cells != "")).tolist():
            values[row] = self._number(row, name, cells[row], whole)
        if (large := np.abs(values) > _MAX_NUMBER).any():
            raise self.fault(int(large.argmax()), f"{self._header(name)} is too large a number")
        if whole and (fractional := values % 1 > 0).any():
            row = int(fractional.argmax())
            raise self.fault(row, f"{self._header(name)} is {cells[row]!r}, not a whole number")
        return values

    def _number(self, row: int, name: str, cell: str, whole: bool) -> float:
        """Parse a cell that may have a unit, a thousands separator or the form of a clock."""
        text, unit = folded(cell), name.rpartition("_")[2]
        if text in BLANKS or text == ".":  # EyeLink's reports and SPSS write a dot.
            return np.nan
        if unit in _UNITS:
            text = re.sub(rf"(?<=\d) ?({_UNITS[unit]})$", "", text)
        if unit == "s" and (clock := _CLOCK.fullmatch(text)):
            hours, minutes, seconds = (float(n.replace(",", ".")) for n in clock.groups("0"))
            return hours * 3600 + minutes * 60 + seconds
        is_grouped = AMBIGUOUS_NUMBER.fullmatch(text) and text[-4] != self._decimal_mark
        # A whole number 1.234 can only be grouped, but 1.000 could also be 1.
        if is_grouped and (not whole or (text.endswith("000") and self._decimal_mark is None)):
            raise self.fault(
                row,
                f"{self._header(name)} is {cell!r}, and {text[-4]!r} could be a decimal mark or a "
                "thousands separator; write all numbers one way, without thousands separators",
            )
        if _NUMBER.fullmatch(text) and not is_grouped:
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(grouped[0].replace(grouped[1], "").replace(",", "."))
        raise self.fault(row, f"{self._header(name)} is {cell!r}, not a number")

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the file's measurements use, or None if they do not show it."""
        measured = (name for name in self.columns if name.endswith(_MEASURED_SUFFIXES))
        text = "\n".join("\n".join(self.cells[name].tolist()) for name in measured)
        present = {mark for mark in ".," if mark in text}
        certain = {
            mark
            for mark in present
            if re.search(rf"^(?!{_ambiguous(mark)}\b).*[{mark}]\d* ?[a-z]*$", text, re.MULTILINE)
        }
        # In 950 and 1,050, the comma is as likely to group thousands.
        if not certain and self.separator != "," and re.search(r"^\d{3}$", text, re.MULTILINE):
            return None
        marks = certain or present - {self.separator}
        return marks.pop() if len(marks) == 1 else None
