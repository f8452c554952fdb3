"""Still images, and recordings made of them: folders of frames and TIFF stacks."""

from napari_pupil.video.images.still import IMAGE_ERRORS, open_image, read_image

__all__ = ["IMAGE_ERRORS", "open_image", "read_image"]
