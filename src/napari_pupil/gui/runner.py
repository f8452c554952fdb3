"""Run an analysis in the background."""

import threading
import time
from contextlib import closing

from qtpy.QtCore import QObject, QTimer, Signal

from napari_pupil.analysis.summary import messages, preset_words
from napari_pupil.errors import PupilError
from napari_pupil.gui.workspace import Workspace
from napari_pupil.pipeline.run import Job, plan_job


class Runner(QObject):
    """The thread only writes to the file. The workspace reads from there, so results fill in."""

    progressed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._thread: threading.Thread | None = None
        self._cancelled = threading.Event()
        self._error: Exception | None = None
        self._started_at = 0.0
        self._done = self._to_do = 0
        self._timer = QTimer(self, interval=250, timeout=self._poll)
        workspace.closing.connect(self.stop)

    @property
    def running(self) -> bool:
        return self._thread is not None

    @property
    def seconds_left(self) -> float | None:
        if not self.running or not self._done:
            return None
        return (time.monotonic() - self._started_at) / self._done * (self._to_do - self._done)

    def start(self, model: str | None = None) -> None:
        if self.running or self._workspace.analysis is None:
            return
        job = plan_job(self._workspace.analysis, model)
        self._cancelled.clear()
        self._error, self._done, self._to_do = None, 0, job.frame_count
        self._started_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(job,), name="pupil analysis")
        self._thread.start()
        self._timer.start()
        self._workspace.say(f"Measuring it as {preset_words(self._workspace.analysis)}.")
        self.progressed.emit()

    def cancel(self) -> None:
        self._cancelled.set()

    def stop(self) -> None:
        """Cancel, and wait for the chunks in hand."""
        if self._thread is not None:
            self.cancel()
            self._thread.join()
            self._thread = None
            self._timer.stop()

    def _run(self, job: Job) -> None:
        try:
            with closing(job.steps()) as steps:
                for frames in steps:
                    self._done += frames
                    if self._cancelled.is_set():
                        return
        except Exception as error:  # Raised again in the main thread.
            self._error = error

    def _poll(self) -> None:
        if self._thread is not None and not self._thread.is_alive():
            self.stop()
            self.progressed.emit()
            self._workspace.attempt(self._finish)
        self.progressed.emit()

    def _finish(self) -> None:
        analysis = self._workspace.analysis
        assert analysis is not None
        analysis.refresh()
        if isinstance(self._error, MemoryError):
            raise PupilError(f"{analysis.name}: out of memory; close other programs and resume")
        if self._error is not None:
            raise self._error
        if not self._workspace.blind:
            self._workspace.say(" ".join(messages(analysis)))
