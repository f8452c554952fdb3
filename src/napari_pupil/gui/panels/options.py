"""The options that most videos do not need."""

import html
from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QComboBox, QFileDialog, QInputDialog, QMessageBox

from napari_pupil.errors import PupilError
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row, text
from napari_pupil.gui.opening import open_asking
from napari_pupil.gui.preferences import prefer, preferences
from napari_pupil.segmentation.model_file import MODEL_NAMES, MODEL_SUFFIX
from napari_pupil.storage.location import data_folder
from napari_pupil.storage.settings import Settings, parse_aspect_ratio

_AS_FILED = "As in the file"
_ASPECTS = (_AS_FILED, "4:3", "16:9", "5:4", "1:1", "8:3", "32:9")
_OTHER_MODEL, _BESIDE, _OTHER_STORE = "A model file…", "Beside each video", "In a folder…"
_KINDS = {
    "Tell from the pictures": (None, None),
    "Surgery": ("surgery", None),
    "Infrared": ("infrared", None),
    "Infrared, one eye": ("infrared", 1),
    "Infrared, two eyes": ("infrared", 2),
}
_PIXELS, _RULER = "Pixels", "mm, from a line on a ruler…"
# The source of the scale, what to ask for, a usual value, and its decimals.
_SCALES = {
    "mm, from the measured limbus…": ("limbus", "White-to-white diameter (mm)", 11.7, 2),
    "mm, from an assumed limbus…": ("assumed limbus", "Assumed diameter (mm)", 11.7, 2),
    "mm, from a known scale…": ("scale", "Millimetres per pixel", 0.1, 5),
}


class OptionsPanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.kind, self.side = self._box(self._set_kind), self._box(self._set_side)
        self.scale, self.aspect = self._box(self._set_scale), self._box(self._set_aspect)
        self.model, self.store = self._box(self._choose_model), self._box(self._choose_store)
        self.aspect.setEditable(True)
        self._where = text()
        self._shown: object = None
        self.add(
            row("Video", self.kind),
            row("Sizes in", self.scale),
            row("Eye", self.side),
            row(
                "Region",
                self.button(
                    "Draw",
                    lambda: self._when_idle().region.draw(),
                    "For an inset, 3D, or each of two eyes",
                ),
                self.button("Whole frame", lambda: self._when_idle().analysis.set_regions([])),
            ),
            row("Aspect ratio", self.aspect),
            row("Model", self.model),
            row("Keep analyses", self.store),
            self._where,
        )
        self.workspace.changed.connect(self._show_if_changed)
        self._show()

    def _box(self, action: Callable[[str], object]) -> QComboBox:
        def act(words: str) -> None:
            self.workspace.attempt(lambda: action(words))
            self._show()

        box = choice()
        box.setMinimumContentsLength(10)
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.textActivated.connect(act)
        return box

    def _when_idle(self) -> Commands:
        _ = self.commands.analysis
        if self.commands.runner.running:
            raise PupilError("Cancel the analysis first. What it has done is kept.")
        return self.commands

    def _show_if_changed(self) -> None:
        analysis = self.workspace.analysis
        if (
            state := (analysis and (analysis.path, analysis.settings), self.workspace.model)
        ) != self._shown:
            self._shown = state
            self._show()

    def _show(self) -> None:
        analysis = self.workspace.analysis
        settings = analysis.settings if analysis else Settings()
        ratio, asked = settings.reading.aspect_ratio, (settings.preset, settings.eyes)
        known = (a for a in _ASPECTS[1:] if parse_aspect_ratio(a) == ratio)
        kind = next(
            (name for name, means in _KINDS.items() if means == asked), f"Eyes: {settings.eyes}"
        )
        for box, current, options in (
            (self.kind, kind, _KINDS),
            (self.side, settings.side, ("unknown", "right", "left")),
            (
                self.scale,
                f"mm: {settings.scale}" if settings.scale else _PIXELS,
                (_PIXELS, *_SCALES, _RULER),
            ),
            (self.aspect, next(known, f"{ratio:.4g}:1") if ratio else _AS_FILED, _ASPECTS),
            (self.model, self.workspace.model, (*MODEL_NAMES, _OTHER_MODEL)),
            (
                self.store,
                str(self.workspace.store or preferences().store or _BESIDE),
                (_BESIDE, _OTHER_STORE),
            ),
        ):
            box.clear()
            box.addItems(list(dict.fromkeys([*options, current])))
            box.setCurrentText(current)
        self.side.parentWidget().setVisible(analysis is None or len(analysis.regions) == 1)
        self._where.setText(f"This analysis: {analysis.path}" if analysis else "")

    def _set_kind(self, words: str) -> None:
        if words in _KINDS:
            preset, eyes = _KINDS[words]
            self._when_idle().analysis.configure(preset=preset, eyes=eyes)

    def _set_side(self, words: str) -> None:
        self.commands.analysis.configure(side=words)

    def _set_scale(self, words: str) -> None:
        analysis = self.commands.analysis
        if words == _PIXELS:
            analysis.configure(scale=None)
        elif words == _RULER:
            self.commands.ruler.draw()
        elif words in _SCALES:
            source, question, usual, decimals = _SCALES[words]
            mm, given = QInputDialog.getDouble(self, "Scale", question, usual, 0.0001, 20, decimals)
            if given:
                analysis.configure(scale={"source": source, "mm": mm})

    def _set_aspect(self, words: str) -> None:
        analysis = self._when_idle().analysis
        ratio = None if words == _AS_FILED else parse_aspect_ratio(words)
        question = "The video must then be analysed again. Corrections and annotations are kept."
        if ratio != analysis.settings.reading.aspect_ratio and (
            not analysis.predictions.chunks or confirm(self, "Change the aspect ratio?", question)
        ):
            analysis.set_reading(aspect_ratio=ratio)
            self.workspace.show(analysis)

    def _choose_model(self, words: str) -> None:
        if words == _OTHER_MODEL:
            folder = str(data_folder() / "models")
            words, _ = QFileDialog.getOpenFileName(
                self, "Model", folder, f"Models (*{MODEL_SUFFIX})"
            )
        if words:
            self.workspace.set_model(words)

    def _choose_store(self, words: str) -> None:
        folder = words
        if words == _OTHER_STORE:
            folder = QFileDialog.getExistingDirectory(self, "Where to keep analyses")
        if not folder:
            return
        prefer(store=None if words == _BESIDE else Path(folder))
        self.workspace.store = None
        analysis = self.workspace.analysis
        if analysis is not None and analysis.store.exists():
            self.workspace.say("This applies to the videos that you open from now on.")
        elif analysis is not None:
            paths, reading = [part.path for part in analysis.video.parts], analysis.settings.reading
            moved = open_asking(paths, None, reading.fps, reading.numbered, reading.paired)
            self.workspace.show(moved or analysis)


def confirm(parent: Panel, title: str, consequence: str) -> bool:
    words = html.escape(f"{title}\n\n{consequence}").replace("\n", "<br>")
    return bool(
        QMessageBox.question(parent, title, f"<p>{words}</p>") == QMessageBox.StandardButton.Yes
    )
