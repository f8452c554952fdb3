"""Moved to `backends.ellipse_rcnn`."""

from napari_pupil.segmentation.backends.ellipse_rcnn import MASK_MARGIN

__all__ = ["MASK_MARGIN"]
