"""The Reflex tab: set the stimuli of a light-reflex exam, and go through its reflexes."""

import math
from dataclasses import dataclass
from functools import partial

from napari_pupil.analysis.edits import stimuli
from napari_pupil.formats.traces import read_stimuli
from napari_pupil.gui.dialogs import ask_file, ask_form
from napari_pupil.gui.forms import build_form, show_values
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.table import Column, StretchTable, number_column, time_columns
from napari_pupil.gui.plugin import Plugin
from napari_pupil.gui.widgets import combo_box, label, row
from napari_pupil.reflex import Protocol, Reflex
from napari_pupil.reflex.comparison import RAPD_FORMULA
from napari_pupil.signals import nearest
from napari_pupil.storage.records import Interval

_SOURCES = {
    "brightness": "found in the brightness",
    "imported": "imported",
    "protocol": "from a protocol",
    "hand": "placed by hand, so there is no latency",
}


@dataclass(frozen=True)
class Trial:
    """One pupil's reflex, on the frames of its stimulus."""

    start_frame: int
    end_frame: int
    reflex: Reflex

    def value(self, name: str) -> float:
        return float(self.reflex.values.get(name, math.nan))

    @property
    def note(self) -> str:
        """Why the trial is left out, or has no latency."""
        reasons, excluded = self.reflex.reasons, self.reflex.excluded
        return "; ".join(r for r in reasons if excluded or r.startswith(("latency", "no ")))


class ReflexPanel(Panel):
    """Lists each pupil's reflex to each light."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self.lights, self.findings = label(), label()
        self.findings.setToolTip(f"<p>The RAPD score is {RAPD_FORMULA}.</p>")
        self.side = combo_box(["right", "left", "both"])
        tip = "The patient's right eye is on the picture's right."
        self.mirrored = self.check_box("Mirrored", partial(self._configure, "mirrored"), tip)
        tip = "In the picture's brightness, while no lights are stored."
        self.find_light = self.check_box(
            "Look for light", partial(self._configure, "find_light"), tip
        )
        self.table = StretchTable(self.session)
        self._columns = [
            time_columns(self.session)[0],
            Column("Lit", lambda t: t.reflex.stimulus.eye.replace("unknown", "?")),
            Column("Pupil", lambda t: t.reflex.eye.replace("unknown", "?")),
            number_column("Amplitude", lambda t: t.value("amplitude_percent"), "{:.1f} %".format),
            number_column("Latency", lambda t: t.value("latency_s"), "{:.2f} s".format),
            Column("Note", lambda t: t.note),
        ]
        self._edit = self.button(
            "Edit", self._keep_found, "Store the lights, to move or delete them"
        )
        sources = self.button("Import…", self._import), self.button("Protocol…", self._protocol)
        self.add(self.findings)
        self.add(self.table, stretch=1)
        self.add(
            self.lights,
            row(*sources, self._edit, self.command("delete", "Delete", False)),
            row("Light on", self.side, self.find_light, self.mirrored),
        )
        self.side.setToolTip("The eye that the selected light, or the next that you draw, is on")
        self.side.activated.connect(lambda: plugin.perform(self._on_side))
        self.session.listed["reflex"] = lambda: [
            *{t.start_frame: t for t in self._trials()}.values()
        ]
        self.session.changed.connect(self._show)
        self.session.selection_changed.connect(self._follow_selection)

    def _trials(self) -> list[Trial]:
        if (results := self.session.visible.results) is None:
            return []
        frame = partial(nearest, results.times)
        reflexes = results.exam.reflexes
        return [Trial(frame(r.stimulus.start_s), frame(r.stimulus.end_s), r) for r in reflexes]

    def _show(self) -> None:
        visible = self.session.visible
        if self.session.tab != "reflex":
            return
        self.table.rows.fill(self._trials(), self._columns)
        self.setEnabled(visible.results is not None)
        if (results := visible.results) is None:
            self.findings.setText(visible.notice)
            self.lights.clear()
            return
        lights = results.exam.stimuli
        self.findings.setText("\n".join(results.exam.findings()))
        sources = "; ".join(dict.fromkeys(_SOURCES[light.source] for light in lights))
        unlit = "No light is known, so there is no latency."
        self.lights.setText(f"Lights: {len(lights)}, {sources}." if lights else unlit)
        self._edit.setEnabled(bool(lights) and not results.edits.marked("stimulus"))
        self.mirrored.setChecked(results.settings.mirrored)
        self.mirrored.setEnabled(len(results.tracks) > 1)
        self.find_light.setChecked(results.settings.find_light)
        self._follow_selection()

    def _configure(self, name: str, value: bool) -> None:
        self.session.require_analysis().configure(**{name: value})

    def _selected_light(self) -> Interval | None:
        chosen = self.session.selection
        return chosen if isinstance(chosen, Interval) and chosen.kind == "stimulus" else None

    def _follow_selection(self) -> None:
        if (light := self._selected_light()) is not None:
            self.side.setCurrentText(light.name)
            self.plugin.annotator.lit_side = self.side.currentText()

    def _on_side(self) -> None:
        self.plugin.annotator.lit_side = side = self.side.currentText()
        if self._selected_light() is not None:
            self.plugin.annotator.amend(name=side)

    def _keep_found(self) -> None:
        stimuli.keep_found(self.session.require_analysis(), self.session.require_rater())
        self.session.say(
            "Click a light on the plot to drag its edges, change its eye or delete it."
        )

    def _import(self) -> None:
        analysis, rater = self.session.require_analysis(), self.session.require_rater()
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx)"
        path = ask_file("Lights: start_s, end_s, eye", analysis.path.parent, kinds)
        stimuli.set_stimuli(analysis, read_stimuli(path), rater)

    def _protocol(self) -> None:
        analysis, rater = self.session.require_analysis(), self.session.require_rater()
        form, now_s = build_form(Protocol), float(analysis.times[self.session.frame])
        show_values(form, Protocol(first=max(now_s, 0), on=3, off=1, count=6).model_dump())
        values = ask_form("Protocol", "Lights at even intervals.", "Set the lights", form)
        stimuli.set_stimuli(analysis, Protocol(**values).stimuli(), rater)
