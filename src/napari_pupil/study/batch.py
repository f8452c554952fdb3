"""Analyse many recordings: on this computer's cores, or on a Dask cluster."""

import gc
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from dask.system import CPU_COUNT

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.summary import headline, messages, preset_words
from napari_pupil.errors import PupilError, error_message
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.pipeline.run import analyze
from napari_pupil.storage.store import NameTakenError
from napari_pupil.study.cohort import CohortMember
from napari_pupil.study.entries import Entry
from napari_pupil.study.export import export_tables

_BYTES_PER_WORKER = 1.2e9
_CONNECT_S = 15


@dataclass(frozen=True)
class Batch:
    """What all the recordings of a run share. Its paths are absolute, for other computers."""

    out: Path
    choices: dict[str, Any] = field(default_factory=dict)
    counting: EndpointOptions = field(default_factory=EndpointOptions)
    anonymous: bool = False


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    analysis: Path | None = None
    headline: str = ""
    notes: Sequence[str] = ()
    kept: Sequence[Path] = ()
    error: str = ""

    def member(self, counting: EndpointOptions) -> CohortMember:
        if self.analysis is not None:
            return CohortMember.read(self.analysis, self.entry.folder, counting)
        return CohortMember(
            self.entry.paths[0], self.entry.folder, None, self.error, self.entry.study
        )


def run_one(
    batch: Batch,
    entry: Entry,
    threads: int | None,
    progress: Callable[[int, int], None] | None = None,
) -> Outcome:
    # The last analysis lies in reference cycles, and a worker would grow by 100 MB for each.
    gc.collect()
    choices = batch.choices | entry.choices
    if "limbus_mm" in entry.choices:
        choices.pop("mm_per_px", None)

    def run() -> Analysis:
        return analyze(
            entry.paths, paired=entry.paired, threads=threads, progress=progress, **choices
        )

    try:
        try:
            analysis = run()
        except NameTakenError:  # By a namesake in the same store, a moment ago.
            analysis = run()
        kept = export_tables(analysis, batch.out / entry.folder, batch.counting, batch.anonymous)
        notes = [*analysis.video_notes, *(f"{analysis.name}: {m}" for m in messages(analysis))]
        words = f"{headline(analysis)}\n  kind:     {preset_words(analysis)}"
        if analysis.infrared:
            words += "".join(f"\n  {line}" for line in analysis.pupillometry.findings())
        return Outcome(entry, analysis.path, words, notes, kept)
    except (PupilError, OSError) as error:
        words = error_message(error)
        named = any(path.name in words for path in entry.paths)
        return Outcome(entry, error=words if named else f"{entry.paths[0].name}: {words}")


def _failed(entry: Entry, error: BaseException) -> Outcome:
    return Outcome(
        entry, error=f"{entry.paths[0].name}: its analysis stopped: {type(error).__name__}: {error}"
    )


def run_here(
    batch: Batch, entries: Sequence[Entry], workers: int | None = None
) -> Iterator[Outcome]:
    """Outcomes as they come, from a process on each core. This opens no port."""
    cores = workers or CPU_COUNT
    fitting = workers or max(int(psutil.virtual_memory().available / _BYTES_PER_WORKER), 1)
    processes = min(cores, fitting, len(entries), 60)
    left = list(entries)
    while left:
        with suppress(BrokenExecutor):
            for outcome in _in_pool(batch, list(left), processes, max(cores // processes, 1)):
                left.remove(outcome.entry)
                yield outcome
        # A process has died, and took the others with it. Those at work are run alone, to see
        # whose.
        for entry in left[: processes + 1]:
            left.remove(entry)
            try:
                yield from _in_pool(batch, [entry], 1, cores)
            except BrokenExecutor as error:
                yield _failed(entry, error)


def _in_pool(
    batch: Batch, entries: Sequence[Entry], processes: int, threads: int
) -> Iterator[Outcome]:
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _end_with_parent)
    try:
        futures = {pool.submit(run_one, batch, entry, threads): entry for entry in entries}
        for future in as_completed(futures):
            error = future.exception()
            if isinstance(error, BrokenExecutor):
                raise error
            yield future.result() if error is None else _failed(futures[future], error)
    except (KeyboardInterrupt, GeneratorExit):
        for child in multiprocessing.active_children():
            child.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """A run that is killed must leave no worker behind. What is stored so far is kept."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(batch: Batch, entries: Sequence[Entry], scheduler: str) -> Iterator[Outcome]:
    """A worker that dies has its recording handed to another, which resumes it."""
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PupilError(f"--scheduler {scheduler}: no Dask scheduler answers there") from error
    with client:
        # `partial` keeps Dask from looking into the arguments for tasks of its own.
        futures = {client.submit(partial(run_one, batch, e, 1), pure=False): e for e in entries}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except (Exception, CancelledError) as error:
                yield _failed(futures[future], error)
