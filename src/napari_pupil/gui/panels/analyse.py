"""Open a video, analyse it, and go through its reactions."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QProgressBar
from superqt import QCollapsible

from napari_pupil.analysis.tables import verdict_names
from napari_pupil.formats.results import export_tables
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, clock, row, text
from napari_pupil.gui.panels.detector import DetectorPanel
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
                self.button("Export…", self._export, "Write the tables"),
            ),
            more,
        )
        self.workspace.listed["analyse"] = self.workspace.listed["correct"] = self._reactions
        self.workspace.changed.connect(self._show)
        commands.runner.progressed.connect(self._show_progress)
        self._show()

    def _reactions(self) -> list[Reaction]:
        analysis = self.workspace.analysis
        return [] if analysis is None or self.workspace.blind else analysis.detection.reactions

    def _is_stale(self) -> bool:
        """Whether the predictions were made with another model or region than is chosen now."""
        settings = self.commands.analysis.settings
        chosen = self.options.model.currentText(), settings.regions[0]
        return settings.run is not None and (settings.run.model, settings.run.region) != chosen

    def _run_or_cancel(self) -> None:
        if self.commands.runner.running:
            self.commands.runner.cancel()
            return
        consequence = "The predictions are replaced. Corrections and annotations are kept."
        replacing = self._is_stale() and self.commands.analysis.predictions.chunks
        if not replacing or confirm(self, "Analyse again?", consequence):
            self.workspace.restore_layers()
            self.commands.runner.start(self.options.model.currentText())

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
            names = verdict_names(reactions, analysis.work, self.workspace.rater)
            self._verdicts = dict(zip(reactions, names, strict=True))
        self.table.rows.fill(reactions, self._columns)
        if analysis is None:
            findings = "Drop a video on the window, or press Open."
        elif self.workspace.blind:
            findings = "Blind mode hides the detections."
        elif not analysis.predictions.chunks and not analysis.work.corrections:
            findings = "Press Analyse to measure the pupil in every frame."
        elif not analysis.detection.searched:
            findings = analysis.detection.message
        else:
            narrower = sum(reaction.direction == "constriction" for reaction in reactions)
            findings = f"Constrictions: {narrower}. Dilations: {len(reactions) - narrower}."
            findings += f" {analysis.detection.message}".rstrip()
        self.findings.setText(findings)

    def _export(self) -> None:
        analysis = self.commands.analysis
        folder = QFileDialog.getExistingDirectory(
            self, "Export the tables into", str(analysis.path.parent)
        )
        if folder:
            target = Path(folder) / Path(analysis.name).stem
            kept = "".join(
                f" An edited table is kept as {p.name}." for p in export_tables(analysis, target)
            )
            self.workspace.say(f"The tables are in {target}.{kept}")
