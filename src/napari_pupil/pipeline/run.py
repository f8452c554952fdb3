"""Run a model over a video, decoding, measuring and storing frames concurrently."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import astuple, dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.geometry import Region
from napari_pupil.pipeline.plan import CHUNK_FRAMES, Plan
from napari_pupil.segmentation import Segmenter
from napari_pupil.signals import runs
from napari_pupil.storage.measures import Chunk
from napari_pupil.storage.settings import Run
from napari_pupil.storage.store import Store
from napari_pupil.video import Video

# More threads than this only queue for Python's lock, and each holds a chunk of frames.
_MAX_THREADS = 4

Pictures = list[NDArray | None]


@dataclass(frozen=True)
class Job:
    """The frames that an analysis still lacks. A job may run in any thread."""

    store: Store
    run: Run
    ranges: list[tuple[int, int]]
    """The start and stop of each range of frames to measure."""
    predictor: "_Predictor | None"
    """None if there is nothing to measure, which needs neither the video nor the model."""

    @property
    def frame_count(self) -> int:
        """The number of frames to measure."""
        return sum(stop - start for start, stop in self.ranges)

    def steps(self, threads: int | None = None) -> Generator[int, None, None]:
        """Measure and store the frames, a chunk at a time. Close the generator to cancel.

        Parameters
        ----------
        threads
            How many cores to use. By default, and at most, four.

        Yields
        ------
        int
            The number of frames in each chunk, once it is stored.
        """
        if self.predictor is None:
            return
        threads = min(threads or os.cpu_count() or 1, _MAX_THREADS)
        pending: deque[Future[list[Chunk]]] = deque()
        chunks = self.predictor.read_chunks(self.ranges)
        with ThreadPoolExecutor(threads) as pool, closing(chunks):
            for first_frame, pictures in chunks:
                pending.append(pool.submit(self.predictor.predict, first_frame, pictures))
                while len(pending) > threads or (pending and pending[0].done()):
                    yield self._store(pending.popleft().result())
            while pending:
                yield self._store(pending.popleft().result())

    def _store(self, chunks: list[Chunk]) -> int:
        self.store.add_chunks(self.run, chunks)
        return len(chunks[0].unreadable)


def make_job(analysis: Analysis, plan: Plan) -> Job:
    """Collect the frames that are left to measure.

    Parameters
    ----------
    analysis
        An analysis on which `start_run(plan.run)` has been called.
    plan
        The result of `plan_run`.

    Returns
    -------
    Job
        It decodes nothing until its `steps` are taken.
    """
    ranges, predictor = runs(~analysis.predictions.analysed), None
    if ranges and plan.segmenter is not None:
        predictor = _Predictor(analysis.video, plan.segmenter, plan.run)
    return Job(analysis.store, plan.run, ranges, predictor)


class _Predictor:
    """Decodes frames at the segmenter's working scale, and measures them in full-size pixels."""

    def __init__(self, video: Video, segmenter: Segmenter, run: Run) -> None:
        self._video, self._segmenter = video, segmenter
        height, width = video.shape
        regions = [region or Region(0, 0, width, height) for region in run.regions]
        wanted = segmenter.working_scale(video.shape, regions[0], run.eye_px)
        self._shape = _scaled_shape(video.shape, min(wanted, 1))
        self._scale = scale = self._shape[0] / height
        self._regions = [Region(*(round(v * scale) for v in astuple(r))) for r in regions]
        self._eye_px = run.eye_px and run.eye_px * scale

    def read_chunks(
        self, ranges: list[tuple[int, int]]
    ) -> Generator[tuple[int, list[Pictures]], None, None]:
        """Yield each chunk's first frame number, and its pictures for each eye."""
        for start, stop in ranges:
            with closing(self._video.scan(start, stop, self._shape)) as frames:
                for first_frame in range(start, stop, CHUNK_FRAMES):
                    crops = [
                        [self._crop(frame, region) for region in self._regions]
                        for frame in islice(frames, CHUNK_FRAMES)
                    ]
                    yield first_frame, [list(pictures) for pictures in zip(*crops, strict=True)]

    def _crop(self, frame: NDArray | None, region: Region) -> NDArray | None:
        if frame is None:
            return None
        picture = self._segmenter.prepare(frame[region.window])
        # A slice would keep the whole of a large frame in memory.
        is_slice = picture.size < frame.size and np.may_share_memory(picture, frame)
        return picture.copy("K") if is_slice else picture

    def predict(self, first_frame: int, pictures_by_eye: list[Pictures]) -> list[Chunk]:
        """Measure one chunk of frames, and pack the results for each eye."""
        segmenter, scale, chunks = self._segmenter, self._scale, []
        for eye_index, pictures in enumerate(pictures_by_eye):
            corner = (self._regions[eye_index].x / scale, self._regions[eye_index].y / scale)
            eyes = [
                eye.scaled(1 / scale, corner) for eye in segmenter.follow(pictures, self._eye_px)
            ]
            unreadable = [picture is None for picture in pictures]
            brightness = [np.nan if p is None else segmenter.brightness(p) for p in pictures]
            chunks.append(Chunk.pack(first_frame, eye_index, eyes, unreadable, brightness))
        return chunks


def _scaled_shape(shape: tuple[int, int], scale: float) -> tuple[int, int]:
    """Return the shape near `scale` times `shape` whose two sides are scaled most equally."""
    height, width = shape

    def rounding_error(rows: int) -> float:
        columns = rows * width / height
        return round(abs(columns - round(columns)), 6)

    fewest = max(round(height * scale), 1)
    rows = min(range(fewest, min(fewest + 16, height + 1)), key=rounding_error)
    return rows, round(width * (rows / height))
