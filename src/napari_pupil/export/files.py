"""Write result files without running users' text as formulas, or losing users' files."""

import io
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path

import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from napari_pupil.errors import PupilError
from napari_pupil.export.manifest import MANIFEST, FileSource, Manifest, file_hash
from napari_pupil.formats.sheet import FORMULA
from napari_pupil.reactions import DetectorSettings
from napari_pupil.storage.saving import drafting, move_files, published

REPORT, COHORT_REPORT = "report.html", "cohort.html"
_MAX_ROWS, _MAX_TITLE = 1_048_575, 31
_WIDTHS = 9, 70
_OPENED_BY_USERS = (".csv", ".xlsx", ".pdf")  # Excel and Acrobat hold what they show.

FileContents = pd.DataFrame | bytes | Callable[[Path], object]
"""A table, a file's bytes, or a function that writes the file at a path."""


def write_files(
    folder: Path,
    files: Mapping[str, FileContents],
    source: FileSource | None = None,
    replace_ours: bool = True,
) -> list[Path]:
    """Write files, all or none, and return the new paths of different ones that were in the way.

    With a `source`, they are listed in the folder's manifest, and take the place of unedited files
    of ours about the same recordings.
    """
    with ExitStack() as stack:
        drafts = {}
        for name, contents in files.items():
            drafts[name] = stack.enter_context(drafting(folder / name))
            _write(contents, drafts[name])
        hashes = {name: file_hash(draft) for name, draft in drafts.items()}
        existing = [name for name in files if (folder / name).is_file()]
        kept = {n: _free_name(folder / n) for n in existing if file_hash(folder / n) != hashes[n]}
        if source:
            manifest = Manifest(folder)
            if replace_ours:
                kept = {n: path for n, path in kept.items() if not manifest.may_replace(n, source)}
            left_over = manifest.names_in(source.set_name) - files.keys()
            existing += [name for name in left_over if manifest.may_replace(name, source)]
            manifest.update(hashes, source, kept)
            drafts[MANIFEST] = stack.enter_context(drafting(manifest.path))
            drafts[MANIFEST].write_bytes(manifest.to_bytes())
        # Every earlier file is moved out of the way first, which fails if Excel has it open.
        replaced = {n: (folder / n).with_name(f".old-{Path(n).name}") for n in {*existing, *files}}
        moves = [(folder / name, kept.get(name, replaced[name])) for name in existing]
        move_files([*moves, *((draft, folder / name) for name, draft in drafts.items())])
    for path in replaced.values():
        path.unlink(missing_ok=True)
    return list(kept.values())


def refuse_held_files(folders: Iterable[Path], unlisted: Collection[str] = ()) -> None:
    """Raise `PupilError` if another program holds a file of ours, before an export begins.

    `unlisted` names files that will be written, and that a manifest may not list.
    """
    for folder in folders:
        names = {*unlisted, *(name for name, _ in Manifest(folder).entries)}
        for path in (folder / name for name in sorted(names)):
            if path.suffix in _OPENED_BY_USERS and path.is_file():
                move_files([(path, path)])  # Windows refuses even this while a file is held.


def write_keeping(contents: FileContents, path: Path) -> list[Path]:
    """Write one file outside any manifest, and return the new path of a different one there."""
    return write_files(path.parent, {path.name: contents})


def _write(contents: FileContents, path: Path) -> None:
    if isinstance(contents, pd.DataFrame):
        is_workbook = path.suffix.lower() == ".xlsx"
        contents = workbook_bytes({"Sheet": contents}) if is_workbook else csv_bytes(contents)
    if isinstance(contents, bytes):
        path.write_bytes(contents)
    else:
        contents(path)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def keep_if_current(folder: Path, set_name: str, state: str) -> bool:
    """Tell whether a set of files was written in this state, and all are there and unedited.

    If so, and an anonymous export is being built anew, they are copied into it.
    """
    manifest = Manifest(published(folder))
    sources = {name: manifest.source_of(name) for name in manifest.names_in(set_name)}
    if {source and source.state for source in sources.values()} != {state}:
        return False
    if manifest.folder != folder:
        files = {name: (manifest.folder / name).read_bytes() for name in sources}
        write_files(folder, files, sources[set_name])
    return True


def refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    """Raise `PupilError` if one of these files exists, and is not an unedited one of ours."""
    manifest = Manifest(folder)
    for name in names:
        if (folder / name).exists() and manifest.source_of(name) is None:
            raise PupilError(
                f"{folder / name}: exists, and is not an unchanged result of napari-pupil; "
                "choose another folder"
            )


def write_settings(settings: DetectorSettings, path: Path) -> list[Path]:
    """Write detector settings as JSON, for `read_settings`."""
    return write_keeping(f"{settings.model_dump_json(indent=2)}\n".encode(), path)


def png_file(pixels: Callable[[], NDArray]) -> FileContents:
    """Describe a PNG file whose pixels are made only when it is written."""
    return lambda path: Image.fromarray(pixels()).save(path, "PNG")


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Make a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    safe = table.copy(deep=False)
    for name in (name for name in table if table[name].dtype.kind == "O"):
        # Looking at each different text once is much faster than replacing in every cell.
        if any(isinstance(cell, str) and FORMULA.match(cell) for cell in table[name].unique()):
            safe[name] = table[name].replace(FORMULA, "'", regex=True)
    header = [FORMULA.sub("'", str(name)) for name in table]
    text = safe.to_csv(index=False, header=header, lineterminator="\n")
    # Without a byte-order mark, Excel reads the file in the system's own encoding.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "replace")


def workbook_bytes(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Make an XLSX file with a sheet for each table. The same tables give the same bytes."""
    import xlsxwriter

    contents = io.BytesIO()
    with xlsxwriter.Workbook(contents, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"created": datetime(1980, 1, 1)})
        bold = book.add_format({"bold": True})
        for title, table in tables.items():
            if len(table) > _MAX_ROWS:
                raise PupilError(f"{title}: Excel holds {_MAX_ROWS:,} rows, not {len(table):,}")
            sheet = book.add_worksheet(title[:_MAX_TITLE])
            sheet.freeze_panes(1, 0)
            for column, (name, values) in enumerate(table.items()):
                sheet.write_string(0, column, str(name), bold)
                texts = [str(name), *(v for v in values.head(200) if isinstance(v, str))]
                width = min(max(*map(len, texts), _WIDTHS[0]), _WIDTHS[1])
                sheet.set_column(column, column, width + 2)
                write_value = sheet.write_number if values.dtype.kind in "if" else sheet.write
                for row, (value, is_empty) in enumerate(
                    zip(values.tolist(), values.isna(), strict=True), 1
                ):
                    if not is_empty and value != "":
                        write = sheet.write_string if isinstance(value, str) else write_value
                        write(row, column, value)
    return contents.getvalue()
