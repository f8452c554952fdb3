"""Compare the detector and the model with raters, and raters with each other."""
