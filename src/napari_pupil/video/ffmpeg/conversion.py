"""Conversion of decoded frames to upright 8-bit RGB pictures."""

from collections.abc import Callable, Iterable
from functools import partial

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from napari_pupil.video.ffmpeg.hdr import ToneMapper, needs_tone_mapping
from napari_pupil.video.pictures import (
    Picture,
    Shape,
    same_proportions,
    to_8_bits,
    to_grey,
    white_level,
)

# FFmpeg widens the bilinear filter when it shrinks, so this does not alias.
_FILTER = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT
_UNSPECIFIED_MATRIX = 2
_TONE_SAMPLE_SHAPE = (90, 160)


class Converter:
    """Converts the frames of one video, all with the orientation and colours of the first.

    The `samples` set the brightness scale. They are read only for 16-bit and HDR video.
    """

    def __init__(self, first: av.VideoFrame, samples: Iterable[av.VideoFrame]):
        self._first_shape = first.height, first.width
        # The matrix sends (x, y) to (ax + cy, bx + dy). `frame.rotation` would miss mirroring.
        matrix = first.side_data.get(Type.DISPLAYMATRIX)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5] if matrix else (1, 0, 0, 0, 1)
        self.transposes = abs(int(b)) > abs(int(a))
        down, across = (b, c) if self.transposes else (d, a)
        self._flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]

        self._tone_mapped = needs_tone_mapping(first)
        scale = partial(self._to_rgb, VideoReformatter())
        self._to_8_bits: Callable[[NDArray], Picture]
        if self._tone_mapped:
            self._to_8_bits = ToneMapper(first, (scale(f, _TONE_SAMPLE_SHAPE) for f in samples))
        else:
            deep = samples if _is_16_bit(first) else []
            white = white_level(scale(f, (f.height, f.width)) for f in deep)
            self._to_8_bits = partial(to_8_bits, white=white)

    def __call__(
        self,
        scaler: VideoReformatter,
        frame: av.VideoFrame | None,
        shape: Shape,
        grey: bool = False,
    ) -> Picture | None:
        """Return a new array with the given upright height and width, in any memory order.

        A `scaler` is costly to set up and is not thread-safe, so each reader keeps its own.
        The result is None if there is no frame, or if resizing it like the first would distort it.
        """
        if frame is None or not same_proportions((frame.height, frame.width), self._first_shape):
            return None
        stored_shape = shape[::-1] if self.transposes else shape
        if grey and frame.format.name.startswith("yuv") and not self._tone_mapped:
            return np.array(self._upright(_luma(scaler, frame, stored_shape)), order="C")
        upright = self._upright(self._to_8_bits(self._to_rgb(scaler, frame, stored_shape)))
        if grey:
            return to_grey(upright)
        # Stacked planes are a new array already. Other pixels may lie in FFmpeg's own buffer.
        return upright if np.moveaxis(upright, 2, 0).flags.c_contiguous else upright.copy("K")

    def _upright(self, pixels: NDArray) -> NDArray:
        return (pixels.swapaxes(0, 1) if self.transposes else pixels)[self._flips]

    def _to_rgb(self, scaler: VideoReformatter, frame: av.VideoFrame, shape: Shape) -> NDArray:
        """Scale a frame to RGB of 8 or 16 bits, without turning it."""
        if frame.interlaced_frame and not frame.format.has_palette:
            frame = _top_field(frame)
        matrix = None
        if self._tone_mapped:
            format = "gbrp16le"
            matrix = Colorspace.BT2020 if frame.colorspace == _UNSPECIFIED_MATRIX else None
        elif _is_16_bit(frame):
            format = "rgb48le"
        else:
            # FFmpeg writes separate planes three times as fast as packed pixels. At full size it
            # does so in blocks of 16 columns, and may leave an incomplete last block unwritten.
            is_whole_blocks = shape == (frame.height, frame.width) and frame.width % 16 == 0
            format = "gbrp" if shape[0] < frame.height or is_whole_blocks else "rgb24"
        scaled = scaler.reformat(
            frame, *shape[::-1], format, src_colorspace=matrix, interpolation=_FILTER, threads=1
        )
        if not scaled.format.is_planar:
            return scaled.to_ndarray()
        green, blue, red = (plane[:, : shape[1]] for plane in _plane_arrays(scaled))
        return np.moveaxis(np.stack([red, green, blue]), 0, -1)


def _luma(scaler: VideoReformatter, frame: av.VideoFrame, shape: Shape) -> NDArray:
    """Scale a YUV frame's brightness, and stretch it to the full range of a byte."""
    if frame.interlaced_frame:
        frame = _top_field(frame)
    return scaler.reformat(
        frame, *shape[::-1], "gray", interpolation=_FILTER, dst_color_range="JPEG", threads=1
    ).to_ndarray()


def _is_16_bit(frame: av.VideoFrame) -> bool:
    """Tell whether a frame has 16-bit grey or RGB samples, which may not use their range."""
    return frame.format.components[0].bits == 16 and not frame.format.name.startswith("yuv")


def _plane_arrays(frame: av.VideoFrame) -> list[NDArray]:
    """Return a view of each plane, including the padding at the end of its rows."""
    dtype = "u1"
    if frame.format.components[0].bits > 8:
        dtype = ">u2" if frame.format.is_big_endian else "<u2"
    return [np.frombuffer(memoryview(p), dtype).reshape(p.height, -1) for p in frame.planes]


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """Deinterlace a frame by interpolating its odd rows from the even ones."""
    result = av.VideoFrame(frame.width, frame.height, frame.format.name)
    result.colorspace, result.color_range = frame.colorspace, frame.color_range
    for source, target in zip(_plane_arrays(frame), _plane_arrays(result), strict=True):
        width = min(source.shape[1], target.shape[1])
        even, target = source[::2, :width], target[:, :width]
        above, below = even[:-1], even[1:]
        target[-1] = even[-1]
        target[::2] = even
        # The mean, without overflow.
        target[1:-1:2] = (above | below) - ((above ^ below) >> 1)
    return result
