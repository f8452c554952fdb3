"""Drawn eyes as an infrared camera sees them, and staged light-reflex tests."""
