"""Analyse many recordings: on this computer's cores, or on a Dask cluster."""

import multiprocessing
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import psutil
from dask.system import CPU_COUNT

from napari_pupil.analysis.summary import file_notes, headline, messages, preset_words
from napari_pupil.errors import ComponentError, Progress, PupilError
from napari_pupil.exams.endpoints import EndpointOptions
from napari_pupil.export.anonymisation import NAMED, Sharing
from napari_pupil.export.tables import export_tables
from napari_pupil.pipeline.analyze import run_analysis
from napari_pupil.pipeline.options import AnalysisOptions
from napari_pupil.segmentation import UnknownVideoKindError
from napari_pupil.storage.error_log import explain_error
from napari_pupil.storage.saving import DiskFullError
from napari_pupil.storage.store import NameTakenError
from napari_pupil.study.cohort import CohortMember
from napari_pupil.study.entries import Entry

_BYTES_PER_WORKER = 1.2e9
_MAX_PROCESSES = 60  # Windows can wait on no more.
_CONNECT_S = 15


@dataclass(frozen=True)
class Batch:
    """What all the recordings of a run share. Its paths are absolute, for other computers."""

    out: Path
    options: AnalysisOptions = field(default_factory=AnalysisOptions)
    store: Path | None = None
    endpoint_options: EndpointOptions = field(default_factory=EndpointOptions)
    sharing: Sharing = NAMED


@dataclass(frozen=True)
class RecordingResult:
    """How one recording of a batch went."""

    entry: Entry
    analysis: Path | None = None
    headline: str = ""
    notes: Sequence[str] = ()
    renamed_files: Sequence[Path] = ()
    error: str = ""
    kind_reason: str = ""

    def member(self, batch: Batch) -> CohortMember:
        """Return the recording's row of the study's table."""
        if self.analysis is None:
            entry = self.entry
            member = CohortMember(entry.paths[0], entry.folder, listed=entry.study)
            return replace(member, error=self.error, kind_reason=self.kind_reason)
        return CohortMember.read(
            self.analysis, self.entry.folder, batch.endpoint_options, batch.store
        )


def run_one(
    batch: Batch,
    entry: Entry,
    threads: int | None,
    progress: Progress | None = None,
) -> RecordingResult:
    """Analyse one recording and write its tables. Only a full disk raises an error."""
    video = {
        n: v for n, v in batch.options.video.items() if n != "fps" or not entry.keeps_own_times
    }
    options = replace(batch.options, video=video, sheet_row=entry.sheet_row)
    run = partial(run_analysis, entry.paths, options, batch.store, entry.paired, progress, threads)
    if entry.error:
        return RecordingResult(entry, error=entry.error)
    try:
        try:
            analysis = run()
        except NameTakenError:  # By a video of the same name in the same store, a moment ago.
            analysis = run()
        folder = batch.out / entry.folder
        renamed = export_tables(analysis, folder, batch.endpoint_options, batch.sharing)
        notes = [*file_notes(analysis), *(f"{analysis.name}: {m}" for m in messages(analysis))]
        lines = [
            headline(analysis),
            f"kind:     {preset_words(analysis)}",
            *analysis.exam.findings(),
        ]
        return RecordingResult(entry, analysis.path, "\n  ".join(lines), notes, renamed)
    except DiskFullError:
        raise
    except Exception as error:  # One recording's failure must not stop the others.
        kind_reason = error.reason if isinstance(error, UnknownVideoKindError) else ""
        message = explain_error(error)
        if isinstance(error, ComponentError) or not isinstance(error, PupilError):
            message = f"{entry.paths[0].name}: {message}"
        return RecordingResult(entry, error=message, kind_reason=kind_reason)


def _crashed(entry: Entry, error: BaseException) -> RecordingResult:
    if isinstance(error, DiskFullError):
        raise error
    cause = f"{type(error).__name__}: {error}"
    return RecordingResult(entry, error=f"{entry.paths[0].name}: its analysis stopped: {cause}")


def run_here(
    batch: Batch, entries: Sequence[Entry], workers: int | None = None
) -> Iterator[RecordingResult]:
    """Yield outcomes as they come, from a process on each core. No port is opened."""
    cores = workers or CPU_COUNT
    fit_in_memory = workers or max(int(psutil.virtual_memory().available / _BYTES_PER_WORKER), 1)
    processes = min(cores, fit_in_memory, len(entries), _MAX_PROCESSES)
    remaining = list(entries)
    while remaining:
        with suppress(BrokenExecutor):
            for outcome in _run_in_pool(
                batch, list(remaining), processes, max(cores // processes, 1)
            ):
                remaining.remove(outcome.entry)
                yield outcome
        # A process that dies takes the pool with it. The recordings that were in hand are run
        # one at a time, to find the one that caused it.
        for entry in remaining[: processes + 1]:
            remaining.remove(entry)
            try:
                yield from _run_in_pool(batch, [entry], 1, cores)
            except BrokenExecutor as error:
                yield _crashed(entry, error)


def _run_in_pool(
    batch: Batch, entries: Sequence[Entry], processes: int, threads: int
) -> Iterator[RecordingResult]:
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        futures = {pool.submit(run_one, batch, entry, threads): entry for entry in entries}
        for future in as_completed(futures):
            error = future.exception()
            if isinstance(error, BrokenExecutor):
                raise error
            yield future.result() if error is None else _crashed(futures[future], error)
    except (KeyboardInterrupt, GeneratorExit):
        for child in multiprocessing.active_children():
            child.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """Make this worker end if the run is killed. What it has stored so far is kept."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(
    batch: Batch, entries: Sequence[Entry], scheduler: str, wait_s: float
) -> Iterator[RecordingResult]:
    """Yield outcomes as they come from a Dask cluster.

    If a worker dies, another resumes its recording. If there is no worker for `wait_s` seconds,
    at the start or later, `PupilError` is raised.
    """
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PupilError(f"--scheduler {scheduler}: no Dask scheduler answers there") from error
    with client:
        # `partial` keeps Dask from looking into the arguments for tasks of its own.
        futures = {client.submit(partial(run_one, batch, e, 1), pure=False): e for e in entries}
        worker_seen_at = time.monotonic()
        while futures:
            for future in [future for future in futures if future.done()]:
                entry = futures.pop(future)
                try:
                    yield future.result()
                except (Exception, CancelledError) as error:
                    yield _crashed(entry, error)
            if not futures or client.nthreads():
                worker_seen_at = time.monotonic()
            elif time.monotonic() - worker_seen_at > wait_s:
                raise PupilError(
                    f"--scheduler {scheduler}: it has had no workers for {wait_s:g} s. Start some "
                    "and run this again, or allow longer with --wait-for-workers"
                )
            time.sleep(0.2)
