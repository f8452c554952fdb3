"""Drawn eyes with known truth: the sample video, test input and training input."""
