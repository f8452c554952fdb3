"""The menu of what can be exported from the open recording."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QApplication, QFileDialog, QProgressDialog, QPushButton

from napari_pupil.errors import PupilError
from napari_pupil.formats.anonymisation import file_stem, shown_name
from napari_pupil.gui.controls import Panel
from napari_pupil.reports.export import Extras, export_recording
from napari_pupil.reports.overlay import write_overlay
from napari_pupil.reports.recording import REPORT


def show_file(path: Path) -> None:
    """In the program that the system has for it."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


def export_button(panel: Panel) -> QPushButton:
    return panel.menu(
        "Export",
        {
            "Tables…": partial(_export, panel, Extras()),
            "Tables, report and plot…": partial(_export, panel, Extras(plot=True, report=True)),
            "Video of the selection, with outlines…": partial(_export_video, panel, True),
            "Whole video, with outlines…": partial(_export_video, panel, False),
            "Corrected frames, for training…": partial(_export, panel, Extras(frames=True)),
            "Black out a burnt-in name": panel.commands.blackouts.draw,
        },
    )


def _export(panel: Panel, extras: Extras) -> Path | None:
    analysis, workspace = panel.commands.analysis, panel.workspace
    name = shown_name(analysis.name, analysis.settings.study, workspace.anonymous)
    folder = QFileDialog.getExistingDirectory(panel, "Export into", str(analysis.path.parent))
    if not folder:
        return None
    target = Path(folder) / file_stem(name, workspace.anonymous)
    kept = export_recording(analysis, target, workspace.counting, workspace.anonymous, extras)
    workspace.say(
        f"Exported into {target}."
        + "".join(f" A file in the way is kept as {p.name}." for p in kept)
    )
    if extras.report:
        show_file(target / REPORT)
    return target


def _export_video(panel: Panel, of_selection: bool) -> None:
    selection = panel.workspace.selection if of_selection else None
    if of_selection and selection is None:
        raise PupilError("Select a reaction first.")
    if (folder := _export(panel, Extras())) is None:
        return
    span = None if selection is None else (selection.start_frame, selection.end_frame)
    dialog = QProgressDialog("Writing the video", "Cancel", 0, 0, panel)
    dialog.setWindowModality(Qt.WindowModality.WindowModal)

    def progress(done: int, total: int) -> None:
        dialog.setMaximum(total)
        dialog.setValue(done)
        QApplication.processEvents()
        if dialog.wasCanceled():
            raise PupilError("The video is cancelled.")

    try:
        name = f"overlay_frames_{span[0]}-{span[1]}.mp4" if span else "overlay.mp4"
        write_overlay(panel.commands.analysis, folder / name, span, progress)
    finally:
        dialog.deleteLater()
