"""Frames with their outlines drawn in, as stills and as videos."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from napari_pupil.analysis import Analysis
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.anonymisation import NAMED, Sharing
from napari_pupil.formats.masking import FrameMask, picture_source
from napari_pupil.formats.writing import set_aside, sign, signed_source
from napari_pupil.reports import colours
from napari_pupil.saving import replacing
from napari_pupil.video import UnreadableFrameError
from napari_pupil.video.writer import write_video

# A reaction is only seen against what came before and after.
_MARGIN_S = 1.0
_MIN_VIDEO_HEIGHT, _MAX_VIDEO_HEIGHT = 360, 720


class Outliner:
    """Blacks out a recording's frames, scales them to `height`, and draws the outlines in."""

    def __init__(self, analysis: Analysis, sharing: Sharing, height: int) -> None:
        self._analysis, self._mask = analysis, FrameMask(analysis, sharing)
        width = 2 * round(analysis.shape[1] * height / analysis.shape[0] / 2)
        self._size = max(width, 2), height

    def draw(self, frame: int, picture: NDArray | None) -> Image.Image:
        """Outline a frame's full-size picture, or a grey one if it could not be read."""
        analysis = self._analysis
        if picture is None:
            picture = np.full((*analysis.shape, 3), 60, np.uint8)
        # It is blacked out before it is scaled, so that nothing bleeds through.
        image = Image.fromarray(self._mask.apply(frame, picture))
        image = image.resize(self._size, Image.Resampling.BILINEAR)
        pen, stretch = ImageDraw.Draw(image), np.divide(self._size, analysis.shape[::-1])
        line_width = max(image.height // 300, 1)
        for eye_index, track in enumerate(analysis.tracks):
            eye = analysis.eye(frame, eye_index)
            for disc, colour in ((eye.limbus, colours.LIMBUS), (eye.pupil, colours.PUPIL)):
                if disc is not None and track.frame_table["status"].iat[frame] != "blink":
                    points = (np.vstack([disc.outline, disc.outline[:1]]) + 0.5) * stretch - 0.5
                    pen.line(points.round().ravel().tolist(), colour, line_width, "curve")
        return image

    def still(self, frame: int) -> Image.Image:
        """Read a frame and outline it."""
        try:
            return self.draw(frame, self._analysis.video[frame])
        except UnreadableFrameError:
            return self.draw(frame, None)


def write_overlay(
    analysis: Analysis,
    path: Path,
    span: tuple[int, int] | None = None,
    progress: Callable[[int, int], None] = lambda *_: None,
    *,
    counting: EndpointOptions | None = None,
    sharing: Sharing = NAMED,
) -> list[Path]:
    """Write an MP4 with the outlines, the time, and a caption during each reaction that counts.

    Parameters
    ----------
    analysis, path
        The recording, and the file to write.
    span
        The first and the last frame, to which a second is added on each side; or None for all.
    progress
        Is called with the number of frames that are done, and of all.
    counting, sharing
        Whose reactions count, and what the picture may show.

    Returns
    -------
    list of Path
        The new path of a file that was in the way, unless it was this recording's unedited video.
    """
    times, first, stop = analysis.times, 0, len(analysis)
    if span is not None:
        first = int(np.searchsorted(times, times[span[0]] - _MARGIN_S))
        stop = int(np.searchsorted(times, times[span[1]] + _MARGIN_S, "right"))
    height = min(max(analysis.shape[0], _MIN_VIDEO_HEIGHT), _MAX_VIDEO_HEIGHT) // 2 * 2
    outliner = Outliner(analysis, sharing, height)
    captions = frame_captions(analysis, counting or EndpointOptions())
    style = {"anchor": "ld", "font_size": height // 24, "stroke_width": 1, "stroke_fill": "black"}

    def frames() -> Iterator[NDArray]:
        with closing(analysis.video.scan(first, stop)) as pictures:
            for frame, picture in enumerate(pictures, first):
                image = outliner.draw(frame, picture)
                ImageDraw.Draw(image).text((8, height - 6), captions[frame], "white", **style)  # type: ignore[arg-type]
                yield np.asarray(image)
                progress(frame + 1 - first, stop - first)

    source = picture_source(sharing.apply(analysis))
    with replacing(path) as partial:
        write_video(partial, frames(), times[first:stop] - times[first])
        sign(partial, source)
        is_ours = (signed_source(path) or {}).get("recording") == source["recording"]
        return [set_aside(path)] if path.exists() and not is_ours else []


def frame_captions(analysis: Analysis, counting: EndpointOptions) -> list[str]:
    """Give each frame its time, and the direction of a reaction that counts and lies in it."""
    directions = np.full(len(analysis), "", object)
    reactions, _ = analysis.exam.counted_reactions(counting.reactions_by)
    for row in [] if reactions is None else reactions.to_dict("records"):
        directions[row["start_frame"] : row["end_frame"] + 1] = row["direction"] or "reaction"
    pairs = zip(analysis.times, directions, strict=True)
    return [f"{time:.2f} s  {direction}".strip() for time, direction in pairs]
