"""Open a video, analyse it, and go through its reactions."""

from qtpy.QtWidgets import QProgressBar
from superqt import QCollapsible

from napari_pupil.analysis.summary import headline, preset_words
from napari_pupil.exams.tables import verdict_names
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, clock, row, text
from napari_pupil.gui.panels.detector import DetectorPanel
from napari_pupil.gui.panels.exports import export_button
from napari_pupil.gui.panels.options import OptionsPanel, confirm
from napari_pupil.gui.table import Column, StretchTable, time_columns
from napari_pupil.reactions import Reaction

STRENGTH_ORDER = ("", "weak", "medium", "strong")


class AnalysePanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.run_button = self.button("Analyse", self._run_or_cancel)
        self.progress = QProgressBar()
        self.detector, self.options = DetectorPanel(commands), OptionsPanel(commands)
        self.findings = text()
        self.table = StretchTable(self.workspace)
        self._verdicts: dict[Reaction, str] = {}
        self._columns = [
            *time_columns(self.workspace),
            Column(
                "Size",
                lambda r: r.change,
                "{:+.3f}".format,
            ),
            Column(
                "Strength", lambda r: STRENGTH_ORDER.index(r.strength), STRENGTH_ORDER.__getitem__
            ),
            Column("Note", lambda r: self._verdicts[r] or "unclear" * r.unclear),
        ]
        more = QCollapsible("Options")
        more.setDuration(0)
        more.layout().setContentsMargins(0, 0, 0, 0)
        self.options.add(self.button("Load detector settings…", self.detector.load))
        more.addWidget(self.options)
        self.add(row(self.run_button, self.progress), self.detector, self.findings)
        self.add(self.table, stretch=1)
        self.add(
            row(
                self.command("accept", "Accept"),
                self.command("reject", "Reject"),
                export_button(self),
            ),
            more,
        )
        self.workspace.listed["analyse"] = self.workspace.listed["correct"] = self._reactions
        self.workspace.changed.connect(self._show)
        commands.runner.progressed.connect(self._show_progress)
        self._show()

    def _reactions(self) -> list[Reaction]:
        analysis = self.workspace.analysis
        return (
            []
            if analysis is None or self.workspace.blind
            else self.workspace.track.detection.reactions
        )

    def _is_stale(self) -> bool:
        """Whether the predictions are of another model, preset or region than is chosen now."""
        settings = self.commands.analysis.settings
        if (run := settings.run) is None:
            return False
        return (run.model, run.asked or (None, None, run.regions)) != (
            self.workspace.model,
            settings.asked,
        )

    def _run_or_cancel(self) -> None:
        if self.commands.runner.running:
            self.commands.runner.cancel()
            return
        consequence = "The predictions are replaced. Corrections and annotations are kept."
        replacing = self._is_stale() and self.commands.analysis.predictions.chunks
        if not replacing or confirm(self, "Analyse again?", consequence):
            self.workspace.restore_layers()
            self.commands.runner.start(self.workspace.model)

    def _show_progress(self) -> None:
        analysis, runner = self.workspace.analysis, self.commands.runner
        done = 0 if analysis is None else int(analysis.predictions.analysed.sum())
        total = 1 if analysis is None else len(analysis)
        self.progress.setMaximum(total)
        self.progress.setValue(done)
        left = runner.seconds_left
        self.progress.setFormat("%p%" if left is None else f"%p%, {clock(left, 0)} left")
        if runner.running:
            words = "Cancel"
        elif analysis is not None and self._is_stale():
            words = "Analyse again"
        else:
            words = "Resume" if 0 < done < total else "Analyse"
        self.run_button.setText(words)
        self.run_button.setEnabled(analysis is not None)

    def _show(self) -> None:
        self._show_progress()
        analysis, reactions = self.workspace.analysis, self._reactions()
        if analysis is not None:
            names = verdict_names(reactions, analysis.edits, self.workspace.rater)
            self._verdicts = dict(zip(reactions, names, strict=True))
        self.table.rows.fill(reactions, self._columns)
        if analysis is None:
            findings = "Drop a video on the window, or press Open."
        elif self.workspace.blind:
            findings = "Blind mode hides the detections."
        elif not analysis.predictions.chunks and not analysis.edits.corrections:
            findings = "Press Analyse to measure the pupil in every frame."
        elif analysis.infrared:
            eye = f" of the {self.workspace.track.name} eye" * (len(analysis.tracks) > 1)
            findings = (
                f"{preset_words(analysis).capitalize()}: {headline(analysis)}. Constrictions{eye}:"
            )
        elif not self.workspace.track.detection.searched:
            findings = self.workspace.track.detection.message
        else:
            narrower = sum(reaction.direction == "constriction" for reaction in reactions)
            findings = f"Constrictions: {narrower}. Dilations: {len(reactions) - narrower}."
            findings += f" {self.workspace.track.detection.message}".rstrip()
        self.findings.setText(findings)
        self.detector.setVisible(analysis is None or not analysis.infrared)
