"""What an exported picture or table may show of the patient."""

import re
from collections.abc import Mapping
from pathlib import Path

from numpy.typing import NDArray

from napari_pupil.errors import PupilError
from napari_pupil.geometry import Region

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def shown_name(name: str, study: Mapping[str, str], anonymous: bool) -> str:
    """The video's name, or in its place the study ID."""
    if not anonymous:
        return name
    if not study.get("study_id"):
        raise PupilError(
            f"{name}: it has no study ID to stand for its name; give it one in a study sheet"
        )
    return study["study_id"]


def file_stem(name: str, anonymous: bool) -> str:
    """A study ID is typed text, which must stay one name in one folder."""
    if not anonymous:
        return Path(name).stem
    stem = re.sub(r"[^\w+-]+", "_", name)[:100]
    return f"_{stem}" if _RESERVED_ON_WINDOWS.match(stem) else stem


def blacked_out(picture: NDArray, blackouts: tuple[Region, ...]) -> NDArray:
    """A full-size frame, changed in place."""
    for region in blackouts:
        picture[region.window] = 0
    return picture
