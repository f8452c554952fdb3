"""TIFF stacks: plain, ImageJ and OME."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPage, TiffPageSeries

from napari_pupil.errors import PupilError
from napari_pupil.video.base import cut_short_note
from napari_pupil.video.images.sequence import ImageSequence
from napari_pupil.video.images.still import IMAGE_ERRORS, tiff_pixels
from napari_pupil.video.images.tiff_times import stated_times
from napari_pupil.video.limits import check_frames

_AXIS_NAMES = {"T": "frames", "Z": "slices", "C": "channels"}
# ImageJ's own limit. Beyond it they are frames: tifffile labels a stack as channels by default.
_MAX_CHANNELS = 7


def is_tiff_stack(path: str | os.PathLike[str]) -> bool:
    """Tell whether a file is a TIFF that holds more than one image, thumbnails aside."""
    with suppress(*IMAGE_ERRORS), TiffFile(path) as tiff:
        if any(not page.aspage().is_reduced for page in islice(tiff.pages, 1, 3)):
            return True
        return _imagej_count(tiff) > 1 or bool(_stack_axes(tiff.series[0]))
    return False


class TiffStack(ImageSequence):
    """The frames of a TIFF file, at the times that its metadata gives or else at `fps`."""

    def __init__(self, path: Path, fps: float | None, aspect_ratio: float | None):
        self.path = path
        try:
            with TiffFile(path) as tiff:
                series = _all_series(tiff)
                _check_axes(path, tiff, series)
                stated_count, is_cut = self._locate_frames(tiff, series)
                count = len(self._offsets)
                if max(count, stated_count) < 2 and not is_cut:
                    raise PupilError(f"{path.name}: a still image, not a video")
                times = np.arange(count) / fps if fps else stated_times(path, tiff, count)
        except IMAGE_ERRORS as error:
            raise PupilError(f"{path.name}: not a TIFF file, or a damaged one") from error
        # A cut may have fallen inside the pixels of the last page that is listed.
        while count > 1 and self._pixels(count - 1) is None:
            count -= 1
        self.lost_frames = max(stated_count - count, 0)
        if is_cut or self.lost_frames:
            self.notes = (cut_short_note(path, count, self.lost_frames),)
        super().__init__(path, times[:count], aspect_ratio)

    def _locate_frames(self, tiff: TiffFile, series: list[TiffPageSeries]) -> tuple[int, bool]:
        """Find each frame's offset. Return the stated number of frames, and whether it is cut."""
        first, only = tiff.pages.first, series[0] if len(series) == 1 else None
        count = _imagej_count(tiff)
        if only is not None and only.kind not in ("generic", "uniform"):
            count = math.prod(_stack_axes(only).values())
        check_frames(self.path, max(count, len(tiff.pages)))
        is_cut = _chain_breaks_off(tiff)
        # ImageJ stores frames back to back and lists them afterwards. The list is absent if the
        # file is cut short or over 4 GB.
        is_unlisted = tiff.is_imagej and count > len(tiff.pages)
        is_contiguous = count > 1 and only is not None and only.kind != "ome" and only.dataoffset
        self._back_to_back = first.is_final and bool(is_unlisted or is_contiguous)
        self._offsets: Sequence[int]
        if self._back_to_back:
            end = tiff.filehandle.size - first.nbytes + 1
            self._offsets = range(first.dataoffsets[0], end, first.nbytes)[:count]
            return count, len(self._offsets) < count
        if only is not None and only.kind == "ome":
            if only.is_multifile or only[0] is None:
                raise PupilError(
                    f"{self.path.name}: the stack is spread over several files; save it as one"
                )
            # The metadata says which page is which frame. 0 stands for a frame that is absent.
            self._offsets = [0 if page is None else page.offset for page in only]
            return count, False
        self._offsets = _page_offsets(tiff)
        return count if is_cut else max(count, len(self._offsets)), is_cut

    def _decode(self, index: int) -> NDArray:
        if not self._offsets[index]:
            raise LookupError(f"frame {index} is absent")
        with TiffFile(self.path) as tiff:
            tiff.filehandle.seek(self._offsets[index])
            if not self._back_to_back:
                return tiff_pixels(self.path, TiffPage(tiff, index))
            first = tiff.pages.first
            samples = tiff.filehandle.read_array(
                np.dtype(first.dtype).newbyteorder(tiff.byteorder), first.size
            )
            return tiff_pixels(self.path, first, samples)


def _all_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """List the file's images and stacks. There are none if damage stops tifffile grouping them."""
    with suppress(*IMAGE_ERRORS):
        return [series for series in tiff.series if not series.keyframe.is_reduced]
    return []


def _stack_axes(series: TiffPageSeries) -> dict[str, int]:
    """Return the name and length of each axis along which a series has several pages."""
    axes: dict[str, int] = {}
    for number, (axis, length) in enumerate(zip(series.axes, series.shape, strict=True), 1):
        if length > 1 and math.prod(axes.values()) * series.keyframe.size < series.size:
            axes[_AXIS_NAMES.get(axis, f"along axis {number}")] = length
    return axes


def _imagej_count(tiff: TiffFile) -> int:
    """Return the number of images that ImageJ's metadata states, or 0."""
    return int((tiff.imagej_metadata or {}).get("images", 0))


def _check_axes(path: Path, tiff: TiffFile, series: list[TiffPageSeries]) -> None:
    """Refuse a file whose pages are not one sequence of frames."""
    if ".ome." in path.name.lower() and not tiff.is_ome:
        raise PupilError(
            f"{path.name}: the OME metadata that tells frames from channels is missing; "
            "the file may have been cut short"
        )
    stacks = [axes for axes in map(_stack_axes, series) if axes]
    if tiff.is_ome and len(stacks) > 1:
        raise PupilError(f"{path.name}: it holds {len(stacks)} stacks; save one of them by itself")
    if tiff.is_imagej and all(each.kind == "generic" for each in series):
        # tifffile sets the axes of a cut file aside.
        imagej = tiff.imagej_metadata or {}
        stacks = [{name: imagej[name] for name in _AXIS_NAMES.values() if imagej.get(name, 1) > 1}]
    for axes in stacks:
        if len(axes) > 1 or 1 < axes.get("channels", 1) <= _MAX_CHANNELS:
            lengths = " and ".join(f"{length} {name}" for name, length in axes.items())
            raise PupilError(
                f"{path.name}: a hyperstack of {lengths}; "
                "save one channel and one slice over time as a stack of its own"
            )


def _page_offsets(tiff: TiffFile) -> list[int]:
    """List the pages that are not thumbnails, up to any that is cut off."""
    offsets = []
    with suppress(*IMAGE_ERRORS):
        for page in tiff.pages:
            if not (isinstance(page, TiffPage) and page.is_reduced):
                offsets.append(page.offset)
    return offsets


def _chain_breaks_off(tiff: TiffFile) -> bool:
    """Tell whether the chain of pages lacks the offset of zero that should end it."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    size = tiff.tiff.offsetsize
    return tiff.filehandle.read(size) != bytes(size)
