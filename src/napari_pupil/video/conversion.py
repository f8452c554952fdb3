"""Turning a decoded frame into an upright RGB picture."""

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from napari_pupil.video.base import Picture, Shape
from napari_pupil.video.depth import to_8_bits

# FFmpeg widens the bilinear filter when it shrinks, so this does not alias.
_FILTER = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT


class Converter:
    """Converts the frames of one video. Not thread-safe: each reader has its own.

    Parameters
    ----------
    first
        The video's first frame, which says how all of them are turned.
    white
        The value of white in 16-bit grey or RGB frames.
    """

    def __init__(self, first: av.VideoFrame, white: float = 2**16 - 1):
        self._white = white
        self._reformatter = VideoReformatter()
        # The matrix sends (x, y) to (ax + cy, bx + dy). `frame.rotation` would miss mirroring.
        matrix = first.side_data.get(Type.DISPLAYMATRIX)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self.transposes = abs(int(b)) > abs(int(a))
        down, across = (b, c) if self.transposes else (d, a)
        self._flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]

    def __call__(self, frame: av.VideoFrame, shape: Shape) -> Picture:
        """Return a new array with the given upright height and width, in any memory order."""
        height, width = shape[::-1] if self.transposes else shape
        pixels = to_8_bits(self.rgb(frame, (height, width)), self._white)
        return (pixels.swapaxes(0, 1) if self.transposes else pixels)[self._flips].copy("K")

    def rgb(self, frame: av.VideoFrame, shape: Shape) -> NDArray:
        """Scale a frame to RGB as it is stored: not turned, and with 16 bits if it is deep."""
        if frame.interlaced_frame and not frame.format.has_palette:
            frame = _top_field(frame)
        shrinks = shape[0] < frame.height
        # FFmpeg shrinks to separate planes three times as fast as to packed pixels.
        format = "rgb48le" if is_deep(frame) else "gbrp" if shrinks else "rgb24"
        scaled = self._reformatter.reformat(
            frame, *shape[::-1], format, interpolation=_FILTER, threads=1
        )
        if format != "gbrp":
            return scaled.to_ndarray()
        green, blue, red = (
            np.frombuffer(memoryview(plane), np.uint8).reshape(shape[0], -1)[:, : shape[1]]
            for plane in scaled.planes
        )
        return np.moveaxis(np.stack([red, green, blue]), 0, -1)


def is_deep(frame: av.VideoFrame) -> bool:
    """Tell whether a frame has 16-bit grey or RGB samples, which may not use their range."""
    return frame.format.components[0].bits == 16 and not frame.format.name.startswith("yuv")


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """Redraw the odd rows from the even ones: no combing, and nothing moves."""
    result = av.VideoFrame(frame.width, frame.height, frame.format.name)
    result.colorspace, result.color_range = frame.colorspace, frame.color_range
    deep = frame.format.components[0].bits > 8
    dtype = np.dtype((">u2" if frame.format.is_big_endian else "<u2") if deep else "u1")
    for planes in zip(frame.planes, result.planes, strict=True):
        source, target = (
            np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1) for plane in planes
        )
        width = min(source.shape[1], target.shape[1])
        even, target = source[::2, :width], target[:, :width]
        above, below = even[:-1], even[1:]
        target[-1] = even[-1]
        target[::2] = even
        # The mean, without overflow.
        target[1:-1:2] = (above | below) - ((above ^ below) >> 1)
    return result
