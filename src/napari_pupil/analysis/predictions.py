"""The model's output for every frame: measures in memory, outlines on demand."""

from collections.abc import Iterable

import numpy as np

from napari_pupil.analysis.database import parsing
from napari_pupil.analysis.measures import ROW_LENGTH, ROW_TYPE, Chunk, unpack_rows
from napari_pupil.analysis.store import Store
from napari_pupil.geometry import Eye


class Predictions:
    def __init__(self, store: Store, frame_count: int) -> None:
        self._store = store
        self.rows = np.full((frame_count, ROW_LENGTH), np.nan, ROW_TYPE)
        self.unreadable = np.zeros(frame_count, bool)
        self.chunks: set[int] = set()
        self._chunk_of = np.full(frame_count, -1)
        self._open: Chunk | None = None

    @property
    def analysed(self) -> np.ndarray:
        return self._chunk_of >= 0

    def add(self, chunks: Iterable[Chunk]) -> None:
        with parsing(self._store.path):
            for chunk in chunks:
                rows = unpack_rows(chunk.measures)
                frames = slice(chunk.first_frame, chunk.first_frame + len(rows))
                self.rows[frames] = rows
                self.unreadable[frames] = np.frombuffer(chunk.unreadable, np.uint8)
                self._chunk_of[frames] = chunk.first_frame
                self.chunks.add(chunk.first_frame)

    def eye(self, frame: int) -> Eye:
        if np.isnan(self.rows[frame, 0]):
            return Eye()
        first, chunk = int(self._chunk_of[frame]), self._open
        if chunk is None or chunk.first_frame != first:
            chunk = self._open = self._store.chunk(first)
        with parsing(self._store.path):
            return Eye() if chunk is None else chunk.eye(frame)
