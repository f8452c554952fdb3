"""The Analyse tab: run the model, and go through the detections."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.summary import headline
from napari_pupil.exams.candidates import offered_reactions
from napari_pupil.exams.counting import verdict_names
from napari_pupil.gui.dialogs import ask
from napari_pupil.gui.keymap import COMMANDS
from napari_pupil.gui.layers.manager import LayerManager
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.gallery import Gallery
from napari_pupil.gui.panels.options import OptionsPanel
from napari_pupil.gui.panels.table import Column, StretchTable, time_columns
from napari_pupil.gui.runner import Runner
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import STRENGTH, VERDICT, describe_mark, format_time, label, row
from napari_pupil.pipeline.plan import has_newer_method
from napari_pupil.reactions import Reaction

_PUPIL_TIP = "Its diameter before and after, or the change in percent if there is no scale"
UPDATE_EFFECT = (
    "Measuring again with the present method changes the numbers. Corrections, annotations "
    "and verdicts are kept."
)


class AnalysePanel(Panel):
    """Runs the analysis, and lists the detections of the session's eye."""

    def __init__(
        self, session: Session, runner: Runner, layers: LayerManager, options: OptionsPanel
    ) -> None:
        super().__init__(session)
        self._runner, self._layers = runner, layers
        self.run_button, self.progress = self.button("Analyse", self._run_or_cancel), QProgressBar()
        self.options = options
        self.findings, self.table = label(), StretchTable(self.session)
        self._cells: dict[Reaction, tuple[str, str]] = {}
        self._columns = [
            *time_columns(self.session),
            Column("Reaction", describe_mark, key=lambda r: r.size, tip=STRENGTH),
            Column("Pupil", lambda r: self._cells[r][0], key=lambda r: r.change, tip=_PUPIL_TIP),
            Column("Verdict", lambda r: self._cells[r][1], tip=VERDICT),
        ]
        self.options.setParent(self, Qt.WindowType.Tool)
        self.gallery = Gallery(session)
        self.gallery.setParent(self, Qt.WindowType.Window)
        verdicts = [self.command(name, name.capitalize(), VERDICT) for name in ("accept", "reject")]
        gallery = self.button("Gallery…", self.gallery.open, "Judge all detections together")
        self.window_offer = self.command("window", "")
        self.add(row(self.run_button, self.button("Options…", self.options.open)))
        self.add(row(*verdicts, gallery))
        self.add(self.table, stretch=1)
        # These come and go, so they are below, where they move no button.
        self.add(self.findings, self.progress, self.window_offer)
        session.stretches_by_tab |= {"analyse": self._reactions, "correct": self._reactions}
        self.session.changed.connect(self._show)
        runner.worker.changed.connect(self._show_progress)
        self._show()

    def _reactions(self) -> Sequence[Reaction]:
        session, results = self.session, self.session.visible.results
        return offered_reactions(results.exam, session.eye, session.rater) if results else []

    def _run_or_cancel(self) -> None:
        runner = self._runner
        if runner.running:
            runner.worker.cancel()
            return
        if runner.is_stale and self.session.require_analysis().predictions.analysed.any():
            text = "The model's results are replaced. Corrections and annotations are kept."
            ask("Analyse again", text, "Analyse again")
        elif self._can_update:
            text = f"An earlier method measured this video. {UPDATE_EFFECT}"
            ask("Update", text, "Measure again")
        self._layers.restore()
        runner.start(update=self._can_update)

    @property
    def _can_update(self) -> bool:
        analysis = self.session.analysis
        if analysis is None or not analysis.predictions.analysed.all():
            return False
        return has_newer_method(analysis.settings.run)

    def _show_progress(self) -> None:
        analysis, runner = self.session.analysis, self._runner
        analysed = np.zeros(1, bool) if analysis is None else analysis.predictions.analysed
        self.progress.setMaximum(len(analysed))
        self.progress.setValue(int(analysed.sum()))
        self.progress.setVisible(runner.running or bool(analysed.any() and not analysed.all()))
        left = runner.seconds_left
        self.progress.setFormat("%p%" if left is None else f"%p%, {format_time(left, 0)} left")
        if runner.running:
            text = "Cancel"
        elif analysis is not None and runner.is_stale:
            text = "Analyse again"
        elif self._can_update:
            text = "Update…"
        else:
            text = "Resume" if analysed.any() and not analysed.all() else "Analyse"
        self.run_button.setText(text)
        self.run_button.setEnabled(analysis is not None)

    def _show(self) -> None:
        self._show_progress()
        if self.session.tab != "analyse" and self.session.visible.results is not None:
            return
        results, reactions = self.session.visible.results, self._reactions()
        self._offer_window(results)
        if results is not None and reactions:
            describe = partial(results.exam.describe_change, self.session.eye)
            sizes = [describe(reaction.start_frame, reaction.end_frame) for reaction in reactions]
            verdicts = verdict_names(reactions, results.edits)
            self._cells = dict(zip(reactions, zip(sizes, verdicts, strict=True), strict=True))
        self.table.rows.fill(reactions, self._columns)
        self.findings.setText(self._describe(results) if results else self.session.visible.notice)

    def _offer_window(self, results: Analysis | None) -> None:
        frames = None if results is None else results.exam.proposed_window()
        self.window_offer.setVisible(frames is not None)
        if results is not None and frames is not None:
            start, end = (format_time(results.times[frame], 0) for frame in frames)
            text = f"Count only {start} to {end}, when the eye is in view"
            self.window_offer.setText(COMMANDS["window"].with_key(text))

    def _describe(self, results: Analysis) -> str:
        if not results.predictions.analysed.any() and not results.edits.corrections:
            return "Press Analyse to measure the pupil in every frame."
        track = results.exam.tracks[self.session.eye]
        whose = f"Listed: the {track.name} eye (Shift+H)." if len(results.exam.tracks) > 1 else ""
        summary = f"{results.preset.title.capitalize()}: {headline(results)}."
        return " ".join(filter(None, [summary, track.detection.message, whose]))
