"""A rectangular part of the frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    """A rectangle of whole pixels, whose top left pixel is (x, y)."""

    x: int
    y: int
    width: int
    height: int

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns, as an index into a picture."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def clipped(self, shape: tuple[int, int]) -> "Region":
        """Return the part, possibly empty, that lies inside a frame of (height, width)."""
        x, y = max(self.x, 0), max(self.y, 0)
        right, bottom = min(self.x + self.width, shape[1]), min(self.y + self.height, shape[0])
        return Region(x, y, max(right - x, 0), max(bottom - y, 0))

    def stretched(self, factor: float) -> "Region":
        """Return the same part of a frame that has become `factor` times as wide."""
        return Region(int(self.x * factor), self.y, max(int(self.width * factor), 1), self.height)
