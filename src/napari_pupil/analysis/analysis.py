"""The analysis of one recording: the truth that layers, plots and tables are views of."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from psygnal import Signal

from napari_pupil.analysis import tables
from napari_pupil.analysis.database import parsing
from napari_pupil.analysis.location import describe_video, locate_video
from napari_pupil.analysis.predictions import Predictions
from napari_pupil.analysis.records import Change, Correction, Interval
from napari_pupil.analysis.settings import Run, Settings, VideoFile
from napari_pupil.analysis.store import ConflictError, Store
from napari_pupil.analysis.work import History, Work
from napari_pupil.errors import PupilError
from napari_pupil.geometry import Eye, Region
from napari_pupil.reactions import Detection, Trace, detect, reaction_table
from napari_pupil.video import Video, fingerprint, open_video

MIN_REGION_PX = 32


class Analysis:
    """Get one from `analyze` or `open_analysis`.

    Every change is in the file before it shows here. The file is made at the first change, so
    looking at a video leaves nothing behind. Use an analysis from one thread; other threads and
    programs write to the file, and `refresh` brings in what they wrote.
    """

    changed = Signal()
    """After any change to predictions, settings or human work."""

    def __init__(
        self, store: Store, file: VideoFile, settings: Settings, video: Video | None = None
    ) -> None:
        self.store, self.file, self.settings, self._video = store, file, settings, video
        with parsing(store.path):
            self.predictions = Predictions(store, len(file.times))
        self.work = Work((), len(self))
        self.history = History(self._commit)
        self._revision = -1
        self._on_disk = False
        self.refresh()

    def __enter__(self) -> "Analysis":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.predictions.rows)

    def close(self) -> None:
        """Let go of the video file. There is nothing to save."""
        if self._video is not None:
            self._video.close()

    @property
    def path(self) -> Path:
        return self.store.path

    @property
    def name(self) -> str:
        return Path(self.file.absolute_path).name

    @property
    def times(self) -> NDArray[np.float64]:
        return self.file.times

    @property
    def shape(self) -> tuple[int, int]:
        return self.file.height, self.file.width

    @property
    def video(self) -> Video:
        """Opened on first use: the tables need no video."""
        if self._video is None:
            self.link_video(locate_video(self.file, self.path))
        assert self._video is not None
        return self._video

    # What is in a frame

    def eye(self, frame: int) -> Eye:
        """The correction if there is one, else the prediction."""
        correction = self.work.corrections.get(frame)
        with parsing(self.path):
            return correction.eye(self.shape[1]) if correction else self.predictions.eye(frame)

    def painted(self, frame: int) -> NDArray[np.uint8] | None:
        correction = self.work.corrections.get(frame)
        with parsing(self.path):
            return correction.painted(self.shape) if correction else None

    def labels(self, frame: int) -> NDArray[np.uint8]:
        """0 other, 1 iris, 2 pupil."""
        painted = self.painted(frame)
        return self.eye(frame).labels(self.shape) if painted is None else painted

    # Derived on demand

    @cached_property
    def frame_table(self) -> pd.DataFrame:
        """`measurements` without the filtered widths. It is shared: do not change it."""
        with parsing(self.path):
            return tables.frame_table(self.times, self.predictions, self.work, self.shape[1])

    @cached_property
    def trace(self) -> Trace:
        return Trace.from_table(self.frame_table)

    @cached_property
    def detection(self) -> Detection:
        return detect(self.trace, self.settings.detector)

    @property
    def measurements(self) -> pd.DataFrame:
        return tables.with_filtered(self.frame_table, self.detection)

    @property
    def reactions(self) -> pd.DataFrame:
        table = reaction_table(self.detection.reactions, tables.EYE)
        return table.assign(verdict=tables.verdict_names(self.detection.reactions, self.work))

    @property
    def annotations(self) -> pd.DataFrame:
        return tables.annotation_table(self.work.marked(), self.trace)

    def _forget(self, *derived: str) -> None:
        for name in derived or ("frame_table", "trace", "detection"):
            vars(self).pop(name, None)

    # Changes

    def refresh(self) -> None:
        """Take in what a running analysis, or another viewer, has written since."""
        if not self._on_disk and not self.store.exists():
            return
        news = self.store.news(self.settings.run, self.predictions.chunks, self._revision)
        if news.file.fingerprint != self.file.fingerprint:
            raise PupilError(f"{self.path}: this is the analysis of a different video")
        self._on_disk = True
        same = (news.settings, news.file, news.revision) == (
            self.settings,
            self.file,
            self._revision,
        )
        if same and not news.chunks and not news.start_over:
            return
        if news.settings.reading != self.settings.reading:
            self.close()
            self._video = None
        self.settings, self.file, self._revision = news.settings, news.file, news.revision
        if news.start_over:
            self.predictions = Predictions(self.store, len(self))
        self.predictions.add(news.chunks)
        if news.records is not None:
            with parsing(self.path):
                self.work = Work(news.records, len(self))
        self._forget()
        self.changed.emit()

    def set_detector(self, **changes: Any) -> None:
        """Change fields of `DetectorSettings`. The network is not run again."""
        detector = self.settings.detector.changed(**changes)
        if detector != self.settings.detector:
            self._save(detector=detector)
            self._forget("detection")
            self.changed.emit()

    def set_region(self, region: Region | None) -> None:
        """Where the next run looks for the eye; None for the whole frame."""
        region = region and region.clipped(self.shape)
        if region is not None and min(region.width, region.height) < MIN_REGION_PX:
            raise PupilError(
                f"{self.name}: the region must cover at least {MIN_REGION_PX} x {MIN_REGION_PX} "
                f"pixels of the {self.shape[1]} x {self.shape[0]} frame"
            )
        if (region,) != self.settings.regions:
            self._save(regions=(region,))
            self.changed.emit()

    def set_reading(self, **changes: Any) -> None:
        """Change options of `open_video`. If the picture changes, so must the predictions."""
        reading = self.settings.reading.model_copy(update=changes)
        if reading == self.settings.reading:
            return
        video = open_video(self.video.path, **reading.model_dump())
        update: dict[str, Any] = {"reading": reading}
        reordered = video.path.is_dir() and reading.numbered != self.settings.reading.numbered
        if video.shape != self.shape or reordered:
            stretch = video.shape[1] / self.shape[1]
            regions = tuple(
                region and region.stretched(stretch) for region in self.settings.regions
            )
            update |= {"run": None, "regions": regions}
        self._save(file=describe_video(video, self.file.fingerprint, self.path), **update)
        self.close()
        self._video = video
        self._forget()
        self.changed.emit()

    def start_run(self, run: Run) -> None:
        """Discard the predictions, unless `run` would make the same."""
        self.refresh()
        if not run.continues(self.settings.run):
            self._save(run=run)
            self._forget()
            self.changed.emit()

    def link_video(self, path: Path) -> None:
        """Say where the video is now. Its content must be the one that was analysed."""
        if fingerprint(path) != self.file.fingerprint:
            raise PupilError(
                f"{path}: this is not the video that {self.path.name} is the analysis of"
            )
        video = open_video(path.absolute(), **self.settings.reading.model_dump())
        if (len(video), video.shape) != (len(self), self.shape):
            raise PupilError(
                f"{path}: it now reads as {len(video)} frames of {video.shape[1]} x "
                f"{video.shape[0]}, not as it did for {self.path.name}"
            )
        self.close()
        self._video = video
        file = describe_video(video, self.file.fingerprint, self.path)
        if file != self.file:
            with suppress(PupilError):  # A read-only analysis can still be looked at.
                self._save(file=file)

    def _make_file(self) -> None:
        if not self._on_disk:
            self.store.create(self.file, self.settings)
            self._on_disk = True

    def _save(self, file: VideoFile | None = None, **changes: Any) -> None:
        settings = self.settings.model_copy(update=changes)
        self._make_file()
        self.store.save_settings(settings, *changes, file=file)
        self.settings, self.file = settings, file or self.file
        if "run" in changes:
            self.predictions = Predictions(self.store, len(self))

    def _commit(self, changes: Sequence[Change]) -> None:
        self._make_file()
        try:
            revision = self.store.apply(changes)
        except ConflictError:
            self.refresh()
            raise
        if revision != max(self._revision, 0) + 1:
            self.refresh()
            return
        self._revision = revision
        self.work.apply(changes)
        if any(_bears_on_trace(record) for c in changes for record in (c.before, c.after)):
            self._forget()
        self.changed.emit()


def _bears_on_trace(record: object) -> bool:
    limits = isinstance(record, Interval) and record.kind in ("window", "excluded")
    return limits or isinstance(record, Correction)
