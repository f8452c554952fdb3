"""Frames with their outlines drawn in, as stills and as videos."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from napari_pupil.analysis import Analysis
from napari_pupil.errors import Progress
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.export import colours
from napari_pupil.export.anonymisation import NAMED, Sharing
from napari_pupil.export.files import write_files
from napari_pupil.export.masking import FrameMask, picture_source
from napari_pupil.export.video import write_video
from napari_pupil.video import UnreadableFrameError

# A reaction is only seen against what came before and after.
_MARGIN_S = 1.0
_MIN_VIDEO_HEIGHT, _MAX_VIDEO_HEIGHT = 360, 720


class Outliner:
    """Blacks out a recording's frames, scales them to `height`, and draws the outlines in.

    It draws straight into arrays. Converting each frame to a Pillow image and back would take half
    as long as encoding it.
    """

    def __init__(self, analysis: Analysis, sharing: Sharing, height: int) -> None:
        self._analysis, self._mask = analysis, FrameMask(analysis, sharing)
        width = 2 * round(analysis.recording.shape[1] * height / analysis.recording.shape[0] / 2)
        self._shape = height, max(width, 2)
        self._blinks = [
            track.frame_table["status"].to_numpy() == "blink" for track in analysis.exam.tracks
        ]

    def scan(self, first: int, stop: int) -> Generator[NDArray, None, None]:
        """Read frames in order, and outline them."""
        # Anything is blacked out at full size, so that nothing bleeds through.
        shape = None if self._mask.hides_anything else self._shape
        with closing(self._analysis.video.scan(first, stop, shape=shape)) as pictures:
            for frame, picture in enumerate(pictures, first):
                yield self._draw(frame, picture)

    def still(self, frame: int) -> Image.Image:
        """Read a frame and outline it."""
        try:
            return Image.fromarray(self._draw(frame, np.array(self._analysis.video[frame])))
        except UnreadableFrameError:
            return Image.fromarray(self._draw(frame, None))

    def _draw(self, frame: int, picture: NDArray | None) -> NDArray:
        if picture is None:
            picture = np.full((*self._shape, 3), 60, np.uint8)
        elif self._mask.hides_anything:
            picture = self._mask.apply(frame, picture)
        if picture.shape[:2] != self._shape:
            picture = np.array(
                Image.fromarray(picture).resize(self._shape[::-1], Image.Resampling.BILINEAR)
            )
        picture = np.require(picture, requirements=["C", "W"])
        stretch = np.divide(self._shape, self._analysis.recording.shape)[::-1]
        for eye_index, blinks in enumerate(self._blinks):
            eye = self._analysis.eyes.discs(frame, eye_index)
            for disc, colour in ((eye.limbus, colours.LIMBUS), (eye.pupil, colours.PUPIL)):
                if disc is not None and not blinks[frame]:
                    _draw_loop(picture, (disc.outline + 0.5) * stretch - 0.5, colour)
        return picture


def _draw_loop(picture: NDArray, corners: NDArray, colour: str) -> None:
    """Draw a closed line through (x, y) points."""
    height, width = picture.shape[:2]
    closed = np.append(corners, corners[:1], axis=0) @ [1, 1j]
    along = np.append(0, np.abs(np.diff(closed)).cumsum())
    points = np.interp(
        np.linspace(0, along[-1], min(int(1.5 * along[-1]) + 2, 20_000)), along, closed
    )
    thickness = max(round(height / 330), 1)
    pen = np.indices((thickness, thickness)).reshape(2, -1, 1) - (thickness - 1) / 2
    x, y = np.rint(pen + np.stack([points.real, points.imag])[:, None]).astype(int)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    picture[y[inside], x[inside]] = ImageColor.getrgb(colour)


def _write_caption(picture: NDArray, text: str) -> None:
    """Write white text on black, in the lower left corner."""
    strip = np.hstack([_letter(letter, len(picture) // 24) for letter in f" {text} "])
    picture[-len(strip) :, : strip.shape[1]] = strip[:, : picture.shape[1], None]


@cache
def _letter(letter: str, size: int) -> NDArray:
    font = ImageFont.load_default(size)
    image = Image.new("L", (math.ceil(font.getlength(letter)), round(1.4 * size)))
    ImageDraw.Draw(image).text((0, size // 10), letter, 255, font)
    return np.asarray(image)


def write_overlay(
    analysis: Analysis,
    path: Path,
    span: tuple[int, int] | None = None,
    progress: Progress = lambda *_: None,
    *,
    counting: EndpointOptions | None = None,
    sharing: Sharing = NAMED,
) -> list[Path]:
    """Write an MP4 with outlines, times and reactions: of all frames, or around those of `span`."""
    times, first, stop = analysis.times, 0, len(analysis)
    if span is not None:
        first = int(np.searchsorted(times, times[span[0]] - _MARGIN_S))
        stop = int(np.searchsorted(times, times[span[1]] + _MARGIN_S, "right"))
    height = min(max(analysis.recording.shape[0], _MIN_VIDEO_HEIGHT), _MAX_VIDEO_HEIGHT) // 2 * 2
    outliner = Outliner(analysis, sharing, height)
    captions = frame_captions(analysis, counting or EndpointOptions())

    def frames() -> Iterator[NDArray]:
        with closing(outliner.scan(first, stop)) as pictures:
            for frame, picture in enumerate(pictures, first):
                _write_caption(picture, captions[frame])
                yield picture
                progress(frame + 1 - first, stop - first)

    video = partial(write_video, frames=frames(), timing=times[first:stop] - times[first])
    return write_files(path.parent, {path.name: video}, picture_source(sharing.apply(analysis)))


def frame_captions(analysis: Analysis, counting: EndpointOptions) -> list[str]:
    """Give each frame its time, and the direction of a reaction that counts and lies in it."""
    directions = np.full(len(analysis), "", object)
    reactions, _ = analysis.exam.counted_reactions(counting.reactions_by)
    for row in [] if reactions is None else reactions.to_dict("records"):
        directions[row["start_frame"] : row["end_frame"] + 1] = row["direction"] or "reaction"
    pairs = zip(analysis.times, directions, strict=True)
    return [f"{time:.2f} s  {direction}".strip() for time, direction in pairs]
