"""The analysis of one recording, with its public ways of editing."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_pupil.analysis.edits import (
    annotations,
    corrections,
    importing,
    other_files,
    propagation,
    raters,
)
from napari_pupil.analysis.eyes import Eyes
from napari_pupil.analysis.file import AnalysisFile
from napari_pupil.analysis.history import Edit
from napari_pupil.errors import PupilError, count_of
from napari_pupil.exams import Exam
from napari_pupil.exams.endpoints import DETECTOR
from napari_pupil.presets import Preset
from napari_pupil.reactions import Reaction
from napari_pupil.storage.backups import Backup
from napari_pupil.storage.human_edits import HumanEdits
from napari_pupil.storage.predictions import Predictions
from napari_pupil.storage.recording import Recording
from napari_pupil.storage.records import Interval, IntervalKind
from napari_pupil.storage.settings import Settings
from napari_pupil.video import Video

ReactionRow = Hashable | pd.Series | Mapping[str, Any]


class Analysis:
    """One recording's predictions, settings and human work. Layers and tables are views of it.

    Get one from `analyze` or `open_analysis`. There is nothing to save: every edit is in the
    `.pupil` file, and in a backup, when its method returns. Reading never changes the file.

    Use an analysis from one thread. Other threads and programs write to the file, and `refresh`
    takes in what they wrote.

    Attributes
    ----------
    file, recording, settings, predictions, edits, eyes, preset, exam
        Its parts, which the viewer and the commands work with. What they offer may change from
        one version to the next.
    """

    def __init__(self, file: AnalysisFile) -> None:
        self.file = file
        self._exam: Exam | None = None
        self._exam_version = self._tracks_version = self._uncorrected_version = -1

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        run, analysed = self.settings.run, int(self.predictions.analysed.sum())
        parts = [
            *([run.preset] if run else []),
            f"{analysed:,} of {count_of(len(self), 'frame')} analysed",
            count_of(len(self.edits.intervals), "annotation"),
            count_of(len(self.edits.corrections), "correction"),
        ]
        return f"<Analysis of {self.name!r}: {', '.join(parts)}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the video file. The analysis can still be used."""
        self.file.close_video()

    def refresh(self) -> None:
        """Take in what a running analysis, or another program, has written since."""
        self.file.refresh()

    # Its parts

    @property
    def recording(self) -> Recording:
        """The video files, as they were when analysed."""
        return self.file.recording

    @property
    def settings(self) -> Settings:
        """The stored options."""
        return self.file.settings

    @property
    def predictions(self) -> Predictions:
        """The model's discs."""
        return self.file.predictions

    @property
    def edits(self) -> HumanEdits:
        """The human work."""
        return self.file.edits

    @property
    def eyes(self) -> Eyes:
        """Each eye's region, side and discs."""
        return self.file.eyes

    @property
    def preset(self) -> Preset:
        """The kind of video."""
        return self.file.preset

    @property
    def exam(self) -> Exam:
        """The preset's exam, which gives the tables, endpoints and plots."""
        file = self.file
        if self._exam is None or self._exam_version != file.version:
            earlier = self._exam.tracks if self._exam else []
            same_tracks = self._tracks_version == file.tracks_version
            self._exam = self.preset.exam(file.sources, earlier if same_tracks else None)
            if self._uncorrected_version == file.uncorrected_version:
                for track, before in zip(self._exam.tracks, earlier, strict=False):
                    track.keep_uncorrected(before)
            self._exam_version, self._tracks_version = file.version, file.tracks_version
            self._uncorrected_version = file.uncorrected_version
        return self._exam

    # What it says

    @property
    def name(self) -> str:
        """The name of the video, or of the first one if there are several."""
        return self.file.name

    @property
    def path(self) -> Path:
        """The `.pupil` file. It is created at the first change."""
        return self.file.path

    @property
    def times(self) -> NDArray[np.float64]:
        """The time of each frame, in seconds."""
        return self.recording.times

    @property
    def video(self) -> Video:
        """The frames. The video is opened on first use, since the tables do not need it."""
        return self.file.video

    def labels(self, frame: int) -> NDArray[np.uint8]:
        """Return a frame's masks as a new label image.

        Parameters
        ----------
        frame
            The frame's number, from 0.

        Returns
        -------
        numpy.ndarray
            0 other, 1 iris and 2 pupil; 3 and 4 for a second eye, on the picture's right.
        """
        return self.eyes.all_labels(frame)

    @property
    def measurements(self) -> pd.DataFrame:
        """The table ``measurements.csv``, with a row for each frame and eye."""
        return self.exam.measurements

    @property
    def reactions(self) -> pd.DataFrame:
        """The table ``reactions.csv``. A rejected detection stays in it, with `counted` false."""
        return self.exam.reactions

    @property
    def annotations(self) -> pd.DataFrame:
        """The table ``annotations.csv``, with every interval that people marked."""
        return self.exam.annotations

    def counted_reactions(self, reactions_by: str = DETECTOR) -> pd.DataFrame | None:
        """Return the reactions that count in endpoints and figures.

        Parameters
        ----------
        reactions_by
            "detector", "consensus", or a rater's name.

        Returns
        -------
        pandas.DataFrame or None
            Those inside the window, outside the exclusions, and not rejected. None if they are
            not known, as when that rater has not looked at the recording.
        """
        return self.exam.counted_reactions(reactions_by)[0]

    @property
    def stimuli(self) -> pd.DataFrame:
        """The table ``stimuli.csv``, for a light-reflex video."""
        return self._exam_table("stimuli")

    @property
    def reflexes(self) -> pd.DataFrame:
        """The table ``reflexes.csv``, for a light-reflex video."""
        return self._exam_table("reflexes")

    @property
    def conditions(self) -> pd.DataFrame:
        """The table ``conditions.csv``, for a light-reflex video."""
        return self._exam_table("conditions")

    @property
    def blinks(self) -> pd.DataFrame:
        """The table ``blinks.csv``, for a light-reflex video."""
        return self._exam_table("blinks")

    @property
    def pupillometry(self) -> Any:
        """A light-reflex video's exam, with `rapd`, `rapd_log_units` and `pupil_difference`."""
        return self.exam

    def _exam_table(self, name: str) -> pd.DataFrame:
        if name not in (tables := self.exam.tables()):
            raise PupilError(f"{self.name}: {self.preset.title} has no {name}")
        return tables[name]

    # Editing

    def annotate(
        self,
        start_frame: int,
        end_frame: int,
        *,
        rater: str,
        kind: IntervalKind = "reaction",
        direction: Literal["", "constriction", "dilation"] = "",
        strength: Literal["", "weak", "medium", "strong"] = "",
        unclear: bool = False,
        name: str = "",
        note: str = "",
        blind: bool = False,
    ) -> Interval:
        """Mark an interval.

        Parameters
        ----------
        start_frame, end_frame
            Its first and last frame, both inclusive.
        rater
            Who marked it.
        kind
            "reaction", "window", "excluded", "phase", "landmark", "blink" or "stimulus".
        direction, strength
            Of a reaction. Unless it is marked blind, an empty one is taken from the curve.
        unclear
            Whether the reaction is hard to see.
        name
            The name of a phase or a landmark, the reason for an exclusion, or the eye that is lit.
        note
            Any text.
        blind
            Whether it was marked without seeing the model's results or other raters' marks.

        Returns
        -------
        Interval
            The stored record.
        """
        return annotations.annotate(
            self,
            start_frame,
            end_frame,
            raters.check_name(self.file, rater),
            kind=kind,
            direction=direction,
            strength=strength,
            unclear=unclear,
            name=name,
            note=note,
            origin="blind" if blind else "unblinded",
        )

    def accept(self, row: ReactionRow, *, rater: str) -> None:
        """Accept a detection, which also makes it one of the rater's annotations.

        Parameters
        ----------
        row
            A row of `reactions`, or its index.
        rater
            Who accepts it.
        """
        rater = raters.check_name(self.file, rater)
        annotations.set_verdict(self, self._detection(row), True, rater)

    def reject(self, row: ReactionRow, *, rater: str) -> None:
        """Reject a detection, so that it no longer counts.

        Parameters
        ----------
        row
            A row of `reactions`, or its index.
        rater
            Who rejects it.
        """
        rater = raters.check_name(self.file, rater)
        annotations.set_verdict(self, self._detection(row), False, rater)

    def _detection(self, row: Any) -> Reaction:
        if isinstance(row, int | np.integer):
            table = self.reactions
            if not 0 <= row < len(table):
                raise PupilError(f"{self.name}: `reactions` has no row {row}; it has {len(table)}")
            row = table.iloc[int(row)]
        values = row._asdict() if isinstance(row, tuple) else row  # type: ignore[attr-defined]
        named = [track for track in self.exam.tracks if track.name == values.get("eye")]
        for reaction in (
            found for track in named or self.exam.tracks for found in track.detection.reactions
        ):
            if all(
                values[n] == vars(reaction)[n] for n in ("start_frame", "end_frame", "direction")
            ):
                return reaction
        raise PupilError(f"{self.name}: that row is not one of its present `reactions`")

    def correct(self, frame: int, labels: ArrayLike, *, rater: str) -> None:
        """Replace a frame's masks, which makes it a keyframe.

        Only a disc whose pixels differ is changed. Any frames that it was carried to follow.

        Parameters
        ----------
        frame
            The frame's number, from 0.
        labels
            A label image of the frame's size, as `labels` returns it: 0 other, 1 iris and 2 pupil;
            3 and 4 for a second eye. Draw whole discs. One that equals the prediction marks the
            frame as checked.
        rater
            Who corrected it.
        """
        rater = raters.check_name(self.file, rater)
        if not corrections.paint(self.file, frame, np.asarray(labels), rater):
            corrections.confirm_frame(self.file, frame, rater)

    def propagate(
        self, frame: int, stop_frame: int, *, rater: str, eye: str | None = None
    ) -> list[int]:
        """Carry what was changed in a keyframe forwards or backwards, as one step to undo.

        A disc that was not changed stays as it is. It stops early at another keyframe of the same
        disc, or where it has to track the eye and loses it.

        Parameters
        ----------
        frame
            A frame that was corrected or checked.
        stop_frame
            The last frame to carry it to, which may be before `frame`.
        rater
            Who asks for it.
        eye
            Of two eyes, "right" or "left". By default, each that has a keyframe there.

        Returns
        -------
        list of int
            The frames that now have the status "tracked", in order.
        """
        rater, direction = raters.check_name(self.file, rater), 1 if stop_frame >= frame else -1
        if eye not in (None, *self.eyes.names):
            raise PupilError(f"{self.name}: it has no {eye} eye")
        named = [index for index, name in enumerate(self.eyes.names) if eye in (None, name)]
        drawn = [index for index in named if propagation.is_keyframe(self.file, frame, index)]
        results = {
            index: propagation.carry(
                self.file, int(frame), direction, rater, int(stop_frame), index
            )
            for index in drawn or named[:1]
        }
        propagation.store_carried(self.file, list(results.values()), rater)
        frames = set[int]()
        for index, carried in results.items():
            first, last = sorted((carried.keyframe, carried.last_frame))
            statuses = self.exam.tracks[index].frame_table.loc[first:last, "status"]
            frames.update(statuses.index[statuses == "tracked"].tolist())
        return sorted(frames)

    def import_annotations(
        self,
        path: str | os.PathLike[str],
        *,
        rater: str | None = None,
        labels: Mapping[str, str] | None = None,
        observation: str | None = None,
        time_offset_s: float | None = None,
    ) -> int:
        """Add the intervals in another file, as one step that can be undone.

        Parameters
        ----------
        path
            A CSV or XLSX table, a BORIS export, an ELAN file, or a `.pupil` file of this video.
        rater
            Whose marks they are, where the file does not say.
        labels
            The meaning of each label that is not a known term, such as
            ``{"PR": "constriction", "blur": "ignore"}``.
        observation
            Which observation to take, if the file holds several of this video.
        time_offset_s
            The time offset of a BORIS observation, if its export leaves that out.

        Returns
        -------
        int
            How many intervals were new.

        Raises
        ------
        PupilError
            If anything would have to be guessed, such as which version to keep of a mark that you
            and a colleague have both changed. Nothing is imported then.
        """
        return importing.import_annotations(
            self.file,
            Path(path),
            rater=rater,
            labels=labels,
            observation=observation,
            time_offset_s=time_offset_s,
        )

    def undo(self, *, rater: str | None = None) -> Edit | None:
        """Undo a rater's last edit or change of settings. Nobody else's is touched.

        Parameters
        ----------
        rater
            By default, whoever made the latest edit through this object.

        Returns
        -------
        Edit or None
            What was undone, with its `label` and `frame`; None if there is nothing to undo.
        """
        return self.file.undo(rater)

    def redo(self, *, rater: str | None = None) -> Edit | None:
        """Make the last edit that a rater undid again.

        Parameters
        ----------
        rater
            By default, whoever made the latest edit through this object.

        Returns
        -------
        Edit or None
            What was redone; None if there is nothing to redo.
        """
        return self.file.redo(rater)

    def rename_rater(self, old: str, new: str) -> int:
        """Give all of a rater's work another name. If that name exists, the two are merged.

        Parameters
        ----------
        old, new
            The two names.

        Returns
        -------
        int
            How many records were renamed.
        """
        return raters.rename(self.file, old, new)

    def backups(self) -> list[Backup]:
        """List the automatic backups of this analysis's human work, with the newest first."""
        return self.file.copies.backups()

    def restore(self, backup: Backup) -> int:
        """Bring back what a backup has and this analysis lacks, as one step that can be undone.

        If the file is older than the backup, it is brought up to date. Whatever was changed here
        since stays as it is.

        Parameters
        ----------
        backup
            One of `backups`.

        Returns
        -------
        int
            How many records were brought back.
        """
        return other_files.restore(self.file, backup)
