"""Run a model over a video: decoding, inference and storing, all at once."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from napari_pupil.analysis.analysis import Analysis
from napari_pupil.analysis.measures import Chunk
from napari_pupil.analysis.opening import AnyPath, open_analysis
from napari_pupil.analysis.settings import Run
from napari_pupil.analysis.store import Store
from napari_pupil.geometry import Region
from napari_pupil.reactions.trace import runs
from napari_pupil.segmentation import Segmenter, check_preset, load_model
from napari_pupil.segmentation.model_file import BUNDLED
from napari_pupil.video import Video

# Each chunk finds the eye afresh and is stored whole, so a resumed run equals a clean one.
CHUNK_FRAMES = 64
# Frames are decoded no larger than this across the region's short side: an eye that spans 40 % of
# it then has the pixels that the network uses.
_WORKING_SIDE = 360
# More threads than this only queue for Python's lock, and each holds a chunk of frames.
_MAX_THREADS = 4


@dataclass(frozen=True)
class Job:
    """The frames that an analysis still lacks. It may run in any thread."""

    video: Video
    store: Store
    run: Run
    segmenter: Segmenter
    stretches: list[tuple[int, int]]

    @property
    def frame_count(self) -> int:
        return sum(stop - start for start, stop in self.stretches)

    def steps(self) -> Generator[int, None, None]:
        """Analyse, giving the number of frames after each chunk is stored. Close it to cancel."""
        threads = min(os.cpu_count() or 1, _MAX_THREADS)
        pending: deque[Future[Chunk]] = deque()
        with ThreadPoolExecutor(threads) as pool, closing(self._read_chunks()) as chunks:
            for first, pictures in chunks:
                pending.append(pool.submit(self._predict, first, pictures))
                while len(pending) > threads or (pending and pending[0].done()):
                    yield self._store(pending.popleft().result())
            while pending:
                yield self._store(pending.popleft().result())

    def _working_frame(self) -> tuple[float, tuple[int, int], Region]:
        """The scale at which frames are decoded, their shape, and the region within them."""
        height, width = self.video.shape
        region = self.run.region or Region(0, 0, width, height)
        short_side = min(region.width, region.height)
        rows = round(height * min(_WORKING_SIDE / short_side, 1))
        # Of the nearby sizes, the one whose two sides are scaled most alike.
        rows = min(
            range(rows, min(rows + 16, height + 1)), key=lambda n: _misfit(n * width / height)
        )
        scale = rows / height
        small = Region(*(round(value * scale) for value in vars(region).values()))
        return scale, (rows, round(width * scale)), small

    def _read_chunks(self) -> Generator[tuple[int, list[NDArray | None]], None, None]:
        _, shape, region = self._working_frame()
        window = slice(region.y, region.y + region.height), slice(region.x, region.x + region.width)
        for start, stop in self.stretches:
            with closing(self.video.scan(start, stop, shape)) as frames:
                # A copy of the region lets the rest of a large frame go.
                crops: Iterator[NDArray | None] = (
                    frame[window].copy("K") if frame is not None and self.run.region else frame
                    for frame in frames
                )
                for first in range(start, stop, CHUNK_FRAMES):
                    yield first, list(islice(crops, CHUNK_FRAMES))

    def _predict(self, first: int, pictures: list[NDArray | None]) -> Chunk:
        scale, _, region = self._working_frame()
        corner = region.x / scale, region.y / scale
        eyes = [eye.scaled(1 / scale, corner) for eye in self.segmenter.follow(pictures)]
        return Chunk.pack(first, eyes, [picture is None for picture in pictures])

    def _store(self, chunk: Chunk) -> int:
        self.store.add_chunk(self.run, chunk)
        return len(chunk.unreadable)


def _misfit(length: float) -> float:
    return round(abs(length - round(length)), 6)


def plan_job(analysis: Analysis, model: AnyPath | None = None) -> Job:
    """What is left to predict with `model`; None means the one used so far.

    If the model or the region has changed, that is every frame, and the old predictions go.
    """
    previous = analysis.settings.run
    name = os.fspath(model or (previous.model if previous else "default"))
    loaded = load_model(name)
    segmenter, video = Segmenter(loaded), analysis.video
    run = Run(
        model=name if name in BUNDLED else str(Path(name).absolute()),
        model_sha256=loaded.sha256,
        region=analysis.settings.regions[0],
        chunk_frames=CHUNK_FRAMES,
        software_version=version("napari-pupil"),
    )
    analysis.start_run(run)
    return Job(video, analysis.store, run, segmenter, runs(~analysis.predictions.analysed))


def analyze(
    path: AnyPath,
    *,
    store: AnyPath | None = None,
    preset: str = "auto",
    model: AnyPath | None = None,
    fps: float | None = None,
    numbered: bool | None = None,
    aspect_ratio: float | None = None,
    region: tuple[int, int, int, int] | None = None,
    progress: Callable[[int, int], None] | None = None,
    **detector_settings: Any,
) -> Analysis:
    """Make or resume the analysis of a video. Options that are not given stay as they are stored.

    Parameters
    ----------
    path, store, fps, numbered, aspect_ratio
        As for `open_analysis`.
    preset
        "auto" or "surgery".
    model
        "default", or the path of a model file.
    region
        The part of the frame to look in: x, y, width and height, in pixels.
    progress
        Called with the frames done and the frames to do.
    **detector_settings
        Fields of `DetectorSettings`, such as `detector`, `cutoff_hz` and `delta`.
    """
    check_preset(preset)
    with open_analysis(
        path, store=store, fps=fps, numbered=numbered, aspect_ratio=aspect_ratio
    ) as analysis:
        analysis.set_detector(**detector_settings)
        if region is not None:
            analysis.set_region(Region(*region))
        job, done = plan_job(analysis, model), 0
        with closing(job.steps()) as steps:
            for frames in steps:
                done += frames
                if progress is not None:
                    progress(done, job.frame_count)
        analysis.refresh()
    return analysis
