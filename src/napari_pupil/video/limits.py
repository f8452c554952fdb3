"""Limits on recordings and pictures, which are checked before anything is decoded."""

from pathlib import Path

from napari_pupil.errors import PupilError

# Over nine hours at 60 fps.
MAX_FRAMES = 2_000_000
# 8K video has 33 million, and a still from a large camera 60 million.
MAX_PIXELS = 80_000_000
MAX_SIDE = 16_384
MIN_FPS, MAX_FPS = 0.001, 100_000


def check_frames(path: Path, count: int) -> None:
    """Refuse a recording with too many frames."""
    if count > MAX_FRAMES:
        raise PupilError(f"{path.name}: a recording may have {MAX_FRAMES:,} frames at most")


def check_size(path: Path, height: int, width: int) -> None:
    """Refuse a picture with too many pixels."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise too_large(path)


def too_large(path: Path) -> PupilError:
    """Make the error for a picture with too many pixels."""
    return PupilError(
        f"{path.name}: a picture may have {MAX_PIXELS // 10**6} million pixels at most, "
        f"and {MAX_SIDE:,} on a side"
    )
