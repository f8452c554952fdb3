"""Conversion of 16-bit and floating-point pixels to 8 bits."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from napari_pupil.video.base import Picture

SAMPLED_FRAMES = 9


def white_level(samples: Iterable[NDArray]) -> float:
    """Estimate the pixel value of white from some frames of a recording.

    Cameras put 10, 12 or 14 bits into 16-bit files without saying so. The level is the top of
    the smallest such range that holds the samples, so it does not follow their brightness.
    """
    samples = list(samples)
    peak = max((float(s.max(initial=0, where=np.isfinite(s))) for s in samples), default=0)
    if peak <= 1 and any(sample.dtype.kind == "f" for sample in samples):
        return 1
    # A black sample says nothing, and a range that is too small would clip the other frames.
    levels = (2**bits - 1 for bits in (8, 10, 12, 14, 16))
    return next((level for level in levels if level >= peak), peak) if peak else 2**16 - 1


def to_8_bits(pixels: NDArray, white: float) -> Picture:
    """Map 0 to `white` onto 0 to 255. 8-bit pixels are left alone."""
    if pixels.dtype == np.uint8:
        return pixels
    scaled = np.nan_to_num(pixels.astype(np.float32) * np.float32(255 / white), copy=False)
    return scaled.round().clip(0, 255).astype(np.uint8)
