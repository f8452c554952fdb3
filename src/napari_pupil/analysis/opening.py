"""Get the analysis of a video, or open a `.pupil` file."""

import os
from pathlib import Path

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.location import describe_video, is_analysis, locate_analysis
from napari_pupil.analysis.settings import Reading, Settings
from napari_pupil.analysis.store import Store
from napari_pupil.errors import PupilError
from napari_pupil.video import fingerprint, open_video

AnyPath = str | os.PathLike[str]


def open_analysis(
    path: AnyPath,
    *,
    store: AnyPath | None = None,
    fps: float | None = None,
    numbered: bool | None = None,
    aspect_ratio: float | None = None,
) -> Analysis:
    """Open a `.pupil` file, or the analysis of a video, which is empty if it has none yet.

    Parameters
    ----------
    path
        A `.pupil` file, a video, a TIFF stack or a folder of frames.
    store
        The folder that holds analyses, if they are not beside their videos.
    fps, numbered, aspect_ratio
        As for `open_video`. An option that is not given stays as it is stored.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would leave a link's folder)
    options = {"fps": fps, "numbered": numbered, "aspect_ratio": aspect_ratio}
    given = {name: value for name, value in options.items() if value is not None}
    if is_analysis(path):
        analysis = _open_file(Store(path))
    else:
        content = fingerprint(path)
        kept = Store(
            locate_analysis(path, content, None if store is None else Path(store).absolute())
        )
        if not kept.exists():
            reading = Reading().model_copy(update=given)
            video = open_video(path, **reading.model_dump())
            file = describe_video(video, content, kept.path)
            return Analysis(kept, file, Settings(reading=reading), video)
        analysis = _open_file(kept)
        if analysis.file.fingerprint != content:
            raise PupilError(
                f"{kept.path}: this is the analysis of a different video than {path.name} is now, "
                "and was left as it is; move or rename it to start a new one"
            )
        analysis.link_video(path)
    analysis.set_reading(**given)
    return analysis


def _open_file(store: Store) -> Analysis:
    store.verify()
    return Analysis(store, *store.header())
