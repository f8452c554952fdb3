"""Torch architectures. The viewer's process must never import this package."""
