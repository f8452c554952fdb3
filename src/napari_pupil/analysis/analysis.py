"""The analysis of one recording: the truth that layers, plots and tables are views of."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal
from pydantic import ValidationError

from napari_pupil.analysis.results import Results, divide
from napari_pupil.errors import PupilError
from napari_pupil.geometry import Region
from napari_pupil.storage.database import parsing
from napari_pupil.storage.human_edits import History, HumanEdits
from napari_pupil.storage.location import describe_video, locate_video, places_of
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.records import Change, Correction, Interval
from napari_pupil.storage.settings import Regions, Run, Settings
from napari_pupil.storage.store import ConflictError, Store
from napari_pupil.video import Video, fingerprint, open_video

MIN_REGION_PX = 32


class Analysis(Results):
    """Get one from `analyze` or `open_analysis`.

    Every change is in the file before it shows here. The file is made at the first change, so
    looking at a video leaves nothing behind. Use an analysis from one thread; other threads and
    programs write to the file, and `refresh` brings in what they wrote.
    """

    changed = Signal()
    """After any change to predictions, settings or human work."""

    def __init__(
        self, store: Store, recording: Recording, settings: Settings, video: Video | None = None
    ) -> None:
        self.store, self.recording, self.settings, self._video = store, recording, settings, video
        self.predictions = Predictions(store, len(self), settings.run)
        self.edits = HumanEdits((), len(self))
        self.history = History(self._commit)
        self._paths: Sequence[Path] = ()
        self._revision = -1
        self._on_disk = False
        self.refresh()

    def __enter__(self) -> "Analysis":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the video file. There is nothing to save."""
        if self._video is not None:
            self._video.close()

    @property
    def video(self) -> Video:
        """Opened on first use: the tables need no video."""
        if self._video is None:
            if not self._paths:
                self.link_video([locate_video(file, self.path) for file in self.recording.files])
            video = open_video(self._paths, **self.settings.reading.model_dump())
            if (len(video), video.shape) != (len(self), self.shape):
                raise PupilError(
                    f"{video.path}: it now reads as {len(video)} frames of {video.shape[1]} x "
                    f"{video.shape[0]}, not as it did for {self.path.name}"
                )
            self._video = video
        return self._video

    @property
    def video_notes(self) -> tuple[str, ...]:
        """What opening the video brought up, if it has been opened."""
        return () if self._video is None else self._video.notes

    def _announce(self, same_tracks: bool = False) -> None:
        for name in ("pupillometry",) if same_tracks else ("pupillometry", "tracks"):
            vars(self).pop(name, None)
        self.changed.emit()

    # Changes

    def refresh(self) -> None:
        """Take in what a running analysis, or another viewer, has written since."""
        if not self._on_disk and not self.store.exists():
            return
        news = self.store.news(self.settings.run, self.predictions.chunks, self._revision)
        if news.recording.fingerprint != self.recording.fingerprint:
            raise PupilError(f"{self.path}: this is the analysis of a different video")
        self._on_disk = True
        state = news.settings, news.recording, news.revision
        if state == (self.settings, self.recording, self._revision) and not (
            news.chunks or news.start_over
        ):
            return
        if news.settings.reading != self.settings.reading:
            self.close()
            self._video = None
        self.settings, self.recording, self._revision = state
        if news.start_over:
            self.predictions = Predictions(self.store, len(self), self.settings.run)
        self.predictions.add(news.chunks)
        if news.records is not None:
            with parsing(self.path):
                self.edits = HumanEdits(news.records, len(self))
        self._announce()

    def set_detector(self, **changes: Any) -> None:
        """Change fields of `DetectorSettings`. The network is not run again."""
        self.configure(detector=self.settings.detector.changed(**changes))

    def configure(self, **changes: Any) -> None:
        """Change fields of `Settings`. The preset, eyes and regions apply to the next run."""
        try:
            checked = Settings.model_validate(changes)
        except ValidationError as error:
            fault = error.errors()[0]
            raise PupilError(f"{self.name}: {fault['loc'][0]}: {fault['msg']}") from None
        new = {
            n: getattr(checked, n)
            for n in changes
            if getattr(checked, n) != getattr(self.settings, n)
        }
        if new:
            self._save(**new)
            self._announce()

    def set_regions(self, regions: Sequence[Region]) -> None:
        """Where the next run looks: one region, one for each eye, or none for the whole frame."""
        inside = sorted((r.clipped(self.shape) for r in regions), key=lambda r: r.x + r.width / 2)
        if any(min(region.width, region.height) < MIN_REGION_PX for region in inside):
            raise PupilError(
                f"{self.name}: the region must cover at least {MIN_REGION_PX} x {MIN_REGION_PX} "
                f"pixels of the {self.shape[1]} x {self.shape[0]} frame"
            )
        self.configure(regions=tuple(inside) or (None,))

    def set_reading(self, **changes: Any) -> None:
        """Change options of `open_video`. If the picture changes, so must the predictions."""
        reading = self.settings.reading.model_copy(update=changes)
        if reading == self.settings.reading:
            return
        video = open_video([part.path for part in self.video.parts], **reading.model_dump())
        update: dict[str, Any] = {"reading": reading}
        reordered = video.path.is_dir() and reading.numbered != self.settings.reading.numbered
        if video.shape != self.shape or reordered:
            stretch = video.shape[1] / self.shape[1]
            # Two eyes keep their places, as they may have corrections.
            kept = self.regions if len(self.regions) > 1 else self.settings.regions
            update |= {
                "run": None,
                "regions": tuple(region and region.stretched(stretch) for region in kept),
                "blackouts": tuple(region.stretched(stretch) for region in self.settings.blackouts),
            }
        contents = [file.fingerprint for file in self.recording.files]
        self._save(recording=describe_video(video, contents, self.path), **update)
        self.close()
        self._video = video
        self._announce()

    def start_run(self, run: Run) -> None:
        """Discard the predictions, unless `run` would make the same."""
        self.refresh()
        if run != self.settings.run:
            moves = self._corrections_for(run.regions)
            self._save(run=run)
            if moves:
                self._commit(moves)
            self._announce()

    def _corrections_for(self, regions: Regions) -> list[Change]:
        """Corrections of one eye stay with that eye when a second is found beside it."""
        corrections = list(self.edits.corrections.values())
        if len(regions) < len(self.regions) and corrections:
            raise PupilError(
                f"{self.name}: it has corrections as a recording of two eyes, so it stays one; "
                "draw a region for each eye, or take the corrections back"
            )
        if len(regions) <= len(self.regions):
            return []
        discs = (self.eye(c.frame) for c in corrections)
        places = [disc.ellipse.x for eye in discs if (disc := eye.pupil or eye.limbus)]
        if not places or np.median(places) < divide(regions):
            return []
        return [x for c in corrections for x in (Change(c, None), Change(None, replace(c, eye=1)))]

    def link_video(self, paths: Sequence[Path], contents: Sequence[str] = ()) -> None:
        """Say where the files are now. Their content must be the one that was analysed."""
        contents = contents or [fingerprint(path) for path in paths]
        if list(contents) != [file.fingerprint for file in self.recording.files]:
            raise PupilError(
                f"{paths[0]}: this is not the video that {self.path.name} is the analysis of"
            )
        self.close()
        self._video, self._paths = None, paths
        files = zip(self.recording.files, paths, strict=True)
        moved = replace(
            self.recording, files=tuple(replace(f, **places_of(p, self.path)) for f, p in files)
        )
        if moved != self.recording:
            with suppress(PupilError):  # A read-only analysis can still be looked at.
                self._save(recording=moved)

    def make_file(self) -> None:
        if not self._on_disk:
            self.store.create(self.recording, self.settings)
            self._on_disk = True

    def _save(self, recording: Recording | None = None, **changes: Any) -> None:
        settings, run = self.settings.model_copy(update=changes), self.settings.run
        self.make_file()
        self.store.save_settings(settings, *changes, recording=recording)
        self.settings, self.recording = settings, recording or self.recording
        if "run" in changes and not (run and run.continues(settings.run)):
            self.predictions = Predictions(self.store, len(self), settings.run)

    def _commit(self, changes: Sequence[Change]) -> None:
        self.make_file()
        try:
            revision = self.store.apply(changes)
        except ConflictError:
            self.refresh()
            raise
        if revision != max(self._revision, 0) + 1:
            self.refresh()
            return
        self._revision = revision
        self.edits.apply(changes)
        self._announce(not any(_bears_on_trace(r) for c in changes for r in (c.before, c.after)))


def _bears_on_trace(record: object) -> bool:
    limits = isinstance(record, Interval) and record.kind in ("window", "excluded", "blink")
    return limits or isinstance(record, Correction)
