"""A study's recordings as one table, failed ones included."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from napari_pupil.analysis import open_analysis
from napari_pupil.errors import PupilError, error_message
from napari_pupil.exams.endpoints import EndpointOptions, Row
from napari_pupil.formats.anonymisation import Sharing
from napari_pupil.formats.writing import read_summary, write_tables
from napari_pupil.storage.location import is_analysis
from napari_pupil.study.cache import RecordingSummary, read_recording_summary
from napari_pupil.study.export import shown_summary

COHORT = "cohort.csv"
_SUMMARY = "cohort.json"
_STACKED = ("reactions", "reflexes", "phases")
_LAST = (
    *("reason", "error", "corrected_frames", "reviewed_by", "lost_frames", "detector"),
    *("model_sha256", "software_version", "files", "analysis"),
)


@dataclass(frozen=True)
class CohortMember:
    path: Path
    """Its `.pupil` file, or its video if it has none."""
    folder: Path
    """For its results, relative to the output folder."""
    summary: RecordingSummary | None = None
    error: str = ""
    listed: dict[str, str] = field(default_factory=dict)
    """Its row of the study sheet, for when there is no analysis to hold that."""

    @classmethod
    def read(cls, path: Path, folder: Path, counting: EndpointOptions) -> "CohortMember":
        try:
            return cls(path, folder, read_recording_summary(path, counting))
        except (PupilError, OSError) as error:
            return cls(path, folder, error=error_message(error))

    @property
    def names(self) -> list[str]:
        return self.summary.names if self.summary else [self.path.name]

    @property
    def study(self) -> dict[str, str]:
        return self.summary.settings.study if self.summary else self.listed

    @property
    def row(self) -> Row:
        return (
            self.summary.row
            if self.summary
            else {"status": "failed" if self.error else "not analysed"}
        )


@dataclass(frozen=True)
class Cohort:
    members: Sequence[CohortMember]
    anonymous: bool = False
    behind_sheet: bool = False
    """Whether the folder's study sheet says something else than the analyses."""

    @property
    def analysed(self) -> list[CohortMember]:
        """The members that have an analysis."""
        return [member for member in self.members if member.summary]

    def for_export(self, sharing: Sharing, counting: EndpointOptions) -> "Cohort":
        """Return the cohort to export: itself, or one whose members' results hold no names."""
        if not sharing.anonymous:
            return self
        folders = sharing.folders((member.names, member.study) for member in self.members)
        members = []
        for member, folder in zip(self.members, folders, strict=True):
            summary = member.summary and shown_summary(
                open_analysis(member.path), counting, sharing
            )
            error = "it could not be analysed" if member.error else ""
            listed = sharing.study(member.listed)
            members.append(CohortMember(member.path, folder, summary, error, listed))
        # The order of the file names would say something of them.
        members.sort(key=lambda member: member.folder)
        return Cohort(members, True, self.behind_sheet)

    def _labelled(self, member: CohortMember, rows: Iterable[Row], taken: set[str]) -> list[Row]:
        study = {f"study_{k}" if k in taken else k: v for k, v in member.study.items()}
        return [{"recording": member.folder.as_posix()} | study | row for row in rows]

    def table(self) -> pd.DataFrame:
        own = []
        for member in self.members:
            error = "it could not be analysed" if self.anonymous and member.error else member.error
            names = member.summary.names if member.summary else [member.path.name]
            where = {
                "files": " | ".join(names),
                "analysis": str(member.path) * is_analysis(member.path),
            }
            own.append(member.row | {"error": error} | ({} if self.anonymous else where))
        taken = {"recording", *(name for row in own for name in row)}
        rows = [
            self._labelled(m, [row], taken)[0] for m, row in zip(self.members, own, strict=True)
        ]
        table = _with_whole_numbers(rows)
        first = [name for name in table if name not in taken or name == "recording"]
        last = [name for name in _LAST if name in table]
        return table[[*first, *(name for name in table if name not in (*first, *last)), *last]]

    def stacked(self, name: str) -> pd.DataFrame:
        parts = [(m, m.summary.tables.get(name, [])) for m in self.members if m.summary]
        taken = {"recording", *(column for _, rows in parts for row in rows[:1] for column in row)}
        rows = [row for member, some in parts for row in self._labelled(member, some, taken)]
        return _with_whole_numbers(rows) if rows else pd.DataFrame(columns=["recording"])

    def warnings(self) -> list[str]:
        """What makes rows unfit to be pooled."""
        digests = [member.summary for member in self.members if member.summary]
        uses = Counter(digest.fingerprint for digest in digests)
        twice = [
            m.folder.as_posix()
            for m in self.members
            if m.summary and uses[m.summary.fingerprint] > 1
        ]
        notes = [f"The same video is in more than one row: {', '.join(twice[:6])}."] * bool(twice)
        ways = {
            (run.preset, run.model_sha256, d.settings.detector)
            for d in digests
            if (run := d.settings.run)
        }
        if len(ways) > len({preset for preset, *_ in ways}):
            notes.append("Not all recordings have the same model and detector settings.")
        if any(str(digest.row["calibration"]).startswith("assumed") for digest in digests):
            notes.append("Some millimetres rest on an assumed limbus; `calibration` says which.")
        if self.behind_sheet:
            notes.append("The study sheet has changed; analyse the folder again to take it in.")
        return notes

    def write(self, out: Path) -> list[Path]:
        """Gives the new paths of files that were in the way."""
        tables = {COHORT: self.table()} | {
            f"cohort_{name}.csv": self.stacked(name) for name in _STACKED
        }
        earlier = read_summary(out / _SUMMARY)
        keys = sorted(hashlib.sha256(bytes(m.folder)).hexdigest()[:8] for m in self.members)
        # A study may grow. A table with recordings that this one lacks is another study's.
        grown = earlier and set(earlier.get("recordings", ())) <= set(keys)
        identity = (
            earlier.get("fingerprint")
            if grown
            else hashlib.sha256(repr(keys).encode()).hexdigest()[:32]
        )
        about = {
            "fingerprint": identity,
            "anonymous": self.anonymous,
            "messages": self.warnings(),
            "recordings": keys,
        }
        return write_tables(tables, out / _SUMMARY, about)


def _with_whole_numbers(rows: list[Row]) -> pd.DataFrame:
    """A count stays 3, not 3.0, beside empty cells."""
    table = pd.DataFrame(rows)
    whole = {name for row in rows for name, value in row.items() if type(value) is int}
    return table.astype(
        {n: "Int64" for n in whole if table[n].dtype.kind == "f" and not (table[n] % 1).any()}
    )


def check_fit_for_sharing(out: Path) -> None:
    """To be removed once its callers use `Sharing.output`."""
    with Sharing.from_options(True).output(out):
        pass
