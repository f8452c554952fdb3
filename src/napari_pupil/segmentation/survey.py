"""What a sample of a recording's frames shows about the number, place and size of its eyes."""

from dataclasses import dataclass

from napari_pupil.geometry import Region


@dataclass(frozen=True)
class Survey:
    """The result of `Segmenter.survey`. The default says nothing, which suits a single eye."""

    eye_px: float | None = None
    """The approximate diameter of the limbus, if the segmenter needs it to find the eye."""
    has_two_eyes: bool = False
    divide_x: int | None = None
    """The column midway between two eyes, if any frame showed two."""
    stretch: float = 1.0
    """The limbus's width / height, where the camera faces the eye and it should be about 1."""
    stereo_view: Region | None = None
    """The first of two views of the same eye, in 3D video."""
