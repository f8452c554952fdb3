"""Frames with their outlines drawn in and their blackouts applied: stills and videos."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from napari_pupil.analysis import Analysis
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.formats.anonymisation import NAMED, Sharing
from napari_pupil.formats.masking import masked, picture_source
from napari_pupil.formats.writing import set_aside, sign, signed_source
from napari_pupil.reports import colours
from napari_pupil.saving import replacing
from napari_pupil.video import UnreadableFrameError
from napari_pupil.video.writer import write_video

# A reaction is only seen against what came before and after.
MARGIN_S = 1.0
_VIDEO_HEIGHT = 720


def outlined(
    analysis: Analysis, frame: int, picture: NDArray | None, height: int, sharing: Sharing
) -> Image.Image:
    """From a full-size picture. It is blacked out before it is scaled, so nothing bleeds."""
    picture = np.full((*analysis.shape, 3), 60, np.uint8) if picture is None else np.array(picture)
    image = Image.fromarray(masked(analysis, frame, picture, sharing))
    scale = height / image.height
    image = image.resize(
        (max(2 * round(image.width * scale / 2), 2), height), Image.Resampling.BILINEAR
    )
    pen, stretch = ImageDraw.Draw(image), np.divide(image.size, analysis.shape[::-1])
    for track in analysis.tracks:
        eye = analysis.eye(frame, track.eye)
        for disc, colour in ((eye.limbus, colours.LIMBUS), (eye.pupil, colours.PUPIL)):
            if disc is not None and track.frame_table["status"].iat[frame] != "blink":
                points = (np.vstack([disc.outline, disc.outline[:1]]) + 0.5) * stretch - 0.5
                pen.line(points.round().ravel().tolist(), colour, max(height // 300, 1), "curve")
    return image


def still(analysis: Analysis, frame: int, height: int, sharing: Sharing) -> Image.Image:
    try:
        return outlined(analysis, frame, analysis.video[frame], height, sharing)
    except UnreadableFrameError:
        return outlined(analysis, frame, None, height, sharing)


def write_overlay(
    analysis: Analysis,
    path: Path,
    span: tuple[int, int] | None = None,
    progress: Callable[[int, int], None] = lambda *_: None,
    *,
    sharing: Sharing = NAMED,
    counting: EndpointOptions | None = None,
) -> list[Path]:
    """An MP4 of all frames, or of `span` and a margin. Gives an earlier file's new path."""
    times, first, stop = analysis.times, 0, len(analysis)
    if span is not None:
        first = int(np.searchsorted(times, times[span[0]] - MARGIN_S))
        stop = int(np.searchsorted(times, times[span[1]] + MARGIN_S, "right"))
    height = 2 * (min(max(analysis.shape[0], 360), _VIDEO_HEIGHT) // 2)
    shown = np.full(len(times), "", object)
    for reaction in (r for track in analysis.tracks for r in track.detection.reactions):
        shown[reaction.start_frame : reaction.end_frame + 1] = f"  {reaction.direction}"

    def frames() -> Iterator[NDArray]:
        with closing(analysis.video.scan(first, stop)) as pictures:
            for frame, picture in enumerate(pictures, first):
                image = outlined(analysis, frame, picture, height, sharing)
                words, pen = f"{times[frame]:.2f} s{shown[frame]}", ImageDraw.Draw(image)
                pen.text(
                    (8, height - 6),
                    words,
                    "white",
                    anchor="ld",
                    font_size=height // 24,
                    stroke_width=1,
                    stroke_fill="black",
                )
                yield np.asarray(image)
                progress(frame + 1 - first, stop - first)

    source = picture_source(sharing.apply(analysis))
    with replacing(path) as partial:
        write_video(partial, frames(), times[first:stop] - times[first])
        sign(partial, source)
        is_ours = (signed_source(path) or {}).get("recording") == source["recording"]
        return [set_aside(path)] if path.exists() and not is_ours else []
