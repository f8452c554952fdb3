"""Read a table from CSV or XLSX, as people and spreadsheets save it."""

import csv
import datetime
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import openpyxl
from numpy.typing import NDArray

from napari_pupil.errors import PupilError

# A four-hour operation at 60 fps has 864,000 frames, and 200 MB of measurements.
MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
_HEADER_WITHIN = 50
_BLANK = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-"}
_FLAGS = dict.fromkeys(("true", "1", "1.0", "yes", "y", "x", "wahr", "ja", "vrai", "oui"), 1.0)
_FLAGS |= dict.fromkeys(("false", "0", "0.0", "no", "n", "falsch", "nein", "faux", "non"), 0.0)
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
# 1,234 is a thousand and more to some, and a little over one to others.
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")

Rows = Iterator[tuple[int, list[str]]]


def column_key(header: str) -> str:
    """`Start (s)`, `START_S` and `start s` are one name."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def folded(text: str) -> str:
    """The same for spellings that differ only in case, spaces, or how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True)
class Sheet:
    """The known columns of a table, as text, and each row's number in the file."""

    path: Path
    lines: list[int]
    columns: dict[str, list[str]]
    separator: str
    """Empty unless the table is CSV."""
    others: dict[str, str] = field(default_factory=dict)
    """For each further column, its header as it was typed."""

    def __len__(self) -> int:
        return len(self.lines)

    def fault(self, row: int, cause: str) -> PupilError:
        return PupilError(f"{self.path}: row {self.lines[row]}: {cause}")

    def texts(self, name: str) -> list[str]:
        """Without the apostrophe that keeps a spreadsheet from running text as a formula."""
        cells = self.columns.get(name, [""] * len(self))
        return [re.sub(r"^'(?='*\s*[-=+@])", "", c) for c in cells] if self.separator else cells

    def choices(self, name: str, allowed: Collection[str]) -> list[str]:
        """Each cell in lower case: blank, or one of `allowed`."""
        texts = self.texts(name)
        plain = {text: "" if folded(text) in _BLANK else folded(text) for text in set(texts)}
        cells = [plain[text] for text in texts]
        for row, cell in enumerate(cells):
            if cell and cell not in allowed:
                raise self.fault(row, f"{name} is {cell!r}, not one of: {', '.join(allowed)}")
        return cells

    def flags(self, name: str) -> NDArray:
        """1, 0, or NaN where blank."""
        return np.array([_FLAGS.get(cell, np.nan) for cell in self.choices(name, _FLAGS)])

    def numbers(self, name: str, whole: bool = False) -> NDArray:
        """NaN where blank. A column of seconds may also hold mm:ss.s or h:mm:ss.s."""
        values = np.full(len(self), np.nan)
        for row, cell in enumerate(self.columns.get(name, ())):
            if cell.casefold() in _BLANK:
                continue
            values[row] = self._number(row, name, cell, whole)
            if abs(values[row]) > 1e18:
                raise self.fault(row, f"{name} is too large a number")
            if whole and values[row] % 1:
                raise self.fault(row, f"{name} is {cell!r}, not a whole number")
        return values

    def _number(self, row: int, name: str, cell: str, whole: bool) -> float:
        if name.endswith("_s"):
            cell = re.sub(r"(?<=\d)\s*(s|sec)$", "", cell)
            if clock := _CLOCK.fullmatch(cell):
                hours, minutes, seconds = (float(n.replace(",", ".")) for n in clock.groups("0"))
                return hours * 3600 + minutes * 60 + seconds
        if name.endswith("_mm"):
            cell = re.sub(r"(?<=\d)\s*mm$", "", cell)
        either = _EITHER.fullmatch(cell)
        if either and not whole and cell[-4] != self._decimal_mark:
            raise self.fault(
                row,
                f"{name} is {cell!r}, and {cell[-4]!r} could be a decimal mark or a thousands "
                "separator; write all numbers one way, without thousands separators",
            )
        if _NUMBER.fullmatch(cell) and not (either and whole and not cell.endswith("000")):
            return float(cell.replace(",", "."))
        if grouped := _GROUPED.fullmatch(re.sub(r"\s", " ", cell)):
            return float(grouped[0].replace(grouped[1], "").replace(",", "."))
        raise self.fault(row, f"{name} is {cell!r}, not a number")

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The one that the file's unmistakable numbers use; None if they disagree."""
        sure: set[str] = set()
        unsure: set[str] = set()
        for name, cells in self.columns.items():
            if name.endswith(("_s", "_px", "_mm", "_ratio", "confidence")):
                for cell in cells:
                    if mark := re.search(r"[.,](?=\d*$)", cell):
                        (unsure if _EITHER.fullmatch(cell) else sure).add(mark[0])
        marks = sure or unsure - {self.separator}
        return marks.pop() if len(marks) == 1 else None


def read_sheet(
    path: Path,
    names: Mapping[str, str],
    needs: Collection[Collection[str]],
    with_others: bool = False,
) -> Sheet:
    """Find the header, wherever a title has pushed it, and read the columns under it.

    Parameters
    ----------
    names
        From each header that is understood, as `column_key` spells it, to its column's name. If
        several are present for one column, the first listed wins.
    needs
        Sets of columns, any one of which makes a row the header.
    with_others
        Also read the columns that are not understood.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PupilError(f"{path}: tables are limited to {MAX_BYTES // 10**6} MB")
        candidates = _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _text(path)
        nearest: set[str] = set()
        for separator, rows in candidates:
            for _, cells in islice(rows, _HEADER_WITHIN):
                keys = [column_key(cell) for cell in cells]
                found = {names[key]: key for key in reversed(list(names)) if key in keys}
                if any(set(need) <= set(found) for need in needs):
                    typed = zip(keys, map(str.strip, cells), strict=True) if with_others else ()
                    others = {f" {key}": h for key, h in typed if key and key not in found.values()}
                    sheet = _read_body(
                        path, separator, rows, keys, found | {n: n[1:] for n in others}
                    )
                    sheet.others.update(others)
                    return sheet
                nearest = max(nearest, set(found), key=len)
    except OSError as error:
        raise PupilError(f"{path}: {error.strerror or error}") from error
    except PupilError:
        raise
    except (
        Exception
    ) as error:  # A damaged workbook raises anything, from zipfile, zlib or openpyxl.
        raise PupilError(f"{path}: not a readable CSV or XLSX table ({error})") from error
    lacking = min(([name for name in need if name not in nearest] for need in needs), key=len)
    raise PupilError(f"{path}: no column named {' or '.join(lacking)}")


def _read_body(
    path: Path, separator: str, rows: Rows, keys: list[str], found: dict[str, str]
) -> Sheet:
    if twice := [key for key in found.values() if keys.count(key) > 1]:
        raise PupilError(f"{path}: there are two columns named {twice[0]}")
    places = {name: keys.index(key) for name, key in found.items()}
    sheet = Sheet(path, [], {name: [] for name in found}, separator)
    for line, cells in rows:
        if not any(cell.strip() for cell in cells):
            continue
        if len(sheet) == MAX_ROWS:
            raise PupilError(f"{path}: tables are limited to {MAX_ROWS:,} rows")
        if separator and any(cell.strip() for cell in cells[len(keys) :]):
            raise PupilError(
                f"{path}: row {line}: more cells than the header has; put quotes round any value "
                f"with {separator!r} in it"
            )
        sheet.lines.append(line)
        for name, place in places.items():
            sheet.columns[name].append(cells[place].strip() if place < len(cells) else "")
    return sheet


def _text(path: Path) -> Iterator[tuple[str, Rows]]:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise ValueError("it is not text")
    for separator in ",;\t|":
        lines = io.StringIO(str(text), newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        yield separator, _closed_quotes(reader, lines)


def _closed_quotes(reader: Iterator[list[str]], lines: io.StringIO) -> Rows:
    """Number the rows. A quote that is never closed would swallow the rest of the file."""
    for number, cells in enumerate(reader, 1):
        if cells and cells[-1].endswith("\n") and cells[-1].count("\n") > 1:
            position = lines.tell()
            if not lines.read(1) and not lines.getvalue().rstrip().endswith('"'):
                raise ValueError(f"row {number} opens a quote that is never closed")
            lines.seek(position)
        yield number, cells


def _workbook(path: Path) -> Iterator[tuple[str, Rows]]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise PupilError(f"{path}: tables are limited to {MAX_BYTES // 10**6} MB")
    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for page in book.worksheets:
        page.reset_dimensions()
        rows = ([_cell_text(c.value, c.number_format) for c in row] for row in page.iter_rows())
        yield "", enumerate(rows, 1)


def _cell_text(value: object, number_format: str | None) -> str:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        # Excel takes a typed 1:23 for an hour and 23 minutes. This fails as a number, with a hint.
        if "s" not in (number_format or "s").lower():
            return f"{value} in hours and minutes; type a time as mm:ss.0"
        value = value.total_seconds()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int) and re.fullmatch("0+", number_format or ""):
        return str(value).zfill(len(number_format or ""))  # An ID that is shown as 007.
    if isinstance(value, float):
        # A further 0 keeps 1.234 from looking like a number with a thousands separator.
        return f"{value!r}0" if _EITHER.fullmatch(repr(value)) else repr(value)
    return "" if value is None else str(value)
