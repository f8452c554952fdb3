"""The options that most videos do not need: region, aspect ratio, model and store."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_pupil.analysis.settings import parse_aspect_ratio
from napari_pupil.errors import PupilError
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row, text
from napari_pupil.gui.opening import open_asking
from napari_pupil.gui.preferences import prefer, preferences

_AS_FILED = "As in the file"
_ASPECTS = (_AS_FILED, "4:3", "16:9", "5:4", "1:1", "8:3", "32:9")
_OTHER_MODEL, _BESIDE, _OTHER_STORE = "A model file…", "Beside each video", "In a folder…"


class OptionsPanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.aspect, self.model, self.store = choice(), choice(), choice()
        self.aspect.setEditable(True)
        self._where = text()
        for box, action in (
            (self.aspect, self._set_aspect),
            (self.model, self._choose_model),
            (self.store, self._choose_store),
        ):
            box.setMinimumContentsLength(10)
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.textActivated.connect(
                lambda words, act=action: self.workspace.attempt(lambda: act(words))
            )
        draw = self.button(
            "Draw", lambda: self._when_idle().region.draw(), "For picture-in-picture or 3D"
        )
        self.add(
            row(
                "Region", draw, self.button("Whole frame", lambda: self._when_idle().region.clear())
            ),
            row("Aspect ratio", self.aspect),
            row("Model", self.model),
            row("Keep analyses", self.store),
            self._where,
        )
        self.workspace.opened.connect(self._show)
        self._show()

    def _when_idle(self) -> Commands:
        _ = self.commands.analysis
        if self.commands.runner.running:
            raise PupilError("Cancel the analysis first. What it has done is kept.")
        return self.commands

    def _show(self) -> None:
        analysis = self.workspace.analysis
        run = analysis.settings.run if analysis else None
        model = run.model if run else "default"
        store = self.workspace.store or preferences().store
        ratio = analysis.settings.reading.aspect_ratio if analysis else None
        known = (a for a in _ASPECTS[1:] if parse_aspect_ratio(a) == ratio)
        for box, current, options in (
            (self.aspect, next(known, f"{ratio:.4g}:1") if ratio else _AS_FILED, _ASPECTS),
            (self.model, model, ("default", _OTHER_MODEL)),
            (self.store, str(store or _BESIDE), (_BESIDE, _OTHER_STORE)),
        ):
            box.clear()
            box.addItems(list(dict.fromkeys([*options, current])))
            box.setCurrentText(current)
        self._where.setText(f"This analysis: {analysis.path}" if analysis else "")

    def _set_aspect(self, words: str) -> None:
        try:
            analysis = self._when_idle().analysis
            ratio = None if words == _AS_FILED else parse_aspect_ratio(words)
            if ratio == analysis.settings.reading.aspect_ratio:
                return
            question = (
                "The video must then be analysed again. Corrections and annotations are kept."
            )
            if analysis.predictions.chunks and not confirm(
                self, "Change the aspect ratio?", question
            ):
                return
            analysis.set_reading(aspect_ratio=ratio)
            self.workspace.show(analysis)
        finally:
            self._show()

    def _choose_model(self, words: str) -> None:
        if words == _OTHER_MODEL:
            path, _ = QFileDialog.getOpenFileName(self, "Model", "", "Models (*.pupilmodel)")
            self._show()
            if path:
                self.model.addItem(path)
                self.model.setCurrentText(path)
        self.workspace.changed.emit()

    def _choose_store(self, words: str) -> None:
        folder = words
        if words == _OTHER_STORE:
            folder = QFileDialog.getExistingDirectory(self, "Where to keep analyses")
        if folder:
            prefer(store=None if words == _BESIDE else Path(folder))
            self.workspace.store = None
            analysis = self.workspace.analysis
            if analysis is not None and analysis.store.exists():
                self.workspace.say("This applies to the videos that you open from now on.")
            elif analysis is not None:
                reading = analysis.settings.reading
                moved = open_asking(analysis.video.path, None, reading.fps, reading.numbered)
                self.workspace.show(moved or analysis)
        self._show()


def confirm(parent: Panel, title: str, consequence: str) -> bool:
    answer = QMessageBox.question(parent, title, f"{title}\n\n{consequence}")
    return bool(answer == QMessageBox.StandardButton.Yes)
