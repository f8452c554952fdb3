"""Drawn eyes with known truth, for the sample videos, the tests and training."""
