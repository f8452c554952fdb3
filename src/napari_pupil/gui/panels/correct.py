"""Correct the frame on show."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog

from napari_pupil.analysis.correcting import DiscName
from napari_pupil.formats.frames import export_frames
from napari_pupil.geometry import IRIS_LABEL, PUPIL_LABEL
from napari_pupil.gui.commands import Commands
from napari_pupil.gui.controls import Panel, row, text


class CorrectPanel(Panel):
    def __init__(self, commands: Commands) -> None:
        super().__init__(commands)
        self.state = text()
        tool = commands.use_tool
        discs: tuple[DiscName, ...] = ("pupil", "limbus")
        self.add(
            self.command("doubt", "Next doubtful stretch"),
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
            self.button("Export corrected frames…", self._export, "Images, label PNGs and COCO")
        )
        self.workspace.changed.connect(self._show)
        self.workspace.frame_changed.connect(self._show)

    def _show(self) -> None:
        analysis, frame = self.workspace.analysis, self.workspace.frame
        self.setEnabled(analysis is not None and not self.workspace.blind)
        if analysis is None or self.workspace.blind or self.workspace.task != "correct":
            self.state.setText("Blind mode hides the masks." if self.workspace.blind else "")
            return
        table, correction = analysis.frame_table, analysis.work.corrections.get(frame)
        if correction is not None:
            state = f"{correction.kind.replace('_', ' ')}, by {correction.rater}"
        else:
            state = table["reason"].iat[frame] or f"confidence {table['confidence'].iat[frame]:.2f}"
        self.state.setText(f"Frame {frame}: {state}")

    def _export(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, "Export the corrected frames into")
        if folder:
            count = export_frames(self.commands.analysis, Path(folder))
            self.workspace.say(f"Frames exported: {count}, into {folder}.")
