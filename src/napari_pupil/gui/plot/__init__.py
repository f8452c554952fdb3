"""The plot dock."""
