"""Run a model over a video, decoding, measuring and storing frames concurrently."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.errors import Progress
from napari_pupil.pipeline.measuring import Framing, Pictures, make_measurer
from napari_pupil.pipeline.plan import Plan
from napari_pupil.segmentation import Segmenter
from napari_pupil.signals import runs
from napari_pupil.storage.measures import Chunk
from napari_pupil.storage.settings import Run
from napari_pupil.storage.store import Store
from napari_pupil.video import Video

# More threads than this only queue for Python's lock, and each holds a chunk of frames.
_MAX_THREADS = 4


@dataclass(frozen=True)
class Job:
    """The frames that an analysis still lacks. A job may run in any thread."""

    store: Store
    run: Run
    ranges: list[tuple[int, int]]
    """The start and stop of each range of frames to measure."""
    predictor: "_Predictor | None"
    """None if there is nothing to measure, which needs neither the video nor the model."""

    def measure(self, progress: Progress | None = None, threads: int | None = None) -> None:
        """Measure and store a chunk at a time. If `progress` raises, what is stored stays."""
        if self.predictor is None:
            return
        threads = min(threads or os.cpu_count() or 1, _MAX_THREADS)
        done, total = 0, sum(stop - start for start, stop in self.ranges)
        for start, stop in self.ranges:
            predictions = self.predictor.predict(start, stop, threads)
            # BLAS's own threads spin after each product, on cores that the decoder needs.
            with threadpool_limits(1, "blas"), closing(predictions):
                for chunks in predictions:
                    self.store.add_chunks(self.run, chunks)
                    done += len(chunks[0].unreadable)
                    if progress is not None:
                        progress(done, total)


def make_job(analysis: Analysis, plan: Plan) -> Job:
    """Collect the frames that are left to measure, once `start_run(plan.run)` has been called."""
    ranges, predictor = runs(~analysis.predictions.analysed), None
    if ranges and plan.segmenter is not None:
        predictor = _Predictor(analysis.video, plan.segmenter, plan.run)
    return Job(analysis.file.store, plan.run, ranges, predictor)


class _Predictor:
    """Decodes chunks in the calling thread, and measures them in others."""

    def __init__(self, video: Video, segmenter: Segmenter, run: Run) -> None:
        self._video, self._chunk_frames = video, run.chunk_frames
        self._framing = Framing(video, segmenter, run)
        self._measurer = make_measurer(video, segmenter, run, self._framing)

    def predict(self, start: int, stop: int, threads: int) -> Generator[list[Chunk], None, None]:
        """Yield each eye's predictions for each chunk in a range of frames, in order.

        The chunks round the range are measured too, as far as they bear on it. A resumed run
        therefore gives the same numbers as a clean one.
        """
        size, context = self._chunk_frames, self._measurer.context
        firsts = range(0, len(self._video), size)
        wanted = range(start // size, -(-stop // size))
        needed = range(max(wanted.start - context, 0), min(wanted.stop + context, len(firsts)))
        measured: dict[int, Any] = {}
        with closing(self._measure(firsts[needed.start : needed.stop], threads)) as results:
            numbered = zip(needed, results, strict=True)
            for number in wanted:
                around = range(max(number - context, 0), min(number + context + 1, len(firsts)))
                while around[-1] not in measured:
                    measured.update([next(numbered)])
                measured.pop(around.start - 1, None)
                yield self._measurer.finish([measured[n] for n in around], around.index(number))

    def _measure(self, firsts: range, threads: int) -> Generator[Any, None, None]:
        pending: deque[Future[Any]] = deque()
        with ThreadPoolExecutor(threads) as pool, closing(self._read(firsts)) as chunks:
            for first_frame, frames in chunks:
                pending.append(pool.submit(self._measurer.measure, first_frame, frames))
                while len(pending) > threads or (pending and pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _read(self, firsts: range) -> Generator[tuple[int, list[Pictures]], None, None]:
        """Yield each chunk's first frame number, and its frames with the overlap before them."""
        overlap, size = min(self._measurer.overlap, firsts[0]), self._chunk_frames
        framing = self._framing
        scan = self._video.scan(firsts[0] - overlap, firsts[-1] + size, framing.shape, framing.grey)
        with closing(scan):
            crops = map(framing.crop, scan)
            frames = list(islice(crops, overlap))
            for first_frame in firsts:
                repeated = frames[max(len(frames) - self._measurer.overlap, 0) :]
                frames = [*repeated, *islice(crops, size)]
                yield first_frame, frames
