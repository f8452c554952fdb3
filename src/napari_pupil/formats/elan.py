"""Where `write_elan` was; import it from `napari_pupil.formats.annotations`."""

from napari_pupil.formats.annotations import write_elan

__all__ = ["write_elan"]
