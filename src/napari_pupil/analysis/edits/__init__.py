"""The ways in which people change an analysis. Each is one step of the undo history."""
