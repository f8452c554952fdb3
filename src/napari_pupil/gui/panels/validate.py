"""Measure a study's random sample of frames by hand, in blind mode."""

from functools import partial

from qtpy.QtCore import Signal

from napari_pupil.errors import PupilError
from napari_pupil.export.sheets import draw_frames
from napari_pupil.gui.dialogs import ask_folder, ask_number
from napari_pupil.gui.layers.edges import EdgePoints
from napari_pupil.gui.panels.base import Panel
from napari_pupil.gui.preferences import preferences
from napari_pupil.gui.session import Session
from napari_pupil.gui.widgets import label, row, show_file
from napari_pupil.gui.workers import wait_for
from napari_pupil.storage.names import find_name
from napari_pupil.storage.records import DiscName
from napari_pupil.study.validation import (
    SAMPLE,
    SampledFrame,
    read_sample,
    readings_of,
    store_reading,
)


class ValidatePanel(Panel):
    """Leads one rater through the frames that they have not measured yet."""

    measuring = Signal(bool)

    def __init__(self, session: Session, edge_points: EdgePoints) -> None:
        super().__init__(session)
        self._edge_points = edge_points
        self._waiting: list[SampledFrame] = []
        self._rater, self._total, self._pupil_px = "", 0, 0.0
        actions = {"Measure the sample…": self.start, "Report the agreement…": self._report}
        self.menu_button = self.menu("Validate", actions)
        self.instruction = label()
        unmeasurable = self.button("Cannot be measured", partial(self._store, None, None))
        self.add(
            self.instruction,
            row(self.button("Done", self._done), self.button("Start again", self._show_frame)),
            row(unmeasurable, self.button("Stop", self.stop)),
        )
        self.column.addStretch()
        self.hide()
        self.session.changed.connect(self._on_changed)

    def start(self) -> None:
        folder, cohort = self.session.require_study(), self.session.read_study()
        rater = self.session.require_rater()
        if not (folder / SAMPLE).exists():
            question = "How many frames should be drawn at random? Every rater gets the same ones."
            count = int(ask_number("Validate", question, 50, "Draw the sample", step=1))
            wait_for("Drawing the sample", lambda _: draw_frames(cohort, count, 0, folder / SAMPLE))
        sample = wait_for("Reading the sample", lambda _: read_sample(folder / SAMPLE, cohort))
        waiting = wait_for("Reading the sample", lambda _: _unread(sample, rater))
        self.session.set_blind(True)
        self._rater, self._total, self._waiting = rater, len(sample), waiting
        self.measuring.emit(True)
        self.show()
        self._show_frame()

    def stop(self) -> None:
        self._waiting = []
        self._edge_points.stop()
        self.hide()
        self.measuring.emit(False)
        self.session.set_blind(preferences().blind)

    def _on_changed(self) -> None:
        if self._waiting and self.session.tab != "study":
            self.stop()
        elif self._waiting and self.session.rater != self._rater:
            # The next rater gets their own frames, and no glimpse of the model's in between.
            self._waiting = []
            if not self.session.attempt(self.start):
                self.stop()

    def _show_frame(self) -> None:
        if not self._waiting:
            self.stop()
            self.session.show_message("You have measured the whole sample.")
            return
        item, session = self._waiting[0], self.session
        if not self._is_open(item):
            session.open_files([item.path])
        session.go_to(item.frame)
        self._pupil_px = 0.0
        self._ask_for("pupil")

    def _is_open(self, item: SampledFrame) -> bool:
        return (
            self.session.analysis is not None
            and item.path in self.session.analysis.file.copies.paths
        )

    def _ask_for(self, disc: DiscName) -> None:
        sides, item = self.session.require_analysis().eyes.names, self._waiting[0]
        whose = f"the {sides[item.eye]} eye's" if len(sides) > 1 else "the"
        number = self._total - len(self._waiting) + 1
        self.instruction.setText(
            f"Frame {number} of {self._total}. Click round {whose} {disc.upper()}, then press Done."
        )
        self._edge_points.start(disc, corrects=False)

    def _current(self) -> SampledFrame:
        item = self._waiting[0]
        if not self._is_open(item) or self.session.frame != item.frame:
            self._show_frame()
            raise PupilError("That was another frame. This is the one to measure.")
        return item

    def _done(self) -> None:
        item, analysis = self._current(), self.session.require_analysis()
        if (ellipse := self._edge_points.ellipse) is None:
            raise PupilError("Click five or more points on the edge first.")
        if analysis.eyes.index_at(ellipse.x) != item.eye:
            raise PupilError("That is the other eye. Press Start again.")
        if "limbus" not in analysis.exam.tracks[item.eye].discs:
            self._store(ellipse.major, None)
        elif not self._pupil_px:
            self._pupil_px = ellipse.major
            self._ask_for("limbus")
        elif ellipse.major <= self._pupil_px:
            raise PupilError("The limbus must be larger than the pupil. Press Start again.")
        else:
            self._store(self._pupil_px, ellipse.major)

    def _store(self, pupil_px: float | None, limbus_px: float | None) -> None:
        item = self._current()
        store_reading(self.session.require_analysis(), item, self._rater, pupil_px, limbus_px)
        del self._waiting[0]
        self._show_frame()

    def _report(self) -> None:
        from napari_pupil.export.reports.validation import VALIDATION_REPORT, write_validation

        self.session.visible.require_all()
        folder, cohort = self.session.require_study(), self.session.read_study()
        out = ask_folder("Write the report into", folder)
        wait_for("Writing the report", lambda _: write_validation(cohort, folder / SAMPLE, out))
        show_file(out / VALIDATION_REPORT)
        self.session.show_message(f"The report is in {out}.")


def _unread(sample: list[SampledFrame], rater: str) -> list[SampledFrame]:
    """Return the frames of the sample that the rater has not measured."""
    unread = []
    for path, first in {item.path: item for item in sample}.items():
        analysis = first.open()
        unread += [
            i for i in sample if i.path == path and not find_name(rater, readings_of(analysis, i))
        ]
    return unread
