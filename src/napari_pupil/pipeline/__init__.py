"""Plan and run a prediction over a video."""
