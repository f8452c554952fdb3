"""Drawn eyes as an operating microscope sees them, and staged videos of surgery."""
