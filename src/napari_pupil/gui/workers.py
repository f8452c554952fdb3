"""Long work: napari's worker threads, and child processes for training and batches."""

import json
import operator
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from napari.qt.threading import FunctionWorker
from qtpy.QtCore import (
    QEventLoop,
    QObject,
    QProcess,
    QProcessEnvironment,
    Qt,
    QThreadPool,
    QTimer,
    Signal,
)
from qtpy.QtWidgets import QApplication, QProgressDialog

from napari_pupil.analysis import Analysis
from napari_pupil.errors import Progress, PupilError
from napari_pupil.gui.widgets import follow_theme

T = TypeVar("T")
Attempt = Callable[[Callable[[], object]], object]

# A run, a study's summary and an export must not queue for each other on a small laptop.
_MIN_THREADS = 4
_DIALOG_DELAY_MS = 300


class CancelledError(PupilError):
    """The user cancelled a question or a piece of work."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


class Worker(QObject):
    """Runs one function at a time in a thread, and hands its outcome to the GUI thread."""

    changed = Signal()
    """The work has started, progressed or ended."""

    def __init__(self, parent: QObject | None, attempt: Attempt = operator.call) -> None:
        super().__init__(parent)
        self._attempt = attempt
        self.done = self.total = 0
        self._current: tuple[FunctionWorker, Future, Callable[[Future], object]] | None = None
        self._timer = QTimer(self, interval=250, timeout=self.changed.emit)

    @property
    def running(self) -> bool:
        return self._current is not None

    def start(
        self, work: Callable[[Progress], T], then: Callable[[Future[T]], object] = Future.result
    ) -> Future[T]:
        """Run `work`, in place of any earlier work, and call `then` with its outcome."""
        self.cancel()
        outcome: Future[T] = Future()

        def report(done: int, total: int) -> None:
            if thread.abort_requested:
                raise CancelledError
            self.done, self.total = done, total

        def run() -> None:
            try:
                outcome.set_result(work(report))
            except Exception as error:  # `Future.result` raises it again in the GUI thread.
                outcome.set_exception(error)

        pool = QThreadPool.globalInstance()
        pool.setMaxThreadCount(max(pool.maxThreadCount(), _MIN_THREADS))
        thread = FunctionWorker(run)
        thread.finished.connect(self._deliver)
        self._current, self.done, self.total = (thread, outcome, then), 0, 0
        thread.start()
        self._timer.start()
        self.changed.emit()
        return outcome

    def cancel(self) -> None:
        """Stop the work at its next progress report, without waiting, and drop its outcome."""
        if self._current is not None:
            self._current[0].quit()
            self._end()

    def _end(self) -> None:
        self._current = None
        self._timer.stop()
        self.changed.emit()

    def _deliver(self) -> None:
        if self._current is not None and self._current[1].done():
            _, outcome, then = self._current
            self._end()
            self._attempt(lambda: then(outcome))


def wait_for(title: str, work: Callable[[Progress], T]) -> T:
    """Return the result of `work`, which runs in a worker, with a progress dialog if it is slow."""
    worker, loop = Worker(None), QEventLoop()
    outcome = worker.start(work, lambda _: loop.quit())
    QTimer(loop, singleShot=True, timeout=loop.quit).start(_DIALOG_DELAY_MS)
    loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    if worker.running:
        dialog = QProgressDialog(f"{title}…", "Cancel", 0, 0, QApplication.activeWindow())
        dialog.setWindowTitle(title)
        follow_theme(dialog)
        dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
        dialog.setAutoReset(False)
        dialog.canceled.connect(loop.quit)
        worker.changed.connect(lambda: _show_progress(dialog, worker))
        dialog.show()
        loop.exec()
        worker.changed.disconnect()
        dialog.reset()  # Or Qt's own timer would show it again, four seconds after it was made.
        dialog.hide()
        dialog.deleteLater()
    if worker.running:
        worker.cancel()
        raise CancelledError
    return outcome.result()


def _show_progress(dialog: QProgressDialog, worker: Worker) -> None:
    if worker.running and worker.total:
        dialog.setMaximum(worker.total)
        dialog.setValue(worker.done)


def on_own_copy(
    analysis: Analysis, work: Callable[[Analysis, Progress], T]
) -> Callable[[Progress], T]:
    """Make work for a thread that opens the analysis again, so it has a decoder of its own."""
    snapshot = analysis.file.snapshot()

    def run(progress: Progress) -> T:
        with Analysis(snapshot.reopen()) as copy:
            return work(copy, progress)

    return run


class ChildProcess(QObject):
    """Runs a `napari-pupil` command in another process, which may use torch or every core."""

    reported = Signal(dict)
    """One line of the command's `--json` output."""
    ended = Signal(str)
    """The reason why it failed, or an empty string."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process = QProcess(self)
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("PYTHONIOENCODING", "utf-8")
        # Otherwise a folder named like a module, in the working directory, would be imported.
        environment.insert("PYTHONSAFEPATH", "1")
        self._process.setProcessEnvironment(environment)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._on_finished)
        self._cancelled = False
        QApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def running(self) -> bool:
        return bool(self._process.state() != QProcess.ProcessState.NotRunning)

    def start(self, arguments: Sequence[str | Path]) -> None:
        self._cancelled = False
        self._process.start(sys.executable, ["-m", "napari_pupil", *map(str, arguments), "--json"])

    def cancel(self) -> None:
        """Kill the process. Every command keeps the work that it had finished."""
        if self.running:
            self._cancelled = True
            self._process.kill()
            self._process.waitForFinished(5000)

    def _read(self) -> None:
        while self._process.canReadLine():
            if (line := bytes(self._process.readLine().data())).startswith(b"{"):
                self.reported.emit(json.loads(line))

    def _on_finished(self, code: int, status: Any) -> None:
        self._read()
        errors = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
        if self._cancelled:
            self.ended.emit("Cancelled.")
        elif code == 0 and status == QProcess.ExitStatus.NormalExit:
            self.ended.emit("")
        else:
            self.ended.emit(next(reversed(errors.strip().splitlines()), "It stopped unexpectedly."))
