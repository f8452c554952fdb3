"""Correct the frame on show, and teach the model from the corrections."""

from functools import partial

from napari_pupil.analysis import Analysis
from napari_pupil.analysis.edits.corrections import DiscName
from napari_pupil.errors import PupilError
from napari_pupil.formats.datasets.corrected import teaching_frames
from napari_pupil.geometry import IRIS_LABEL, PUPIL_LABEL
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, choice, row, text
from napari_pupil.gui.learning import LearningDialog

_FEWEST_TO_LEARN = 5


class CorrectPanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.state, self.eye = text(), choice(["", ""])
        self.eye.setToolTip("The eye that these buttons apply to (Shift+H)")
        self.eye.activated.connect(self.workspace.set_eye)
        self.learning: LearningDialog | None = None
        tool = commands.use_tool
        discs: tuple[DiscName, ...] = ("pupil", "limbus")
        self.add(
            row(self.command("doubt", "Next doubtful stretch"), self.eye),
            self.state,
            row(
                "Paint",
                self.button("Pupil", partial(tool, "masks", "paint", PUPIL_LABEL)),
                self.button(
                    "Iris", partial(tool, "masks", "paint", IRIS_LABEL), "Also trims a pupil"
                ),
                self.button("Erase", partial(tool, "masks", "erase")),
            ),
            row(
                "Ellipse",
                self.button(
                    "Adjust", partial(tool, "ellipses", "select"), "Move, resize or rotate"
                ),
                *(
                    self.button(f"New {d}", partial(tool, "ellipses", "add_ellipse", disc=d))
                    for d in discs
                ),
            ),
            row(
                "Click the edge of the",
                *(
                    self.button(d.capitalize(), partial(commands.edge_points.start, d))
                    for d in discs
                ),
            ),
            row(self.command("copy", "Copy previous"), self.command("fill", "Fill between")),
            text("For this frame, or for a range that you drag on the plot:"),
            row(self.command("check", "Checked"), self.command("no_eye", "No eye")),
            self.command("revert", "Back to the prediction"),
        )
        self.column.addStretch()
        self.add(
            row(
                self.command("suggest", "Suggest a frame", False),
                self.button("Learn from my corrections", self._learn),
            )
        )
        self.workspace.changed.connect(self._show)
        self.workspace.frame_changed.connect(self._show)

    def _show(self) -> None:
        analysis, frame = self.workspace.analysis, self.workspace.frame
        self.setEnabled(analysis is not None and not self.workspace.blind)
        if analysis is None or self.workspace.blind or self.workspace.task != "correct":
            self.state.setText("Blind mode hides the masks." if self.workspace.blind else "")
            return
        table, correction = (
            self.workspace.track.frame_table,
            analysis.edits.corrections.get((frame, self.workspace.eye)),
        )
        self.eye.setVisible(len(analysis.tracks) > 1)
        for number, name in enumerate(analysis.eye_names):
            self.eye.setItemText(number, f"{name.capitalize()} eye")
        self.eye.setCurrentIndex(self.workspace.eye)
        if correction is not None:
            state = f"{correction.kind.replace('_', ' ')}, by {correction.rater}"
        elif table["status"].iat[frame] == "blink":
            state = "blink"
        else:
            state = table["reason"].iat[frame] or f"confidence {table['confidence'].iat[frame]:.2f}"
        self.state.setText(f"Frame {frame}: {state}")

    def _learn(self) -> None:
        """From this recording, and from those like it in the study that is open."""
        analysis, cohort = self.commands.analysis, self.workspace.cohort
        if self.learning is not None and self.learning.isVisible():
            self.learning.raise_()
            return
        preset = "infrared" if analysis.infrared else "surgery"
        others = {
            member.path: member.row["corrected_frames"]
            for member in (cohort.members if cohort else ())
            if member.row.get("preset") == preset and member.path != analysis.path
        }
        counts = others | {analysis.path: len(teaching_frames(analysis))}
        if sum(counts.values()) < _FEWEST_TO_LEARN:
            raise PupilError(
                f"Correct or check at least {_FEWEST_TO_LEARN} varied frames first; 20 is better. "
                "Suggest a frame finds them."
            )
        paths = [path for path, count in counts.items() if count]
        self.learning = LearningDialog(
            self, [*paths, "--start", self.workspace.model, "--preset", preset]
        )
        self.learning.chosen.connect(partial(self._switch, analysis))
        self.learning.show()

    def _switch(self, taught: Analysis, model: str) -> None:
        self.workspace.set_model(model)
        if self.workspace.analysis is taught:
            self.commands.runner.stop()
            self.workspace.attempt(lambda: self.commands.runner.start(model))
