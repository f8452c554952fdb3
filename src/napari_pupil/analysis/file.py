"""An analysis's `.pupil` file: reading it again, writing edits and settings, and undoing them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from psygnal import Signal

from napari_pupil.analysis import settings_changes
from napari_pupil.analysis.eyes import Eyes
from napari_pupil.analysis.history import Edit, History
from napari_pupil.analysis.video_link import VideoLink
from napari_pupil.errors import PupilError
from napari_pupil.exams.track import Sources
from napari_pupil.geometry import Region
from napari_pupil.presets import PRESETS, Preset, get_preset
from napari_pupil.storage.backups import offering_backup
from napari_pupil.storage.copies import Copies
from napari_pupil.storage.database import parsing
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.location import describe_video, short_hash
from napari_pupil.storage.measures import Chunk
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.records import Carry, Change, Correction, Interval, Record
from napari_pupil.storage.settings import Run, Settings
from napari_pupil.storage.store import ConflictError, Contents, Store
from napari_pupil.storage.versions import VersionChange, new_version
from napari_pupil.video import FrameRateNeededError, Video, fingerprint


@dataclass(frozen=True)
class FileChanges:
    """What was read from a file, on top of what an `AnalysisFile` held at `version`."""

    version: int
    revisions: dict[Path, int]
    contents: Contents | None
    store: Store
    keeps_predictions: bool
    chunks: list[Chunk]


class AnalysisFile:
    """What a `.pupil` file holds. Every change is in the file before it shows here.

    `new` is what the analysis starts with, if it has no file yet.
    """

    recording: Recording
    settings: Settings
    edits: HumanEdits

    changed = Signal()
    """Emitted after any change to predictions, settings or human work."""

    def __init__(self, copies: Copies, link: VideoLink, new: Contents | None = None) -> None:
        self.copies, self.history, self._link = copies, History(), link
        # These count the changes: all, those that affect the measurements, and those that affect
        # the model's own track as well.
        self.version = self.tracks_version = self.uncorrected_version = 0
        self._snapshot_state: str | None = None
        self._eyes: Eyes | None = None
        self._stand_in_fps: float | None = None
        self._revisions = copies.revisions()
        self._take_contents(copies.read() if new is None or self._revisions else new)
        self.predictions = Predictions(self.store, len(self.recording.times), self.settings.run)
        self.refresh()

    @property
    def store(self) -> Store:
        """The file that holds the predictions."""
        return self.copies.store

    @property
    def path(self) -> Path:
        """The `.pupil` file. It is created at the first change."""
        return self.store.path

    @property
    def name(self) -> str:
        """The name of the video, or of the first one if there are several."""
        return self.recording.name

    @property
    def sources(self) -> Sources:
        """All that results are computed from."""
        return Sources(self.recording, self.settings, self.predictions, self.edits)

    @property
    def eyes(self) -> Eyes:
        """Each eye's region, side and discs."""
        self._eyes = self._eyes or Eyes(self.sources, self.path)
        return self._eyes

    @property
    def preset(self) -> Preset:
        """The kind of video: as it was analysed, else as it is set, else the first that fits."""
        if name := (self.settings.run or self.settings).preset:
            return get_preset(name)
        return next(p for p in PRESETS.values() if p.exam.max_eyes >= len(self.eyes.regions))

    @property
    def state(self) -> str:
        """A hash of everything that results depend on, to tell whether an export is current."""
        if self._snapshot_state is not None:
            return self._snapshot_state
        names, stored = (
            [f.name for f in r.files] for r in (self.recording, self._stored_recording)
        )
        state = self.copies.state() if names == stored else self.copies.state(names)
        self.refresh()
        return state

    # The video

    @property
    def video(self) -> Video:
        """The frames. The video is opened on first use, since the tables do not need it."""
        try:
            video = self._open_video(self.settings, self._stand_in_fps)
        except FrameRateNeededError:
            # An older version timed it without asking. The stored times stay, so any rate will do.
            self._stand_in_fps = 25.0
            video = self._open_video(self.settings, self._stand_in_fps)
        if (len(video), video.shape) != (len(self.recording.times), self.recording.shape):
            raise PupilError(
                f"{video.path}: it now reads as {len(video)} frames of {video.shape[1]} x "
                f"{video.shape[0]}, not as it did for {self.path.name}"
            )
        return video

    @property
    def video_notes(self) -> tuple[str, ...]:
        """What opening the video brought up, if it has been opened."""
        return () if self._link.video is None else self._link.video.notes

    def link_video(self, paths: Sequence[Path]) -> None:
        """Store where the video files are now. They must be the ones that were analysed."""
        if [fingerprint(path) for path in paths] != [f.fingerprint for f in self.recording.files]:
            raise PupilError(
                f"{paths[0]}: this is not the video that {self.path.name} is the analysis of"
            )
        self._link.close()
        self._link = VideoLink(paths)
        self.recording = self._link.with_present_paths(self.recording, self.path)
        try:
            self._write()
        except PupilError:  # A read-only analysis can still be looked at.
            self._announce()

    def locate_video(self) -> None:
        """Find the video files without opening them, or raise `VideoNotFoundError`."""
        self._link.locate(self.recording, self.copies.paths)

    def close_video(self) -> None:
        """Release the video files. A later read opens them again."""
        self._link.close()

    def _open_video(self, settings: Settings, fps: float | None = None) -> Video:
        self.locate_video()
        options = settings.reading.model_copy(update={"fps": fps} if fps else {})
        return self._link.open(options, settings.pairing)

    # Reading

    def refresh(self) -> None:
        """Take in what a running analysis, or another program, has written since."""
        self.take_in(self.read_changes())

    def read_changes(self) -> FileChanges | None:
        """Read what has been written since, if anything. Any thread may call this."""
        version, known, old_run = self.version, self.predictions, self.settings.run
        if self._snapshot_state is not None or not (revisions := self.copies.revisions()):
            return None
        contents, store = None, self.store
        if revisions != self._revisions:
            contents, store = self.copies.newest()
        run, starts = contents.settings.run if contents else old_run, store.chunk_starts()
        same_run = old_run == run or bool(old_run and old_run.continues(run))
        keeps_predictions = same_run and known.store == store and starts >= known.chunks
        new = starts - known.chunks if keeps_predictions else starts
        if contents is None and keeps_predictions and not new:
            return None
        chunks = store.chunks_without_outlines(new)
        return FileChanges(version, revisions, contents, store, keeps_predictions, chunks)

    def take_in(self, changes: FileChanges | None) -> None:
        """Show what `read_changes` read, unless this object has changed in the meantime."""
        if changes is None or changes.version != self.version:
            return
        if changes.contents is not None:
            self.copies.store = changes.store
            self._take_contents(changes.contents)
            self._revisions = changes.revisions
        if not changes.keeps_predictions:
            self.predictions = Predictions(self.store, len(self.recording.times), self.settings.run)
        self.predictions.add(changes.chunks)
        self._announce()

    def snapshot(
        self,
        *,
        settings: Settings | None = None,
        records: Iterable[Record] | None = None,
        recording: Recording | None = None,
    ) -> Self:
        """Make a read-only copy in memory, with any of these parts replaced.

        The copy shares the predictions and the video, and does not follow later edits.
        """
        state, other = self.state, copy.copy(self)
        vars(other).pop("changed", None)
        other._snapshot_state, other.history = short_hash(ascii((state, settings))), History()
        other.settings, other.recording = settings or self.settings, recording or self.recording
        other._eyes = None
        other.edits = HumanEdits(
            self.edits.records() if records is None else records, len(self.recording.times)
        )
        if other.settings.run is None:
            other.predictions = Predictions(self.store, len(other.recording.times), None)
        return other

    def reopen(self) -> Self:
        """Open the same analysis a second time, with a video of its own, for another thread."""
        return type(self)(Copies(self.copies.location), VideoLink(self._link.paths), self._contents)

    def _take_contents(self, contents: Contents) -> None:
        if contents.recording.fingerprint != self.copies.location.fingerprint:
            raise PupilError(f"{self.path}: this is the analysis of a different video")
        self.settings, self._stored_recording = contents.settings, contents.recording
        self.recording = self._link.with_present_paths(contents.recording, self.path)
        with parsing(self.path):
            self.edits = HumanEdits(contents.records, len(self.recording.times))

    @property
    def _contents(self) -> Contents:
        return Contents(self.recording, self.settings, self.edits.records(), {}, 0, self.path)

    def contents(self) -> Contents:
        """Read the settings and the human work with their versions, to compare with a copy."""
        self.refresh()
        return self.copies.newest()[0] if self.copies.existing else self._contents

    def _announce(self, keep_tracks: bool = False, keep_uncorrected: bool = False) -> None:
        self.version += 1
        self.uncorrected_version += not keep_uncorrected
        if not keep_tracks:
            self.tracks_version += 1
            self._eyes = None
        self.changed.emit()

    # Editing

    def apply(self, edit: Edit, rater: str | None = None, extend: bool = False) -> None:
        """Store an edit, and add it to the history of `rater` or of the present rater.

        With `extend`, it is undone together with the edit before, if that is of the same sort.
        """
        if rater is not None:
            self.history.rater = rater
        if edit.changes or edit.settings or edit.merged:
            self._store_edit(edit)
            self.history.add(edit, extend)

    def undo(self, rater: str | None) -> Edit | None:
        self.history.rater = rater or self.history.rater
        return self._reverse(self.history.undo_stack, self.history.redo_stack)

    def redo(self, rater: str | None) -> Edit | None:
        self.history.rater = rater or self.history.rater
        return self._reverse(self.history.redo_stack, self.history.undo_stack)

    def _reverse(self, source: list[Edit], target: list[Edit]) -> Edit | None:
        if not source:
            return None
        edit = source[-1].reversed()
        try:
            self._store_edit(edit)
        except ConflictError:
            source.pop()  # It can never apply now, and would block the steps before it.
            raise
        source.pop()
        target.append(edit)
        return edit

    def _store_edit(self, edit: Edit) -> None:
        if edit.settings:
            self.refresh()
        if any(getattr(self.settings, n) != before for n, (before, _) in edit.settings.items()):
            raise ConflictError(f"{self.name}: someone has changed that setting since; it is kept")
        after = {name: value for name, (_, value) in edit.settings.items()}
        self._write(edit.changes, after, is_human_work=True, merged=edit.merged)

    # Settings

    def configure(self, **changes: Any) -> None:
        """Change fields of `Settings`, as one step of the present rater's history.

        The preset, the eyes and the regions apply to the next run.
        """
        self.refresh()
        new = settings_changes.validate_settings(self.sources, changes)
        settings = {name: (getattr(self.settings, name), value) for name, value in new.items()}
        self.apply(Edit("change of settings", None, settings=settings))

    def set_detector(self, **changes: Any) -> None:
        """Change fields of `DetectorSettings`. The network is not run again."""
        self.configure(detector=self.settings.detector.changed(**changes))

    def set_regions(self, regions: Sequence[Region]) -> None:
        """Set where the next run looks: one region, one for each eye, or none for everywhere."""
        self.configure(regions=settings_changes.fit_regions(self.sources, regions))

    def add_blackouts(self, boxes: Sequence[Region]) -> None:
        """Black out more parts of the frame in every exported picture."""
        self.configure(blackouts=settings_changes.with_blackouts(self.sources, boxes))

    def set_reading(self, **changes: Any) -> None:
        """Change options of `open_video`. If the pictures change, the predictions are discarded."""
        self.configure(reading=settings_changes.video_options(self.sources, changes))

    def preview(self, changes: Mapping[str, Any]) -> Self:
        """Return a read-only copy with these settings changed. Nothing is stored."""
        values, recording = self._resolve_dependent_settings(changes)
        return self.snapshot(settings=self.settings.model_copy(update=values), recording=recording)

    def start_run(
        self, run: Run, settings: Mapping[str, Any] | None = None, changes: Sequence[Change] = ()
    ) -> None:
        """Get ready to store the predictions of `run`, discarding any that it would not make.

        Any `settings` and `changes` are stored with it, and cannot be undone.
        """
        self.refresh()
        moves = settings_changes.move_corrections(self.sources, self.eyes, run.regions)
        # These may discard the predictions, even if the run is otherwise the same.
        self._write(settings={n: v for n, v in (settings or {}).items() if n in ("reading", "run")})
        self._write([*changes, *moves], {**(settings or {}), "run": run})
        self.copies.back_up()

    def _resolve_dependent_settings(
        self, values: Mapping[str, Any]
    ) -> tuple[dict[str, Any], Recording]:
        """Add the settings that change with the video's options, and describe the video anew."""
        if "reading" not in values:
            return dict(values), self.recording
        video = self._open_video(self.settings.model_copy(update=values))
        consequences = settings_changes.settings_for_video(self.sources, video, values["reading"])
        fingerprints = [file.fingerprint for file in self.recording.files]
        return consequences | dict(values), describe_video(video, fingerprints, self.path)

    def _write(
        self,
        changes: Sequence[Change] = (),
        settings: Mapping[str, Any] | None = None,
        is_human_work: bool = False,
        merged: VersionChange = VersionChange(),  # noqa: B008 (it is frozen)
    ) -> None:
        """Store changes of records and settings in one transaction, and then show them."""
        if self._snapshot_state is not None:
            raise PupilError(f"{self.name}: a snapshot of an analysis cannot be changed")
        if self.copies.prepare_for_writing(lambda: self._contents):
            self.refresh()
        values, recording = self._resolve_dependent_settings(settings or {})
        values = {n: v for n, v in values.items() if v != getattr(self.settings, n)}
        if "mirrored" in values:
            replaced = {change.before for change in changes}
            swaps = settings_changes.swap_lit_sides(self.sources)
            swaps = [swap for swap in swaps if swap.before not in replaced]
            changes, merged = [*changes, *swaps], merged.without_new_versions(swaps)
        moved = recording if recording != self._stored_recording else None
        if not (changes or values or moved or merged):
            return
        new, version = self.settings.model_copy(update=values), new_version()
        try:
            revision = self.copies.write(
                lambda store: store.write(changes, new, values, moved, version, merged),
                is_human_work,
            )
        except ConflictError:
            self.refresh()
            raise
        if values or moved or self._revisions != {self.path: revision - 1}:
            self.refresh()
            return
        self._revisions = {self.path: revision}
        self.edits.apply(changes)
        records = [r for c in changes for r in (c.before, c.after) if _affects_tracks(r)]
        self._announce(not records, all(map(_is_outline, records)))


def _affects_tracks(record: Record | None) -> bool:
    is_limit = isinstance(record, Interval) and record.kind in ("window", "excluded", "blink")
    return is_limit or isinstance(record, Correction | Carry)


def _is_outline(record: Record | None) -> bool:
    return isinstance(record, Carry) or (isinstance(record, Correction) and record.kind != "no_eye")


def open_file(copies: Copies, videos: Sequence[Path] = ()) -> AnalysisFile:
    """Open an existing analysis, refusing a damaged file before anything is written to it."""
    with offering_backup():
        for store in copies.existing:
            store.verify()
        return AnalysisFile(copies, VideoLink(videos or copies.location.videos))
