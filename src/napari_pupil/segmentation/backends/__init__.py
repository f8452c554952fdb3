"""Back ends: each runs one network architecture and interprets its output.

To add one, subclass `Backend`, decorate it with `register_backend`, and import its module here.
"""

from napari_pupil.segmentation.backends import disc_net, ellipse_rcnn
from napari_pupil.segmentation.backends.base import (
    BACKENDS,
    LIMBUS,
    PUPIL,
    Backend,
    NetworkOutput,
    open_backend,
    register_backend,
)

__all__ = [
    "BACKENDS",
    "LIMBUS",
    "PUPIL",
    "Backend",
    "NetworkOutput",
    "disc_net",
    "ellipse_rcnn",
    "open_backend",
    "register_backend",
]
