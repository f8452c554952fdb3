"""Detector settings as a JSON file, which `tune` writes and `analyze` and the dock read."""

import json
from pathlib import Path
from typing import Any

from napari_pupil.errors import PupilError
from napari_pupil.formats.writing import keep_if_different
from napari_pupil.reactions import DetectorSettings
from napari_pupil.saving import replacing


def write_settings(settings: DetectorSettings, path: Path) -> list[Path]:
    """Write detector settings as JSON.

    Parameters
    ----------
    settings
        The settings.
    path
        The file to write.

    Returns
    -------
    list of Path
        The new name of a file with different settings that was in the way, if there was one.
    """
    with replacing(path) as partial:
        partial.write_text(settings.model_dump_json(indent=2) + "\n", encoding="utf-8")
        return keep_if_different(path, partial)


def read_settings(path: Path) -> dict[str, Any]:
    """Read and validate a settings file.

    Parameters
    ----------
    path
        A JSON object with any fields of `DetectorSettings`.

    Returns
    -------
    dict
        Only the fields that the file gives, for `resolve_detector_options`.
    """
    try:
        given = json.loads(path.read_bytes())
        DetectorSettings().changed(**given)
    except OSError as error:
        raise PupilError(f"{path}: {error.strerror}") from error
    except (ValueError, TypeError, PupilError) as error:
        raise PupilError(f"{path}: not a file of detector settings ({error})") from error
    return dict(given)
