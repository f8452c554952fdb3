"""The detector's settings."""

from pathlib import Path

from magicgui.widgets import ComboBox, Container, FloatSpinBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from napari_pupil.formats.settings_file import read_settings
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel
from napari_pupil.reactions import CONFIGURATIONS, DetectorSettings

_OF_EXTREMA = ("configuration", "cutoff_hz", "delta", "signal")


class DetectorPanel(Panel):
    """A change shows at once: detecting again does not run the network."""

    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.column.setContentsMargins(0, 0, 0, 0)
        detectors = [("Steps", "steps"), ("Extrema (Sokolova et al.)", "extrema")]
        signals = [("Pupil width (A)", "pupil"), ("Limbus minus pupil (B)", "difference")]
        self.form = Container(
            widgets=[
                ComboBox(name="detector", label="Detector", choices=detectors),
                FloatSpinBox(name="sensitivity", label="Sensitivity", min=0.25, max=4, step=0.05),
                ComboBox(
                    name="configuration", label="Configuration", choices=["Own", *CONFIGURATIONS]
                ),
                FloatSpinBox(name="cutoff_hz", label="Cut-off (Hz)", min=0.01, max=10, step=0.01),
                FloatSpinBox(name="delta", label="Delta", min=0, max=10, step=0.01),
                ComboBox(name="signal", label="Signal", choices=signals),
            ]
        )
        self.form.margins = (0, 0, 0, 0)
        self.form.native.layout().setSpacing(2)
        for widget in self.form:
            widget.changed.connect(
                lambda value, name=widget.name: self._on_change(name, value), max_args=1
            )
            if isinstance(widget, ComboBox):
                widget.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            else:
                widget.native.setKeyboardTracking(False)
                widget.native.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
                widget.native.editingFinished.connect(self.setFocus)
        self.add(self.form.native)
        self._shown: DetectorSettings | None = None
        self.workspace.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        analysis = self.workspace.analysis
        settings = analysis.settings.detector if analysis else DetectorSettings()
        if settings == self._shown:
            return
        self._shown, values = settings, settings.model_dump()
        named = (name for name, known in CONFIGURATIONS.items() if known.items() <= values.items())
        values["configuration"] = next(named, "Own")
        for widget in self.form:
            with widget.changed.blocked():
                widget.value = values[widget.name]
            if widget.name != "detector":
                widget.visible = (widget.name in _OF_EXTREMA) == (settings.detector == "extrema")

    def _on_change(self, name: str, value: object) -> None:
        changes = CONFIGURATIONS.get(str(value), {}) if name == "configuration" else {name: value}
        self._shown = None
        self.workspace.attempt(lambda: self.commands.analysis.set_detector(**changes))

    def load(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "Detector settings", "", "Settings (*.json)")
        if path:
            self.commands.analysis.set_detector(**read_settings(Path(path)))
