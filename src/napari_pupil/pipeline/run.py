"""Run a model over a video: decoding, inference and storing, all at once."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.opening import AnyPath, open_analysis
from napari_pupil.analysis.options import apply_choices
from napari_pupil.geometry import Region
from napari_pupil.pipeline.plan import CHUNK_FRAMES, plan_run
from napari_pupil.segmentation import Segmenter
from napari_pupil.segmentation.views import to_grey
from napari_pupil.signals import runs
from napari_pupil.storage.measures import Chunk
from napari_pupil.storage.settings import Run
from napari_pupil.storage.store import Store
from napari_pupil.video import Video

# Surgical frames are decoded no larger than this across the region's short side: an eye that spans
# 40 % of it then has the pixels that the network uses.
_WORKING_SIDE = 360
# In infrared it is the limbus that is kept this wide, in frames of this many rows at most.
_WORKING_EYE_PX, _MOST_ROWS = 220, 1080
# More threads than this only queue for Python's lock, and each holds a chunk of frames.
_MAX_THREADS = 4

Pictures = list[NDArray | None]


@dataclass(frozen=True)
class Job:
    """The frames that an analysis still lacks. It may run in any thread."""

    video: Video | None
    """None if no frame is lacking: opening a video reads all of it."""
    store: Store
    run: Run
    segmenter: Segmenter
    stretches: list[tuple[int, int]]

    @property
    def frame_count(self) -> int:
        return sum(stop - start for start, stop in self.stretches)

    def steps(self, threads: int | None = None) -> Generator[int, None, None]:
        """Analyse, giving the number of frames after each chunk is stored. Close it to cancel."""
        threads = min(threads or os.cpu_count() or 1, _MAX_THREADS)
        pending: deque[Future[list[Chunk]]] = deque()
        with ThreadPoolExecutor(threads) as pool, closing(self._read_chunks()) as chunks:
            for first, eyes in chunks:
                pending.append(pool.submit(self._predict, first, eyes))
                while len(pending) > threads or (pending and pending[0].done()):
                    yield self._store(pending.popleft().result())
            while pending:
                yield self._store(pending.popleft().result())

    def _working_frame(self) -> tuple[float, tuple[int, int], list[Region]]:
        """The scale at which frames are decoded, their shape, and each eye's region within them."""
        assert self.video is not None
        height, width = self.video.shape
        regions = [region or Region(0, 0, width, height) for region in self.run.regions]
        wanted = _WORKING_SIDE / min(regions[0].width, regions[0].height)
        if self.run.preset == "infrared":
            wanted = min(_WORKING_EYE_PX / (self.run.eye_px or 1), _MOST_ROWS / height)
        rows = round(height * min(wanted, 1))
        # Of the nearby sizes, the one whose two sides are scaled most alike.
        rows = min(
            range(rows, min(rows + 16, height + 1)), key=lambda n: _misfit(n * width / height)
        )
        scale = rows / height
        small = [Region(*(round(value * scale) for value in vars(r).values())) for r in regions]
        return scale, (rows, round(width * scale)), small

    def _read_chunks(self) -> Generator[tuple[int, list[Pictures]], None, None]:
        if self.video is None:
            return
        _, shape, regions = self._working_frame()

        def cut(frame: NDArray | None, region: Region) -> NDArray | None:
            # A copy of the region lets the rest of a large frame go.
            if frame is not None and self.run.preset == "infrared":
                return to_grey(frame[region.window])
            return (
                frame[region.window].copy("K")
                if frame is not None and self.run.regions[0]
                else frame
            )

        for start, stop in self.stretches:
            with closing(self.video.scan(start, stop, shape)) as frames:
                for first in range(start, stop, CHUNK_FRAMES):
                    cuts = [
                        [cut(f, region) for region in regions] for f in islice(frames, CHUNK_FRAMES)
                    ]
                    yield first, [list(eye) for eye in zip(*cuts, strict=True)]

    def _predict(self, first: int, each_eye: list[Pictures]) -> list[Chunk]:
        scale, _, regions = self._working_frame()
        chunks = []
        for which, (pictures, region) in enumerate(zip(each_eye, regions, strict=True)):
            found = self.segmenter.follow(pictures, self.run.eye_px and self.run.eye_px * scale)
            eyes = [eye.scaled(1 / scale, (region.x / scale, region.y / scale)) for eye in found]
            brightness = []
            if self.run.preset == "infrared":
                brightness = [np.nan if p is None else float(p[::2, ::2].mean()) for p in pictures]
            chunks.append(Chunk.pack(first, which, eyes, [p is None for p in pictures], brightness))
        return chunks

    def _store(self, chunks: list[Chunk]) -> int:
        self.store.add_chunks(self.run, chunks)
        return len(chunks[0].unreadable)


def _misfit(length: float) -> float:
    return round(abs(length - round(length)), 6)


def plan_job(analysis: Analysis, model: AnyPath | None = None) -> Job:
    """What is left to predict with `model`; None means the one used so far.

    If the model or the region has changed, that is every frame, and the old predictions go.
    """
    run, segmenter = plan_run(analysis, model)
    analysis.start_run(run)
    stretches = runs(~analysis.predictions.analysed)
    return Job(analysis.video if stretches else None, analysis.store, run, segmenter, stretches)


def analyze(
    path: AnyPath | Sequence[AnyPath],
    *,
    store: AnyPath | None = None,
    model: AnyPath | None = None,
    fps: float | None = None,
    numbered: bool | None = None,
    aspect_ratio: float | None = None,
    paired: bool = False,
    progress: Callable[[int, int], None] | None = None,
    threads: int | None = None,
    **choices: Any,
) -> Analysis:
    """Make or resume the analysis of a recording. Options that are not given stay as stored.

    Parameters
    ----------
    path, store, fps, numbered, aspect_ratio, paired
        As for `open_analysis`.
    model
        "default", "ellipse-rcnn", or the path of a model file.
    progress
        Called with the frames done and the frames to do.
    threads
        How many cores to use; by default, up to four.
    **choices
        As for `apply_choices`: `preset`, `region`, `limbus_mm`, `stimuli`, `detector` and so on.
    """
    with open_analysis(
        path, store=store, fps=fps, numbered=numbered, aspect_ratio=aspect_ratio, paired=paired
    ) as analysis:
        apply_choices(analysis, **choices)
        job, done = plan_job(analysis, model), 0
        with closing(job.steps(threads)) as steps:
            for frames in steps:
                done += frames
                if progress is not None:
                    progress(done, job.frame_count)
        analysis.refresh()
    return analysis
