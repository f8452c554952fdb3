"""The Correct tab: correct the frame on show, and teach the model from the corrections."""

from functools import partial

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.edits.corrections import DiscName
from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets.corrected import teaching_frames
from napari_pupil.geometry import IRIS_LABEL, PUPIL_LABEL
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.panels.learning import LearningDialog
from napari_pupil.gui.plugin import Plugin
from napari_pupil.gui.widgets import combo_box, label, row, set_items
from napari_pupil.training.requirements import why_training_is_unavailable

_MIN_FRAMES_TO_LEARN = 5
_DISCS: tuple[DiscName, ...] = ("pupil", "limbus")


class CorrectPanel(Panel):
    """Chooses napari's drawing tools, and runs the correcting commands."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self.state, self.eye = label(), combo_box()
        self.eye.setToolTip("The eye that these buttons apply to (Shift+H)")
        self.eye.activated.connect(self.session.set_eye)
        self.learning: LearningDialog | None = None
        button, command = self.button, self.command
        self.add(
            row(command("doubt", "Next doubtful stretch"), self.eye),
            self.state,
            row(
                "Paint",
                button("Pupil", partial(self._paint, PUPIL_LABEL)),
                button("Iris", partial(self._paint, IRIS_LABEL), "Also trims a pupil"),
                button("Erase", partial(self._use_tool, "masks", "erase")),
            ),
            row(
                "Ellipse",
                button("Adjust", partial(self._use_tool, "ellipses", "select"), "Move or resize"),
                *(button(f"New {disc}", partial(self._draw_ellipse, disc)) for disc in _DISCS),
            ),
            row(
                "Click the edge of the",
                *(button(d.capitalize(), partial(plugin.edge_points.start, d)) for d in _DISCS),
            ),
            row(command("copy", "Copy previous"), command("fill", "Fill between")),
            label("For this frame, or for a range that you drag on the plot:"),
            row(
                command("check", "Checked"),
                command("no_eye", "No eye"),
                command("revert", "Revert"),
            ),
        )
        self.column.addStretch()
        learn = button("Learn from my corrections", self._learn)
        self.add(row(command("suggest", "Suggest a frame", False), learn))
        if reason := why_training_is_unavailable():
            learn.setEnabled(False)
            self.add(label(reason))
        self.session.changed.connect(self._show)
        self.session.frame_changed.connect(self._show)

    def _show(self) -> None:
        session, analysis = self.session, self.session.visible.results
        self.setEnabled(analysis is not None)
        if analysis is None or session.tab != "correct":
            self.state.setText(session.visible.notice)
            return
        names = [f"{side.capitalize()} eye" for side in analysis.eye_names]
        set_items(self.eye, names, names[session.eye])
        self.eye.setVisible(len(names) > 1)
        table, frame = analysis.tracks[session.eye].frame_table, session.frame
        if correction := analysis.edits.corrections.get((frame, session.eye)):
            state = f"{correction.kind.replace('_', ' ')}, by {correction.rater}"
        elif table["status"].iat[frame] == "blink":
            state = "blink"
        else:
            state = table["reason"].iat[frame] or f"confidence {table['confidence'].iat[frame]:.2f}"
        self.state.setText(f"Frame {frame}: {state}")

    def _use_tool(self, role: str, mode: str) -> None:
        self.session.require_rater()
        self.plugin.edge_points.stop()
        self.plugin.layers.restore()
        self.plugin.layers.activate(role, mode)
        self.plugin.ellipses.drawing = None

    def _paint(self, label_value: int) -> None:
        self._use_tool("masks", "paint")
        self.plugin.layers.get("masks").selected_label = label_value

    def _draw_ellipse(self, disc: DiscName) -> None:
        self._use_tool("ellipses", "add_ellipse")
        self.plugin.ellipses.drawing = disc

    def _learn(self) -> None:
        """Train on this recording, and on those of the same kind in the open study."""
        analysis, cohort = self.session.visible.require_results(), self.session.cohort
        if self.learning is not None and self.learning.isVisible():
            self.learning.raise_()
            return
        preset = analysis.preset.name
        counts = {
            member.path: member.row["corrected_frames"]
            for member in (cohort.members if cohort else ())
            if member.row.get("preset") == preset
        } | {analysis.path: len(teaching_frames(analysis))}
        if sum(counts.values()) < _MIN_FRAMES_TO_LEARN:
            raise PupilError(
                f"Correct or check at least {_MIN_FRAMES_TO_LEARN} varied frames first; 20 is "
                'better. "Suggest a frame" finds them.'
            )
        paths = [path for path, count in counts.items() if count]
        arguments = [*map(str, paths), "--start", self.plugin.runner.model, "--preset", preset]
        self.learning = dialog = LearningDialog(self, arguments)
        dialog.accepted.connect(partial(self._use_model, analysis, str(dialog.model)))
        dialog.show()

    def _use_model(self, taught: Analysis, model: str) -> None:
        self.plugin.runner.choose_model(model)
        if self.session.analysis is taught:
            self.plugin.perform(self.plugin.runner.start)
