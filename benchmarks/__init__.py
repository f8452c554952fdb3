"""Measure accuracy, steadiness and speed: `python -m benchmarks --help`."""
