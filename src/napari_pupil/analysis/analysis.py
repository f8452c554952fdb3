"""The analysis of one recording, with its public ways of editing."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_pupil.analysis.edits import annotations, corrections, other_files, propagation, raters
from napari_pupil.analysis.stored import StoredAnalysis
from napari_pupil.errors import PupilError
from napari_pupil.reactions import Reaction
from napari_pupil.storage.backups import Backup, list_backups
from napari_pupil.storage.records import Interval, IntervalKind
from napari_pupil.wording import count_of

ReactionRow = Hashable | pd.Series | Mapping[str, Any]


class Analysis(StoredAnalysis):
    """One recording's predictions, settings and human work. Layers and tables are views of it.

    Get one from `analyze` or `open_analysis`. There is nothing to save: every edit is in the
    `.pupil` file, and in a backup, when its method returns. Reading never changes the file.

    Use an analysis from one thread. Other threads and programs write to the file, and `refresh`
    takes in what they wrote.
    """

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
        self._link.close()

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
            raters.check_name(self, rater),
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
        annotations.set_verdict(self, self._detection(row), True, raters.check_name(self, rater))

    def reject(self, row: ReactionRow, *, rater: str) -> None:
        """Reject a detection, so that it no longer counts.

        Parameters
        ----------
        row
            A row of `reactions`, or its index.
        rater
            Who rejects it.
        """
        annotations.set_verdict(self, self._detection(row), False, raters.check_name(self, rater))

    def _detection(self, row: Any) -> Reaction:
        if isinstance(row, int | np.integer):
            table = self.reactions
            if not 0 <= row < len(table):
                raise PupilError(f"{self.name}: `reactions` has no row {row}; it has {len(table)}")
            row = table.iloc[int(row)]
        values = row._asdict() if isinstance(row, tuple) else row  # type: ignore[attr-defined]
        for reaction in (found for track in self.tracks for found in track.detection.reactions):
            if all(
                values[n] == vars(reaction)[n] for n in ("start_frame", "end_frame", "direction")
            ):
                return reaction
        raise PupilError(f"{self.name}: that row is not one of its present `reactions`")

    def correct(self, frame: int, labels: ArrayLike, *, rater: str) -> None:
        """Replace a frame's masks, which makes it a keyframe.

        Any frames that were tracked from this one are tracked again.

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
        rater = raters.check_name(self, rater)
        if not corrections.paint(self, frame, np.asarray(labels), rater):
            corrections.confirm_frame(self, frame, rater)
        elif runs := propagation.outdated_runs(self, edit := self.history.undo_stack[-1]):
            propagation.store_carried(self, propagation.carry_again(self, runs), rater, edit)

    def propagate(
        self, frame: int, stop_frame: int, *, rater: str, eye: str | None = None
    ) -> list[int]:
        """Carry a keyframe forwards or backwards by tracking, as one step that can be undone.

        It stops early at a frame that someone drew or checked, or where it loses the eye.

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
        rater, direction = raters.check_name(self, rater), 1 if stop_frame >= frame else -1
        if eye not in (None, *self.eye_names):
            raise PupilError(f"{self.name}: it has no {eye} eye")
        named = [index for index, name in enumerate(self.eye_names) if eye in (None, name)]
        drawn = [index for index in named if propagation.is_keyframe(self, frame, index)]
        results = [
            propagation.carry(self, int(frame), direction, int(stop_frame), index)
            for index in drawn or named[:1]
        ]
        propagation.store_carried(self, results, rater)
        return sorted({tracked for carried in results for tracked in carried.eyes})

    def import_annotations(
        self,
        path: str | os.PathLike[str],
        *,
        rater: str | None = None,
        labels: Mapping[str, str] | None = None,
        observation: str | None = None,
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

        Returns
        -------
        int
            How many intervals were new.

        Raises
        ------
        PupilError
            If anything would have to be guessed. Nothing is imported then.
        """
        from napari_pupil.formats.annotations import import_annotations

        return import_annotations(
            self, Path(path), rater=rater, labels=labels, observation=observation
        )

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
        return raters.rename(self, old, new)

    def backups(self) -> list[Backup]:
        """List the automatic backups of this recording's human work, with the newest first."""
        return list_backups(self.recording.fingerprint)

    def restore(self, backup: Backup) -> int:
        """Bring back what a backup has and this analysis lacks. Nothing is removed or replaced.

        Parameters
        ----------
        backup
            One of `backups`.

        Returns
        -------
        int
            How many records were brought back.
        """
        return other_files.restore(self, backup)
