"""Training the default model: `python -m napari_pupil.training --help`."""
