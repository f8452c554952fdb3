"""Analyse the open recording in the background."""

import time
from concurrent.futures import Future

from qtpy.QtCore import QObject

from napari_pupil.analysis.summary import messages
from napari_pupil.errors import PupilError
from napari_pupil.gui.dialogs import ask_video_kind
from napari_pupil.gui.session import Session
from napari_pupil.gui.workers import on_own_copy
from napari_pupil.pipeline.plan import Plan, plan_run
from napari_pupil.pipeline.run import make_job
from napari_pupil.segmentation import UnknownVideoKindError


class Runner(QObject):
    """Plans and runs in a worker, which only writes to the file. The session reads from there."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.worker = session, session.new_worker()
        self.chosen_model: str | None = None
        """The model that the user chose. It stays chosen from video to video."""
        self._started_at = 0.0
        session.closing.connect(self.worker.cancel)

    @property
    def running(self) -> bool:
        return self.worker.running

    @property
    def model(self) -> str:
        """The model of the next run."""
        run = self._session.analysis and self._session.analysis.settings.run
        return self.chosen_model or (run.model if run else "default")

    @property
    def is_stale(self) -> bool:
        """Whether the predictions are of another model, preset or region than is chosen now."""
        settings = self._session.require_analysis().settings
        if (run := settings.run) is None:
            return False
        return (run.model, run.asked or (None, None, run.regions)) != (self.model, settings.asked)

    @property
    def seconds_left(self) -> float | None:
        done, total = self.worker.done, self.worker.total
        if not self.running or not done:
            return None
        return (time.monotonic() - self._started_at) / done * (total - done)

    def choose_model(self, model: str) -> None:
        self.chosen_model = model
        self._session.changed.emit()

    def require_idle(self) -> None:
        if self.running:
            raise PupilError("Cancel the analysis first. What it has done is kept.")

    def start(self, update: bool = False) -> None:
        """Analyse the frames that are left; or all, if the predictions are stale or to `update`."""
        analysis, model = self._session.require_analysis(), self.model
        self._session.show_message("Looking at the video…")
        work = on_own_copy(analysis, lambda copy, _: plan_run(copy, model, update))
        self.worker.start(work, self._on_planned)

    def _on_planned(self, outcome: Future[Plan]) -> None:
        session, analysis = self._session, self._session.require_analysis()
        try:
            plan = outcome.result()
        except UnknownVideoKindError as error:
            analysis.file.configure(preset=ask_video_kind(error.name, error.reason))
            self.start()
            return
        analysis.file.start_run(plan.run)
        session.show_message("")
        self._started_at = time.monotonic()
        self.worker.start(make_job(analysis, plan).measure, self._on_finished)

    def _on_finished(self, outcome: Future[None]) -> None:
        self._session.require_analysis().refresh()
        try:
            outcome.result()
        except MemoryError:
            raise PupilError("Out of memory. Close other programs, then press Resume.") from None
        if (results := self._session.visible.results) is not None:
            self._session.show_message(" ".join(messages(results)))
