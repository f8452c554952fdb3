"""The loss of each network architecture."""
