"""Measure a study's random sample of frames, with the model and other raters hidden."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QInputDialog

from napari_pupil.analysis import open_analysis
from napari_pupil.analysis.edits.corrections import DiscName
from napari_pupil.errors import PupilError
from napari_pupil.evaluation.sampling import (
    SAMPLE,
    SampledFrame,
    draw_frames,
    read_sample,
    readings_of,
    store_reading,
)
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, row, text
from napari_pupil.gui.opening import open_asking
from napari_pupil.gui.panels.exports import show_file
from napari_pupil.gui.preferences import preferences
from napari_pupil.reports.validation import VALIDATION_REPORT, write_validation
from napari_pupil.study.cohort import Cohort


class ValidatePanel(Panel):
    measuring = Signal(bool)

    def __init__(self, commands: Commands, study: Callable[[], tuple[Path, Cohort]]) -> None:
        super().__init__(commands)
        self._study = study
        self._waiting: list[SampledFrame] = []
        self._total, self._pupil_px = 0, 0.0
        self.menu_button = self.menu(
            "Validate", {"Measure the sample…": self.start, "Report the agreement…": self._report}
        )
        self.words = text()
        self.add(
            self.words,
            row(self.button("Done", self._done), self.button("Start again", self._show_frame)),
            row(
                self.button("Cannot be measured", lambda: self._store(None, None)),
                self.button("Stop", self.stop),
            ),
        )
        self.column.addStretch()
        self.hide()
        self.workspace.changed.connect(self._on_changed)

    def start(self) -> None:
        folder, cohort = self._study()
        if not (folder / SAMPLE).exists():
            question = (
                "How many frames should be drawn at random? Every rater measures the same ones."
            )
            count, given = QInputDialog.getInt(self, "Validate", question, 50, 3, 10_000)
            if not given:
                return
            draw_frames(cohort, count, 0, folder / SAMPLE)
        sample, rater = read_sample(folder / SAMPLE, cohort), self.workspace.rater
        self._total, self._waiting = len(sample), []
        for path in dict.fromkeys(item.path for item in sample):
            analysis = open_analysis(path)
            self._waiting += [
                i for i in sample if i.path == path and rater not in readings_of(analysis, i)
            ]
        self.workspace.set_blind(True, remember=False)
        self.measuring.emit(True)
        self.show()
        self._show_frame()

    def stop(self) -> None:
        self._waiting = []
        self.commands.edge_points.stop()
        self.hide()
        self.measuring.emit(False)
        self.workspace.set_blind(preferences().blind, remember=False)

    def _on_changed(self) -> None:
        if self._waiting and (self.workspace.task != "study" or not self.workspace.blind):
            self.stop()

    def _show_frame(self) -> None:
        if not self._waiting:
            self.stop()
            self.workspace.say("You have measured the whole sample.")
            return
        item, analysis = self._waiting[0], self.workspace.analysis
        self.commands.edge_points.stop()
        if analysis is None or analysis.path != item.path:
            if (analysis := open_asking([item.path], self.workspace.store)) is None:
                self.stop()
                return
            self.workspace.show(analysis)
        self.workspace.go_to(item.frame)
        self._pupil_px = 0.0
        self._ask("pupil")

    def _ask(self, disc: DiscName) -> None:
        analysis, item = self.commands.analysis, self._waiting[0]
        whose = f"the {analysis.eye_names[item.eye]} eye's" if len(analysis.regions) > 1 else "the"
        number = self._total - len(self._waiting) + 1
        self.words.setText(
            f"Frame {number} of {self._total}. Click round {whose} {disc.upper()}, then press Done."
        )
        self.commands.edge_points.start(disc, corrects=False)

    def _at_frame(self) -> SampledFrame:
        item = self._waiting[0]
        if (self.commands.analysis.path, self.workspace.frame) != (item.path, item.frame):
            self._show_frame()
            raise PupilError("That was another frame. This is the one to measure.")
        return item

    def _done(self) -> None:
        item, analysis = self._at_frame(), self.commands.analysis
        ellipse = self.commands.edge_points.ellipse
        if ellipse is None:
            raise PupilError("Click five or more points on the edge first.")
        if analysis.eye_at(ellipse.x) != item.eye:
            raise PupilError("That is the other eye. Press Start again.")
        if analysis.infrared:
            self._store(ellipse.major, None)
        elif not self._pupil_px:
            self._pupil_px = ellipse.major
            self._ask("limbus")
        elif ellipse.major <= self._pupil_px:
            raise PupilError("The limbus must be larger than the pupil. Press Start again.")
        else:
            self._store(self._pupil_px, ellipse.major)

    def _store(self, pupil_px: float | None, limbus_px: float | None) -> None:
        store_reading(
            self.commands.analysis, self._at_frame(), self.workspace.rater, pupil_px, limbus_px
        )
        del self._waiting[0]
        self._show_frame()

    def _report(self) -> None:
        folder, cohort = self._study()
        if out := QFileDialog.getExistingDirectory(self, "Write the report into", str(folder)):
            write_validation(cohort, folder / SAMPLE, Path(out))
            show_file(Path(out) / VALIDATION_REPORT)
            self.workspace.say(f"The report is in {out}.")
