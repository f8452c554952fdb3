"""Write the sheets that people work from: a draft study sheet, and a validation sample."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pandas as pd
from natsort import natsorted

from napari_pupil.errors import PupilError
from napari_pupil.exams.track import NO_OWN_FRAME
from napari_pupil.export.files import write_keeping
from napari_pupil.storage.location import absolute_path
from napari_pupil.study.cohort import Cohort
from napari_pupil.study.discovery import find_videos
from napari_pupil.study.validation import SAMPLE_COLUMNS
from napari_pupil.video.ffmpeg.packets import open_container

_SIDE = re.compile(r"(?<![a-z])(right|left|od|os|r|l|eye0|eye1)(?![a-z])", re.IGNORECASE)
_RIGHT = ("right", "od", "r", "eye0")
_NUMBER = re.compile(r"\d+(?=\D*$)")
# Names that say a number is a part: `op_part2`, or a DVD recorder's `VTS_01_2`.
_PART = re.compile(r"((?<![a-z])(part|pt|teil|seg|segment|chapter)[\W_]*|vts_\d+_)$", re.IGNORECASE)
# A recorder that splits a file goes on within this time.
_FOLLOWS_S = 10


@dataclass(frozen=True)
class Group:
    """Files that may be one recording."""

    paths: tuple[Path, ...]
    paired: bool
    reason: str

    @property
    def question(self) -> str:
        """The question that settles it, to which the two `answers` are the choices."""
        names = [path.name for path in self.paths]
        if self.paired:
            return (
                f"Were {names[0]} (right eye) and {names[1]} (left eye) filmed at the same time, "
                "by two cameras in one light-reflex test? Two operations are separate recordings."
            )
        return f"Are {', '.join(names)} consecutive parts of one recording ({self.reason})?"

    @property
    def answers(self) -> tuple[str, str]:
        """The action that makes the files one recording, and the one that does not."""
        return "Pair them as one test" if self.paired else "Join them", "Keep them separate"


def suggest_groups(videos: Sequence[Path]) -> list[Group]:
    """Find the videos that are named as two eyes, or that look like consecutive parts."""
    sides, series = defaultdict(list), defaultdict(list)
    for video in natsorted(videos):
        sides[video.parent, _SIDE.sub("\0", video.name).casefold()].append(video)
    groups = []
    for pair in sides.values():
        is_right = [any(s.casefold() in _RIGHT for s in _SIDE.findall(path.name)) for path in pair]
        if sorted(is_right) == [False, True]:
            ordered = pair if is_right[0] else pair[::-1]
            groups.append(Group(tuple(ordered), True, "they are named for the two eyes"))
    paired = {path for group in groups for path in group.paths}
    for video in natsorted(set(videos) - paired):
        if _NUMBER.search(video.stem):
            series[video.parent, _NUMBER.sub("\0", video.stem), video.suffix].append(video)
    for files in series.values():
        current, reason = files[:1], ""
        for one, other in pairwise([*files, None]):
            why = _continues(one, other) if one and other else ""
            if not why and len(current) > 1:
                groups.append(Group(tuple(current), False, reason))
            if other is not None:
                current, reason = [*current, other] if why else [other], why
    return groups


def _continues(one: Path, other: Path) -> str:
    """Say why `other` looks like the next part of `one`, or nothing if it does not."""
    number = _NUMBER.search(other.stem)
    if number and _PART.search(other.stem[: number.start()]):
        return "they are named as parts"
    with suppress(PupilError, OSError), open_container(other) as container:
        seconds = (container.duration or 0) / av.time_base
        pause = other.stat().st_mtime - seconds - one.stat().st_mtime
        if seconds > 2 * _FOLLOWS_S and abs(pause) <= _FOLLOWS_S:
            return "each was started when the one before ended"
    return ""


def draft_sheet(
    folder: Path, out: Path, accepted_groups: Callable[[Group], bool] | Collection[Group] = ()
) -> list[Group]:
    """Write a study sheet with a row for each video, and return the suggested groups.

    Each suggested group that is in `accepted_groups`, or that it returns true for, gets one row.
    """
    if out.exists():
        raise PupilError(f"{out}: exists, and is kept; name another file")
    videos = natsorted(find_videos([folder]))
    groups = suggest_groups(videos)
    is_accepted = accepted_groups if callable(accepted_groups) else accepted_groups.__contains__
    accepted = [group for group in groups if is_accepted(group)]
    group_of = {path: group for group in groups for path in group.paths}

    def names(paths: Sequence[Path]) -> str:
        inside = out.absolute().parent
        base = inside if all(p.is_relative_to(inside) for p in paths) else absolute_path(folder)
        return " | ".join(path.relative_to(base).as_posix() for path in paths)

    rows: list[dict[str, str]] = []
    for video in videos:
        group = group_of.get(video)
        joined = group if group in accepted else None
        if joined and video != joined.paths[0]:
            continue
        suggestion = ""
        if group and not joined:
            paired = ", with paired yes" if group.paired else ""
            suggestion = f"{group.question} If so, use one row{paired}: {names(group.paths)}"
        rows.append(
            {
                "files": names(joined.paths if joined else [video]),
                "study_id": f"S{len(rows) + 1:03}",
            }
            | dict.fromkeys(("eye", "group", "limbus_mm"), "")
            | {"paired": "yes" if joined and joined.paired else "", "suggestion": suggestion}
        )
    write_keeping(pd.DataFrame(rows), out)
    return groups


def draw_frames(cohort: Cohort, count: int, seed: int, path: Path) -> int:
    """Write a sample of frames, spread evenly over the included recordings, and return its size.

    A frame is drawn whether or not the model measured it, or the sample would flatter the model.
    """
    if path.exists():
        raise PupilError(
            f"{path}: this study already has a sample. A sample is drawn once, so that it "
            "cannot be chosen by its result."
        )
    included = {m.summary.fingerprint: m for m in cohort.members if m.summary and not m.exclusion}
    if not included:
        raise PupilError(f"{path.parent}: no recording here is both analysed and included")
    rng, rows = np.random.default_rng(seed), []
    order = rng.permutation(sorted(included)).tolist()
    for place, fingerprint in enumerate(order[:count]):
        member, share = included[fingerprint], len(range(place, count, len(order)))
        tables = [track.frame_table for track in member.open().exam.tracks]
        open_eyes = np.argwhere(
            [
                ~t["excluded"] & (t["status"] != "blink") & (t["reason"] != NO_OWN_FRAME)
                for t in tables
            ]
        )
        for eye, frame in rng.permutation(open_eyes)[:share].tolist():
            # The letter keeps a spreadsheet from taking a fingerprint for a number.
            rows.append((member.folder.as_posix(), f"x{fingerprint}", frame, eye, seed))
    write_keeping(pd.DataFrame(rows, columns=["recording", *SAMPLE_COLUMNS]), path)
    return len(rows)
