"""Tell surgical pictures from infrared ones."""

from typing import cast, get_args

from napari_pupil.errors import PupilError
from napari_pupil.segmentation.model_file import Preset

PRESETS: tuple[Preset, ...] = get_args(Preset)


def parse_preset(text: str | None) -> Preset | None:
    """None for `auto`."""
    name = (text or "auto").strip().lower()
    if name not in ("auto", *PRESETS):
        raise PupilError(f"preset {text}: give auto, surgery or infrared")
    return None if name == "auto" else cast(Preset, name)
