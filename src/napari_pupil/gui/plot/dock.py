"""The plot dock: playback controls, the timeline, the aligned trials and a legend."""

import html

from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_pupil.gui.docks import Dock
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.player import SPEEDS
from napari_pupil.gui.plot.items import line_colour
from napari_pupil.gui.plot.timeline import Timeline
from napari_pupil.gui.plot.trials import Trials
from napari_pupil.gui.plugin import Plugin
from napari_pupil.gui.widgets import combo_box, format_time, row, set_items
from napari_pupil.reports import colours

_HINTS = {
    "annotate": "Drag to mark.",
    "correct": "Drag to pick a range.",
    "reflex": "Drag to add a light.",
}
_Policy = QSizePolicy.Policy


class PlotPanel(Panel):
    """The contents of the plot dock."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin, margin=0)
        self.column.setSpacing(1)
        self.timeline, self.trials = Timeline(plugin), Trials(plugin)
        self.timeline.setMinimumHeight(150)
        self.timeline.setSizePolicy(_Policy.Ignored, _Policy.Expanding)
        self.trials.setSizePolicy(_Policy.Ignored, _Policy.Ignored)
        self._play, self._loop = self.command("play", "Play"), self.command("loop", "Loop")
        self._speed, self.signal = combo_box(f"{speed:g}×" for speed in SPEEDS), combo_box()
        self._time, self.legend = QLabel(minimumWidth=60), QLabel()
        for text in (self._time, self.legend):
            text.setSizePolicy(_Policy.Ignored, _Policy.Fixed)
        steps = self.command("previous", "Previous"), self.command("next", "Next")
        tip = "The wheel zooms, and the right button pans"
        show_all = self.button("Show all", self.timeline.show_all, tip)
        self.add(
            row(self._play, self._speed, self._time, *steps, self._loop, self.signal, show_all)
        )
        self.add(plots := row(self.timeline, self.trials), stretch=1)
        plots.layout().setStretch(0, 2)
        self.add(self.legend)
        self._speed.activated.connect(lambda index: plugin.player.set_speed(SPEEDS[index]))
        self.signal.textActivated.connect(self._on_signal)
        plugin.player.changed.connect(self._show_player)
        self.session.frame_changed.connect(self._show_time)
        self.timeline.redrawn.connect(self._show_legend)
        self._show_player()
        self._show_legend()

    def _on_signal(self, signal: str) -> None:
        self.timeline.signal = signal
        self.timeline.redraw()

    def _show_player(self) -> None:
        player = self.plugin.player
        self._play.setText("Pause (K)" if player.playing else "Play (K)")
        self._loop.setText("Stop (⇧K)" if player.looping else "Loop (⇧K)")
        self._speed.setCurrentIndex(SPEEDS.index(player.speed))

    def _show_time(self) -> None:
        analysis, frame = self.session.analysis, self.session.frame
        self._time.setText("" if analysis is None else format_time(analysis.times[frame], 2))

    def _show_legend(self) -> None:
        set_items(self.signal, self.timeline.plots, self.timeline.signal)
        self.signal.setVisible(len(self.timeline.plots) > 1)
        results, hint = self.session.visible.results, ""
        if results is not None and (stimuli := results.exam.stimuli):
            areas = {f"{s.eye} lit".removeprefix("unknown "): colours.SIDES[s.eye] for s in stimuli}
        elif self.session.outcomes:
            areas = colours.OUTCOMES
        else:
            areas = {name: colour for name, colour in colours.DIRECTIONS.items() if name}
            hint = "Deeper colour is stronger."
        keys = [("—", line_colour(line), line.label) for line in self.timeline.lines]
        keys += [("■", colour, name) for name, colour in (areas | {"gap": colours.NEUTRAL}).items()]
        entries = [f"<b style='color:{c}'>{sign}</b> {html.escape(name)}" for sign, c, name in keys]
        entries.append(f"<i>{_HINTS.get(self.session.tab, hint)} Scroll to zoom.</i>")
        self.legend.setText("&nbsp;&nbsp; ".join(entries))


class PlotDock(Dock):
    """The plot."""

    PANEL = PlotPanel
