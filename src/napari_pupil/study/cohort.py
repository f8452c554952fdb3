"""A study's recordings as one table, whether or not they have an analysis."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.errors import PupilError, count_of, error_message
from napari_pupil.exams.endpoints import WINDOW_ADVICE, Endpoint, EndpointOptions, Row, column_names
from napari_pupil.formats.sheet import BLANKS
from napari_pupil.pipeline.plan import has_newer_method
from napari_pupil.presets import PRESETS
from napari_pupil.storage.copies import find_copies
from napari_pupil.storage.location import is_analysis
from napari_pupil.storage.merging import DivergedError
from napari_pupil.storage.names import column_key, folded
from napari_pupil.study.columns import (
    EXCLUSION_COLUMN,
    PATIENT_COLUMN,
    cell_text,
    find_column,
    says_no,
)
from napari_pupil.study.summary import RecordingSummary, read_recording_summary

COHORT, COHORT_SUMMARY = "cohort.csv", "cohort.json"
# These are written even if they are empty. An exam may add others.
_STACKED_TABLES = ("reactions", "reflexes", "phases")
_LAST_COLUMNS = (
    *("reason", "error", "corrected_frames", "reviewed_by", "low_confidence_share"),
    *("open_verdicts", "open_differences", "lost_frames", "detector"),
    *("model_sha256", "software_version", "files", "analysis"),
)


@dataclass(frozen=True)
class CohortMember:
    """A row of a study's table."""

    path: Path
    """Its `.pupil` file, or its video if it has none. Use `open` to get the analysis."""
    folder: Path
    """The folder for its results, relative to the output folder."""
    summary: RecordingSummary | None = None
    error: str = ""
    listed: dict[str, str] = field(default_factory=dict)
    """Its row of the study sheet, for when there is no analysis to hold that."""
    store: Path | None = None
    copies: tuple[Path, ...] = ()
    """All its `.pupil` files."""
    is_outdated: bool = False
    """It was analysed with the study's sheet, and its row there has changed since."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    """In an anonymous study, what stands for `patient`, `patient_column` and `exclusion`."""
    kind_reason: str = ""
    """Why its last run could not tell what kind of video it is, if that stopped the run."""
    chosen_patient_column: str = ""
    must_be_merged: bool = False
    """Its `error` is that it has copies between which a person must choose."""

    @classmethod
    def failed(
        cls, file: Path, folder: Path, error: Exception, store: Path | None
    ) -> "CohortMember":
        """Make the row of a recording whose analysis cannot be read."""
        differs = isinstance(error, DivergedError)
        return cls(file, folder, error=error_message(error), store=store, must_be_merged=differs)

    @classmethod
    def read(
        cls, file: Path, folder: Path, options: EndpointOptions, store: Path | None = None
    ) -> "CohortMember":
        """Sum up the analysis that a `.pupil` file is a copy of. A failure becomes its `error`."""
        try:
            copies = find_copies(file, store)
            summary = read_recording_summary(copies, options)
        except (PupilError, OSError) as error:
            return cls.failed(file, folder, error, store)
        copies.warn_of_lost_work()
        paths = tuple(copy.path for copy in copies.existing)
        return cls(paths[0], folder, summary, store=store, copies=paths)

    def open(self) -> Analysis:
        return open_analysis(self.path, store=self.store)

    @property
    def names(self) -> list[str]:
        return self.summary.names if self.summary else [self.path.name]

    @property
    def study(self) -> dict[str, str]:
        """Its columns from the study sheet."""
        return self.summary.settings.study if self.summary else self.listed

    @property
    def row(self) -> Row:
        """Its endpoints, or only its status if it has no analysis."""
        if self.summary:
            return self.summary.row
        return {"status": "failed" if self.error else "not analysed"}

    @property
    def values(self) -> list[Endpoint]:
        """Its endpoints one by one."""
        return self.summary.values if self.summary else []

    @property
    def patient_column(self) -> str:
        """The sheet's column that names its patient, or "" if it has none or its cell is empty."""
        if "patient_column" in self.stand_ins:
            return self.stand_ins["patient_column"]
        usual = (name for name in self.study if PATIENT_COLUMN.fullmatch(column_key(name)))
        name = find_column(self.chosen_patient_column or next(usual, ""), self.study)
        return name if name and folded(self.study[name]) not in BLANKS else ""

    @property
    def patient(self) -> str:
        """Whose recording it is: the sheet's patient, or else its study ID, or else its folder."""
        if "patient" in self.stand_ins:
            return self.stand_ins["patient"]
        if column := self.patient_column:
            return f"patient {folded(self.study[column])}"
        study_id = folded(cell_text(self.study.get("study_id", "")))
        return f"ID {study_id}" if study_id else f"folder {self.folder.as_posix()}"

    @property
    def exclusion(self) -> str:
        """Why it takes no part in the study's results, or "" if it does."""
        if "exclusion" in self.stand_ins:
            return self.stand_ins["exclusion"]
        for name, cell in self.study.items():
            if EXCLUSION_COLUMN.fullmatch(column_key(name)) and not (
                says_no(cell) or folded(cell) in ("include", "included")
            ):
                return f"excluded in the study sheet: {cell.strip()}"
        return "" if self.row["status"] == "finished" else str(self.row["status"])

    @property
    def sheet_exclusion(self) -> str:
        """Its `exclusion` if that is the study sheet's, and otherwise ""."""
        return "" if self.exclusion == self.row["status"] else self.exclusion

    @property
    def needs_preset(self) -> bool:
        """Whether its last run stopped to ask what kind of video it is."""
        return bool(self.kind_reason)


@dataclass(frozen=True)
class Cohort:
    """The recordings of a study, in the order of its table's rows."""

    members: Sequence[CohortMember]
    anonymous: bool = False
    sheet_error: str = ""
    """Why the study sheet in its folder cannot be read, if it cannot."""

    @property
    def analysed(self) -> list[CohortMember]:
        """The members that have an analysis."""
        return [member for member in self.members if member.summary]

    @property
    def with_older_method(self) -> list[CohortMember]:
        """The members that this version would measure with another method."""
        return [m for m in self.members if m.summary and has_newer_method(m.summary.settings.run)]

    @cached_property
    def included(self) -> dict[str, list[CohortMember]]:
        """The members that take part in the results, by the name of their exam."""
        by_exam: dict[str, list[CohortMember]] = {p.exam.name: [] for p in PRESETS.values()}
        for member in self.members:
            if not member.exclusion:
                by_exam[PRESETS[member.row["preset"]].exam.name].append(member)
        return {name: members for name, members in by_exam.items() if members}

    def with_patients_from(self, column: str | None) -> "Cohort":
        """Return the cohort with this column of the sheet as the patient, if one is given."""
        if not column or self.anonymous:
            return self
        members = [replace(member, chosen_patient_column=column) for member in self.members]
        if not any(member.patient_column for member in members):
            raise PupilError(
                f"--patient {column}: the study sheet has no such column, or it is empty"
            )
        return replace(self, members=members)

    @cached_property
    def endpoints(self) -> pd.DataFrame:
        """The long table: a row for each value of each recording that takes part."""
        about, values, names = [], list[Endpoint](), list[str]()
        for exam, members in self.included.items():
            own = [value for member in members for value in member.values]
            values += own
            names += column_names(own)
            about += [
                (m, {"patient": m.patient, "exam": exam, "frame_rate_hz": m.summary.frame_rate_hz})
                for m in members
                if m.summary
            ]
        table = pd.DataFrame(values, columns=Endpoint._fields).drop(columns="named_by")
        table["compared_as"] = names
        recordings = _labelled_table(about, list(table.columns))
        places = np.arange(len(about)).repeat([len(member.values) for member, _ in about])
        return pd.concat([recordings.iloc[places].reset_index(drop=True), table], axis=1)

    def _reflex_means(self) -> dict[str, Row]:
        """Return each recording's means of reflexes, under their names in the long table."""
        means: dict[str, Row] = defaultdict(dict)
        long = self.endpoints[self.endpoints["response"] != ""]
        for recording, name, value in long[["recording", "compared_as", "value"]].to_numpy():
            means[recording][name] = value
        return means

    def table(self) -> pd.DataFrame:
        """Return `cohort.csv`, which has a row for each recording."""
        own_rows, means = [], self._reflex_means()
        for member in self.members:
            row = member.row | means[member.folder.as_posix()] | {"error": member.error}
            if not self.anonymous:
                row["files"] = " | ".join(member.names)
                row["analysis"] = str(member.path) if is_analysis(member.path) else ""
            own_rows.append((member, row))
        table = _labelled_table(own_rows)
        own = {name for _, row in own_rows for name in row}
        first = [name for name in table if name not in own]
        last = [name for name in _LAST_COLUMNS if name in own]
        return table[[*first, *(name for name in table if name not in (*first, *last)), *last]]

    def stacked(self, name: str) -> pd.DataFrame:
        """Return every recording's rows of one table, such as "reactions"."""
        members = ((m, m.summary.tables.get(name, [])) for m in self.members if m.summary)
        return _labelled_table([(member, row) for member, rows in members for row in rows])

    def warnings(self) -> list[str]:
        """List the reasons why the rows may not be comparable."""
        summaries = [member.summary for member in self.members if member.summary]
        uses = Counter(summary.fingerprint for summary in summaries)
        repeated = [m for m in self.members if m.summary and uses[m.summary.fingerprint] > 1]
        notes = []
        if twice := [member.folder.as_posix() for member in repeated]:
            notes.append(f"The same video is in more than one row: {', '.join(twice[:6])}.")
        methods = {
            (run.preset, run.model_sha256, run.method, summary.settings.detector.model_dump_json())
            for summary in summaries
            if (run := summary.settings.run)
        }
        if len(methods) > len({preset for preset, *_ in methods}):
            notes.append("Not all recordings have the same model and detector settings.")
        if 0 < len(older := self.with_older_method) < len(summaries):
            notes.append(
                f"Measured with an earlier method: {len(older)} of {len(summaries)} recordings. "
                "They keep their numbers until you update them, with `analyze --update` or in the "
                "Study tab."
            )
        if any(str(s.row["calibration"]).startswith("assumed") for s in summaries):
            notes.append(
                "Some millimetres rest on an assumed limbus; the column calibration says which."
            )
        if unwindowed := sum(map(_needs_window, summaries)):
            notes.append(
                f"In {count_of(unwindowed, 'recording')} the eye is out of view at the start or "
                f"the end, so most sizes are empty. For each, {WINDOW_ADVICE}."
            )
        if any(member.is_outdated for member in self.members):
            notes.append("The study sheet has changed; analyse the folder again to take it in.")
        if self.sheet_error:
            notes.append(f"Changes to the study sheet cannot be seen: {self.sheet_error}")
        return notes

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The table of recordings and the stacked tables, by the names of their files."""
        others = [name for m in self.members if m.summary for name in m.summary.tables]
        stacked = dict.fromkeys([*_STACKED_TABLES, *others])
        return {COHORT: self.table()} | {f"cohort_{n}.csv": self.stacked(n) for n in stacked}


def _needs_window(summary: RecordingSummary) -> bool:
    ends = (v for v in summary.values if v.endpoint in ("start_ratio", "final_ratio"))
    lacks_an_end = any(value.reason_kind and not value.phase for value in ends)
    return lacks_an_end and not summary.provenance["windows"]


def _labelled_table(
    own_rows: Sequence[tuple[CohortMember, Row]], later_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Make a table in which each row starts with its recording's folder and study columns."""
    taken = {"recording", *later_columns, *(name for _, row in own_rows for name in row)}
    rows = [
        {"recording": member.folder.as_posix()}
        | {f"study_{name}" if name in taken else name: text for name, text in member.study.items()}
        | row
        for member, row in own_rows
    ]
    table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["recording"])
    # A count stays 3, not 3.0, beside empty cells.
    counts = {name for row in rows for name, value in row.items() if type(value) is int}
    whole = [n for n in counts if table[n].dtype.kind == "f" and not (table[n] % 1).any()]
    return table.astype(dict.fromkeys(whole, "Int64"))


def require_merged_copies(cohort: Cohort) -> None:
    """Refuse to compute a study's results without the recordings that only await a merge."""
    if waiting := [m for m in cohort.members if m.must_be_merged and not m.sheet_exclusion]:
        raise PupilError(
            f"The results would lack {count_of(len(waiting), 'recording')} whose copies differ, "
            f"so none were computed. {waiting[0].error}"
        )


def require_current_sheet(cohort: Cohort) -> None:
    """Refuse a cohort whose tables would hold values that its study sheet no longer has."""
    if cohort.sheet_error and any(member.study for member in cohort.analysed):
        raise PupilError(
            f"{cohort.sheet_error}. Put that right and analyse the folder again, or the results "
            "would have the values of an earlier study sheet"
        )
    if outdated := [member for member in cohort.members if member.is_outdated]:
        raise PupilError(
            f"{outdated[0].names[0]}: the study sheet has changed since it was analysed. Analyse "
            "the folder again with the sheet to take that in; nothing is measured twice"
        )
