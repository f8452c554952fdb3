"""A study's recordings as one table, failed ones included."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from napari_pupil.analysis.opening import find_copies
from napari_pupil.exams.endpoints import EndpointOptions, Row
from napari_pupil.formats.anonymisation import Sharing
from napari_pupil.formats.writing import read_summary, write_tables
from napari_pupil.pipeline.plan import has_newer_method
from napari_pupil.storage.location import is_analysis
from napari_pupil.study.cache import read_recording_summary
from napari_pupil.study.member import CohortMember

COHORT = "cohort.csv"
_SUMMARY = "cohort.json"
# These are written even if they are empty. An exam may add others.
_STACKED_TABLES = ("reactions", "reflexes", "phases")
_LAST_COLUMNS = (
    *("reason", "error", "corrected_frames", "reviewed_by", "low_confidence_share"),
    *("open_verdicts", "open_differences", "lost_frames", "detector"),
    *("model_sha256", "software_version", "files", "analysis"),
)


@dataclass(frozen=True)
class Cohort:
    """The recordings of a study.

    Attributes
    ----------
    members
        In the order of the table's rows.
    anonymous
        Whether `for_export` has left the names behind.
    """

    members: Sequence[CohortMember]
    anonymous: bool = False

    @property
    def analysed(self) -> list[CohortMember]:
        """The members that have an analysis."""
        return [member for member in self.members if member.summary]

    @property
    def with_older_method(self) -> list[CohortMember]:
        """The members that this version would measure otherwise."""
        return [m for m in self.members if m.summary and has_newer_method(m.summary.settings.run)]

    def for_export(self, sharing: Sharing, counting: EndpointOptions) -> "Cohort":
        """Return the cohort to export: itself, or one whose members' results hold no names."""
        if not sharing.anonymous:
            return self
        folders = sharing.folders((member.names, member.study) for member in self.members)
        members = []
        for member, folder in zip(self.members, folders, strict=True):
            summary = member.summary and read_recording_summary(
                find_copies(member.path, member.store),
                sharing.counting(counting, member.summary.raters),
                sharing,
            )
            error = "it could not be analysed" if member.error else ""
            listed = sharing.study(member.listed)
            patient, exclusion = sharing.hash(member.patient), member.exclusion.partition(":")[0]
            shared = replace(member, folder=folder, summary=summary, error=error, listed=listed)
            members.append(replace(shared, stand_ins={"patient": patient, "exclusion": exclusion}))
        # The order of the file names would say something of them.
        members.sort(key=lambda member: member.folder)
        return Cohort(members, anonymous=True)

    def table(self) -> pd.DataFrame:
        """Return `cohort.csv`, which has a row for each recording."""
        own_rows = []
        for member in self.members:
            row = member.row | {"error": member.error}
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
        """Say what makes the rows unfit to be pooled."""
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
        if any(member.is_outdated for member in self.members):
            notes.append("The study sheet has changed; analyse the folder again to take it in.")
        return notes

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The table of recordings and the stacked tables, by the names of their files."""
        others = [name for m in self.members if m.summary for name in m.summary.tables]
        stacked = dict.fromkeys([*_STACKED_TABLES, *others])
        return {COHORT: self.table()} | {f"cohort_{n}.csv": self.stacked(n) for n in stacked}

    def write(self, out: Path) -> list[Path]:
        """Write the study's tables, and return the new paths of files that were in the way."""
        return self.write_files(self.tables, out / _SUMMARY)

    def write_files(self, files: Mapping[str, pd.DataFrame | bytes], listing: Path) -> list[Path]:
        """Write files as `write_tables` does. Those of another study are renamed, not replaced."""
        keys = sorted(hashlib.sha256(bytes(m.folder)).hexdigest()[:8] for m in self.members)
        identity = hashlib.sha256(repr(keys).encode()).hexdigest()[:32]
        earlier = read_summary(listing)
        # A study may grow. A table with recordings that this one lacks is another study's.
        if earlier and set(earlier.get("recordings", ())) <= set(keys):
            identity = earlier.get("fingerprint", identity)
        summary = {
            "fingerprint": identity,
            "anonymous": self.anonymous,
            "messages": self.warnings(),
            "recordings": keys,
        }
        return write_tables(files, listing, summary)


def _labelled_table(own_rows: Sequence[tuple[CohortMember, Row]]) -> pd.DataFrame:
    """Make a table in which each row starts with its recording's folder and study columns."""
    taken = {"recording", *(name for _, row in own_rows for name in row)}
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
