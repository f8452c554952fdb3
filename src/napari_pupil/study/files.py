"""Find the recordings under the paths that a user names, and a results folder for each."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_pupil.errors import PupilError
from napari_pupil.storage.location import is_analysis
from napari_pupil.video import TIFF_SUFFIXES, VIDEO_SUFFIXES, is_tiff_stack, list_images

SHEET, RESULTS = "study.xlsx", "pupil_results"


def own_sheet(folder: Path) -> Path | None:
    """Return the study sheet that lies in a folder, if there is one."""
    return next((p for p in (folder / SHEET, folder / "study.csv") if p.is_file()), None)


def files_under(folder: Path) -> Iterator[Path]:
    """Yield every file except hidden ones, such as the `._` files that macOS leaves on shares."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts):
            yield path


def find_videos(paths: Sequence[Path]) -> dict[Path, Path]:
    """Map each recording under `paths` to the subfolder that it is in."""
    subfolders: dict[Path, Path] = {}
    # `resolve` would leave a link's folder.
    for path in (Path(os.path.abspath(path)) for path in paths):
        videos = [file for file in files_under(path) if is_video(file)] if path.is_dir() else []
        if path.is_dir() and not videos and not list_images(path):
            raise PupilError(f"{path}: there are no videos under this folder, and no frames in it")
        for video in videos or [path]:
            subfolders.setdefault(video, video.parent.relative_to(path) if videos else Path())
    return subfolders


def result_folders(subfolders: dict[Path, Path]) -> dict[Path, Path]:
    """Choose a folder of its own for each recording's results, within its subfolder."""

    def name(path: Path, detail: int) -> Path:
        whole = path.with_suffix("") if is_analysis(path) else path
        stem = whole.name if os.path.isdir(whole) or detail else whole.stem
        above = path.parent.parts[1:][-(detail - 1) :] if detail > 1 else ()
        return Path(*above, stem)

    # Videos that share a stem get their extension; then, if need be, the folders above them.
    detail = dict.fromkeys(subfolders, 0)
    for _ in range(max((len(path.parts) for path in subfolders), default=0) + 1):
        names = {path: subfolders[path] / name(path, detail[path]) for path in subfolders}
        uses = Counter(str(folder).casefold() for folder in names.values())
        for path, folder in names.items():
            detail[path] += uses[str(folder).casefold()] > 1
        if len(uses) == len(names):
            break
    return names


def is_video(file: Path) -> bool:
    """Tell whether a file is a recording. An overlay video in a results folder is not."""
    if file.name.startswith("overlay") and file.with_name("summary.json").is_file():
        return False
    suffix = file.suffix.lower()
    return suffix in VIDEO_SUFFIXES or (suffix in TIFF_SUFFIXES and is_tiff_stack(file))


def is_study_folder(path: Path) -> bool:
    """Tell a folder of recordings, analyses or results from a folder of one video's frames."""
    if not path.is_dir():
        return False
    return not list_images(path) or any(
        is_video(f) or is_analysis(f) or f.name == "cohort.csv" for f in files_under(path)
    )
