"""Get the analysis of a recording, or open a `.pupil` file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import PupilError
from napari_pupil.storage.human_edits import Edit
from napari_pupil.storage.location import describe_video, is_analysis, locate_analysis
from napari_pupil.storage.recording import fingerprint_of
from napari_pupil.storage.records import Change, Record, new_id
from napari_pupil.storage.settings import Settings, VideoOptions
from napari_pupil.storage.store import Store
from napari_pupil.video import fingerprint, open_video

AnyPath = str | os.PathLike[str]


def open_analysis(
    path: AnyPath | Sequence[AnyPath],
    *,
    store: AnyPath | None = None,
    fps: float | None = None,
    numbered: bool | None = None,
    aspect_ratio: float | None = None,
    paired: bool = False,
) -> Analysis:
    """Open a `.pupil` file, or the analysis of a recording, which is empty if it has none yet.

    Parameters
    ----------
    path
        A `.pupil` file, a video, a TIFF stack or a folder of frames; or a recording's files.
    store
        The folder that holds analyses, if they are not beside their videos.
    fps, numbered, aspect_ratio, paired
        As for `open_video`. An option that is not given stays as it is stored.
    """
    # `resolve` would leave a link's folder.
    given_paths = [path] if isinstance(path, str | os.PathLike) else path
    paths = [Path(os.path.abspath(each)) for each in given_paths]
    options = {"fps": fps, "numbered": numbered, "aspect_ratio": aspect_ratio}
    given = {name: value for name, value in options.items() if value is not None}
    if len(paths) == 1 and is_analysis(paths[0]):
        analysis = _open_file(Store(paths[0]))
    else:
        contents = [fingerprint(each) for each in paths]
        if len(set(contents)) < len(contents):
            raise PupilError(f"{paths[0].name}: the same video is named twice in one recording")
        kept = find_analysis(paths, contents, store)
        if not kept.exists():
            reading = VideoOptions(paired=paired).model_copy(update=given)
            video = open_video(paths, **reading.model_dump())
            recording = describe_video(video, contents, kept.path)
            analysis = Analysis(kept, recording, Settings(reading=reading), video)
            if recording.parts is not None:
                _take_over_work(
                    analysis,
                    [find_analysis([p], [c], store) for p, c in zip(paths, contents, strict=True)],
                )
            return analysis
        analysis = _open_file(kept)
        if (analysis.recording.fingerprint, analysis.recording.paired) != (
            fingerprint_of(contents),
            paired,
        ):
            raise PupilError(
                f"{kept.path}: this is the analysis of a different video than {paths[0].name} is "
                "now, and was left as it is; move or rename it to start a new one"
            )
        analysis.link_video(paths, contents)
    analysis.set_reading(**given)
    return analysis


def find_analysis(paths: Sequence[Path], contents: Sequence[str], store: AnyPath | None) -> Store:
    """Where a recording's analysis is, or will be. Of three files it is `first.mp4+2.pupil`."""
    named = paths[0] if len(paths) == 1 else paths[0].with_name(f"{paths[0].name}+{len(paths) - 1}")
    folder = None if store is None else Path(store).absolute()
    return Store(locate_analysis(named, fingerprint_of(contents), folder))


def _open_file(store: Store) -> Analysis:
    store.verify()
    return Analysis(store, *store.header())


def _take_over_work(joined: Analysis, singles: Sequence[Store]) -> None:
    """Copy in what people did on each file before the files were joined."""
    records: list[Record] = []
    start = 0
    for store, file in zip(singles, joined.recording.files, strict=True):
        single = _open_file(store) if store.exists() else None
        if single and (single.recording.fingerprint, len(single)) == (
            file.fingerprint,
            len(file.times),
        ):
            records += [
                replace(c, frame=c.frame + start) for c in single.edits.corrections.values()
            ]
            records += [
                replace(
                    i, id=new_id(), start_frame=i.start_frame + start, end_frame=i.end_frame + start
                )
                for i in single.edits.marked()
                # One file's window would exclude all the others.
                if i.kind != "window"
            ]
        start += len(file.times)
    joined.history.do(Edit("work on the single files", None, [Change(None, r) for r in records]))
