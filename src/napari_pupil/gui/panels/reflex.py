"""Set the stimuli of an infrared recording, and go through its reflexes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from magicgui.widgets import request_values
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QFileDialog

from napari_pupil.analysis.edits import annotations, stimuli
from napari_pupil.formats.traces import read_stimuli
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row, text
from napari_pupil.gui.table import Column, StretchTable, time_columns
from napari_pupil.reflex import Protocol
from napari_pupil.reflex.comparison import RAPD_FORMULA
from napari_pupil.signals import nearest
from napari_pupil.storage.records import Interval

_ORIGINS = {
    "brightness": "found in the brightness",
    "imported": "imported",
    "protocol": "from a protocol",
    "hand": "placed by hand, so no latency",
}


@dataclass(frozen=True)
class Trial:
    start_frame: int
    end_frame: int
    lit: str
    eye: str
    amplitude: float
    latency_s: float
    """Minus infinity where there is none, so that it sorts."""
    reason: str


def _number(style: str) -> Callable[[float], str]:
    return lambda value: "" if math.isinf(value) else style.format(value)


class ReflexPanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.lights, self.findings = text(), text()
        self.findings.setToolTip(f"<p>The RAPD score is {RAPD_FORMULA}.</p>")
        self.side = choice(["right", "left", "both"])
        self.mirrored, self.find_light = QCheckBox("Mirrored"), QCheckBox("Look for light")
        self.mirrored.setToolTip("The patient's right eye is on the picture's right.")
        self.find_light.setToolTip("In the picture's brightness, while no stimuli are stored.")
        self.table = StretchTable(self.workspace)
        self._columns = [
            time_columns(self.workspace)[0],
            Column("Lit", lambda t: t.lit.replace("unknown", "?")),
            Column("Pupil", lambda t: t.eye.replace("unknown", "?")),
            Column("Ampl. %", lambda t: t.amplitude, _number("{:.1f}")),
            Column("Lat. s", lambda t: t.latency_s, _number("{:.2f}")),
            Column("Note", lambda t: t.reason),
        ]
        self._edit = self.button(
            "Edit", self._keep_found, "Store the lights found, to move or delete them"
        )
        self.add(self.findings)
        self.add(self.table, stretch=1)
        self.add(
            self.lights,
            row(
                self.button("Import…", self._import),
                self.button("Protocol…", self._protocol),
                self._edit,
            ),
            row("Drag on the plot to light", self.side, self.command("delete", "Delete", False)),
            row(self.find_light, self.mirrored),
        )
        for box, name in ((self.mirrored, "mirrored"), (self.find_light, "find_light")):
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            box.clicked.connect(
                lambda on, n=name: self.workspace.attempt(
                    lambda: commands.analysis.configure(**{n: on})
                )
            )
        self.side.activated.connect(lambda: self.workspace.attempt(self._on_side))
        self.workspace.listed["reflex"] = lambda: list(
            {t.start_frame: t for t in self._trials()}.values()
        )
        self.workspace.changed.connect(self._show)
        self.workspace.selection_changed.connect(self._follow_selection)

    def _trials(self) -> list[Trial]:
        analysis = self.workspace.analysis
        if analysis is None or not analysis.infrared or self.workspace.blind:
            return []
        return [
            Trial(
                start_frame=nearest(analysis.times, r.stimulus.start_s),
                end_frame=nearest(analysis.times, r.stimulus.end_s),
                lit=r.stimulus.eye,
                eye=r.eye,
                amplitude=r.values.get("amplitude_percent", -math.inf),
                latency_s=r.values.get("latency_s", -math.inf),
                reason="".join(
                    w for w in r.reasons if r.excluded or w.startswith(("latency", "no "))
                ),
            )
            for r in analysis.pupillometry.reflexes
        ]

    def _show(self) -> None:
        analysis = self.workspace.analysis
        if analysis is None or not analysis.infrared or self.workspace.task != "reflex":
            return
        light = analysis.pupillometry
        self.table.rows.fill(self._trials(), self._columns)
        self.findings.setText(
            "Blind mode hides the reflexes."
            if self.workspace.blind
            else "\n".join(light.findings())
        )
        self.findings.setVisible(bool(self.findings.text()))
        origins = "; ".join(dict.fromkeys(_ORIGINS[stimulus.source] for stimulus in light.stimuli))
        self.lights.setText(
            f"Lights: {len(light.stimuli)}, {origins}."
            if origins
            else "No light is known, so there is no latency."
        )
        self._edit.setEnabled(bool(light.stimuli) and not analysis.edits.marked("stimulus"))
        self.mirrored.setChecked(analysis.settings.mirrored)
        self.mirrored.setEnabled(len(analysis.tracks) > 1)
        self.find_light.setChecked(analysis.settings.find_light)

    def _selected(self) -> Interval | None:
        chosen = self.workspace.selection
        return chosen if isinstance(chosen, Interval) and chosen.kind == "stimulus" else None

    def _follow_selection(self) -> None:
        if (light := self._selected()) is not None:
            self.side.setCurrentText(light.name)
            self.workspace.lit = self.side.currentText()

    def _on_side(self) -> None:
        self.workspace.lit = self.side.currentText()
        if (light := self._selected()) is not None:
            annotations.amend(self.commands.analysis, light, name=self.workspace.lit)

    def _keep_found(self) -> None:
        stimuli.keep_found(self.commands.analysis, self.workspace.rater)
        self.workspace.say(
            "Click a light on the plot, and drag its edges, change its side or delete it."
        )

    def _import(self) -> None:
        analysis, kinds = self.commands.analysis, "Tables (*.csv *.tsv *.txt *.xlsx)"
        path, _ = QFileDialog.getOpenFileName(
            self, "Stimuli: start_s, end_s, eye", str(analysis.path.parent), kinds
        )
        if path:
            stimuli.set_stimuli(analysis, read_stimuli(Path(path)), self.workspace.rater)

    def _protocol(self) -> None:
        analysis = self.commands.analysis

        def seconds(label: str, value: float, least: float = 0) -> dict:
            return {
                "value": value,
                "label": label,
                "options": {"min": least, "max": 1e5, "step": 0.001},
            }

        eyes = ["right-left", "left-right", "right", "left", "both"]
        questions = {
            "first": seconds("First onset (s)", float(analysis.times[self.workspace.frame])),
            "on": seconds("Light on (s)", 3.0, 0.001),
            "off": seconds("Dark between (s)", 1.0),
            "count": {"value": 6, "label": "Lights", "options": {"min": 1}},
            "eye": {"value": eyes[0], "label": "Eye", "options": {"choices": eyes}},
            "timed": {"value": False, "label": "The first onset is from the device's log"},
        }
        if (answers := request_values(questions, title="Protocol")) is not None:
            stimuli.set_stimuli(analysis, Protocol(**answers).stimuli(), self.workspace.rater)
