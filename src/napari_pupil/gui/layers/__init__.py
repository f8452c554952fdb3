"""The napari layers that show an analysis, and turn the user's drawing into edits."""
