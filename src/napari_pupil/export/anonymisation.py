"""What an export may say and show of the patient and the raters.

An anonymous export is made from a copy of the analysis that holds only the text which is listed
here. Tables, figures and pages are derived from that copy, so none of them can bring a name back.
"""

import hashlib
import hmac
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath

from napari_pupil.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.exams.endpoints import DETECTOR, EndpointOptions
from napari_pupil.exams.surgery_endpoints import plain_name
from napari_pupil.export.shared_folder import refuse_named_output, replacing_export
from napari_pupil.segmentation.model_file import MODEL_NAMES
from napari_pupil.storage.names import column_key, folded, folder_name
from napari_pupil.storage.records import AUTOMATIC, CONSENSUS, Record, rater_names
from napari_pupil.storage.saving import STAGING, data_folder, replacing
from napari_pupil.storage.settings import Settings, Use

REVEALABLE = ("raters", "labels", "notes", "pictures")
_STUDY_COLUMNS = ("study_id", "group")
# The text fields of records that hold one of our own words, or a key that is never exported.
_FIXED_TEXT = (
    *("kind", "direction", "strength", "origin", "subject", "id", "interval_id"),
    *("disc", "changed", "held"),
)
# The labels that the viewer offers, the sides and colours of a stimulus, and the phases
# of Cataract-1K.
_KNOWN_LABELS = {
    *("", "right", "left", "both", "unknown", "iris_hooks", "expansion_ring", "miotic_drug"),
    *("incision", "capsulorhexis", "phacoemulsification", "phaco", "irrigation", "end_of_phaco"),
    *("lens_in", "lens_implantation", "lens_positioning", "hydrodissection", "viscoelastic"),
    *("irrigation_aspiration", "capsule_polishing", "capsule_pulishing", "viscoelastic_suction"),
    *("anterior_chamber_flushing", "tonifying_antibiotics", "idle"),
    *("red", "blue", "green", "white", "yellow", "amber", "cyan", "dim", "bright", "dark", "light"),
}
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)$", re.IGNORECASE)


@dataclass(frozen=True)
class Sharing:
    """What an export may disclose. `Sharing()` is a named export, which discloses everything.

    Make an anonymous one with `from_options`. It can be sent to other processes and computers.
    """

    key: bytes = field(default=b"", repr=False)
    """The secret from which codes are derived. It is empty for a named export."""
    keep: tuple[str, ...] = ()
    reveal: tuple[str, ...] = ()
    """The sheet's further columns, and those of `REVEALABLE`, that go out as they are."""

    @classmethod
    def from_options(
        cls, anonymous: bool, keep: Iterable[str] | None = None, reveal: Iterable[str] | None = None
    ) -> "Sharing":
        """Check the options `--anonymous`, `--keep` and `--reveal`, and combine them."""
        keep, reveal = tuple(sorted(set(keep or ()))), tuple(sorted(set(reveal or ())))
        if unknown := [word for word in reveal if word not in REVEALABLE]:
            raise PupilError(f"--reveal {unknown[0]}: give one of {', '.join(REVEALABLE)}")
        if anonymous:
            return cls(_secret_key(), keep, reveal)
        if keep or reveal:
            raise PupilError("--keep and --reveal apply to an anonymous export; add --anonymous")
        return cls()

    @property
    def anonymous(self) -> bool:
        return bool(self.key)

    @property
    def cache_key(self) -> str:
        """Text that is the same for two objects only if they give the same export."""
        return self.hash(repr(self)) if self.anonymous else ""

    def hides(self, what: str) -> bool:
        """Return whether one of `REVEALABLE` stays behind."""
        return self.anonymous and what not in self.reveal

    def hash(self, text: str) -> str:
        """Hash text. In an anonymous export, nobody without the key can test a guess against it."""
        data = text.encode(errors="surrogatepass")
        return hmac.new(self.key, data, hashlib.sha256).hexdigest()[:32]

    @contextmanager
    def output(self, folder: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
        """Check an output folder, and give the folder to write into. Wrap a whole export in this.

        An anonymous export is built apart, and its folder may hold none of the `inputs`.
        """
        if self.anonymous and STAGING in folder.parts:  # A part of an export that is under way.
            yield folder
        elif self.anonymous:
            with replacing_export(folder, filter(None, inputs)) as staging:
                yield staging
        else:
            refuse_named_output(folder)
            yield folder

    # Names of recordings

    def study_id(self, files: Sequence[str], study: Mapping[str, str]) -> str:
        """Return the study ID that stands for a recording's file names, or raise `PupilError`."""
        study_id = study.get("study_id", "").strip()
        if not study_id:
            raise PupilError(
                f"{files[0]}: it has no study ID to stand for its name; "
                "give it one in a study sheet"
            )
        if any(_is_file_name(part, files) for part in re.split(r"[|;]", study_id)):
            raise PupilError(
                f"{files[0]}: its study ID, {study_id}, is the name of its file; "
                "give it another in the study sheet"
            )
        return study_id

    def check_file_name(self, name: str, files: Sequence[str]) -> None:
        """Raise `PupilError` if a file of an anonymous export would be named after a video."""
        if self.anonymous and _is_file_name(name, files):
            raise PupilError(f"{name}: this is the name of the video; choose another to share")

    def stem(self, analysis: Analysis) -> str:
        """Return the name of the folder for one recording's results."""
        if not self.anonymous:
            return folder_name(Path(analysis.name).stem)
        return _folder_name(self.study_id(file_names(analysis), analysis.settings.study))

    def folders(self, recordings: Iterable[tuple[Sequence[str], Mapping[str, str]]]) -> list[Path]:
        """Name a folder after each (file names, sheet row)'s study ID. A repeat becomes `ID_2`."""
        recordings = list(recordings)
        self.check_columns(study for _, study in recordings)
        folders, taken = [], Counter[str]()
        for files, study in recordings:
            stem = name = _folder_name(self.study_id(files, study))
            while taken[name.casefold()]:
                taken[stem.casefold()] += 1
                name = f"{stem}_{taken[stem.casefold()]}"
            taken[name.casefold()] += 1
            folders.append(Path(name))
        return folders

    # What goes out

    def check_columns(self, rows: Iterable[Mapping[str, str]]) -> None:
        """Raise `PupilError` if a column to keep is in none of these rows of the study sheet."""
        known = {column_key(column) for row in rows for column in row}
        if unknown := [column for column in self.keep if column_key(column) not in known]:
            raise PupilError(f"--keep {unknown[0]}: the study sheet has no such column")

    def study(self, row: Mapping[str, str]) -> dict[str, str]:
        """Return the columns of a row of the study sheet that go out."""
        kept = {column_key(column) for column in self.keep}
        return {
            column: text
            for column, text in row.items()
            if not self.anonymous or column in _STUDY_COLUMNS or column_key(column) in kept
        }

    def _rater(self, name: str, raters: Sequence[str]) -> str:
        """Return the code for a name, given the raters of the recording in which it is used."""
        if not self.hides("raters") or folded(name) in ("", CONSENSUS, DETECTOR, AUTOMATIC):
            return name
        code = f"rater_{self.hash(f'rater {folded(name)}')[:8]}"
        namesakes = [rater for rater in raters if folded(rater) == folded(name)]
        # Case does not matter, unless it is all that tells two raters of one recording apart.
        return f"{code}_{namesakes.index(name) + 1}" if name in namesakes[1:] else code

    def counting(self, options: EndpointOptions, raters: Sequence[str]) -> EndpointOptions:
        """Return the options that count the same reactions in `apply`'s copy of an analysis."""
        return replace(options, reactions_by=self._rater(options.reactions_by, raters))

    def apply(self, analysis: Analysis) -> Analysis:
        """Return the analysis to export: itself, or a copy in memory that holds no names."""
        if not self.anonymous:
            return analysis
        settings, run = analysis.settings, analysis.settings.run
        name = self.study_id(file_names(analysis), settings.study)
        if run and run.model not in MODEL_NAMES:
            run = run.model_copy(update={"model": "a model file"})
        files = tuple(
            replace(
                file,
                relative_path="",
                absolute_path=name.replace("/", "_"),
                fingerprint=self.hash(file.fingerprint),
            )
            for file in analysis.recording.files
        )
        kept = {key: getattr(settings, key) for key in Settings.names_for(Use.SHARE)}
        kept |= {"study": self.study(settings.study), "run": run}
        return Analysis(
            analysis.file.snapshot(
                settings=Settings(**kept),
                records=self._records(analysis.edits.records(), analysis.edits.raters()),
                recording=replace(analysis.recording, files=files),
            )
        )

    def _records(self, records: Sequence[Record], raters: Sequence[str]) -> Iterator[Record]:
        """Copy human work. Text is emptied unless a rule here says what stands for it."""
        # Only the order of the times matters, for which of two verdicts is the later.
        order = {time: n for n, time in enumerate(sorted({r.made_at for r in records}))}
        names = {name for record in records for name in rater_names(record).values()}
        codes = {name: self._rater(name, raters) for name in names}
        for record in records:
            values = {f.name: getattr(record, f.name) for f in fields(record)}
            texts = {
                n: "" for n, v in values.items() if isinstance(v, str) and n not in _FIXED_TEXT
            }
            texts |= {field: codes[name] for field, name in rater_names(record).items()}
            texts["made_at"] = datetime.fromtimestamp(order[record.made_at], UTC).isoformat()
            if "name" in texts:
                texts["name"] = self._label(values["kind"], values["name"])
                texts["condition"] = self._label("condition", values["condition"])
            if "note" in texts and not self.hides("notes"):
                texts["note"] = values["note"]
            yield replace(record, **texts)  # type: ignore[arg-type]

    def _label(self, kind: str, name: str) -> str:
        """Give a label that is no known term a code, so that equal labels can still be pooled."""
        if not self.hides("labels") or column_key(name) in _KNOWN_LABELS:
            return name
        # The endpoints take these spellings for one landmark, for one phase, or for one condition.
        spellings = {"landmark": column_key(name), "phase": plain_name(name, "")}
        spelling = spellings.get(kind, name.strip().casefold())
        return f"{kind}_{self.hash(f'label {spelling}')[:8]}"


def file_names(analysis: Analysis) -> list[str]:
    return [file.name for file in analysis.recording.files]


def _is_file_name(text: str, files: Sequence[str]) -> bool:
    """Return whether text is one of these file names, whatever its case, folder and extension."""

    def spellings(name: str) -> set[str]:
        path = PureWindowsPath(name.strip())
        return {column_key(part).replace("_", "") for part in (name, path.name, path.stem)} - {""}

    return any(spellings(text) & spellings(file.removesuffix(".pupil")) for file in files)


def _folder_name(study_id: str) -> str:
    """A study ID is typed text, which must stay one name in one folder."""
    name = re.sub(r"[^\w+-]+", "_", study_id)[:100]
    return f"_{name}" if _RESERVED_ON_WINDOWS.match(name) else name


def _secret_key() -> bytes:
    """Read this user's key, or make it. It stays the same, so that codes do too."""
    path = data_folder() / "sharing.key"
    if not path.is_file() or not path.stat().st_size:
        with replacing(path) as partial:
            partial.touch(0o600)
            partial.write_bytes(secrets.token_hex(32).encode())
    return path.read_bytes()


NAMED = Sharing()
