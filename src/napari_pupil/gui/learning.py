"""Fine-tune the model on a user's corrections, and let them choose between old and new."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyqtgraph as pg
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QDialog, QProgressBar, QPushButton, QVBoxLayout, QWidget

from napari_pupil.gui.child import Child
from napari_pupil.gui.controls import row, text
from napari_pupil.reports import colours
from napari_pupil.reports.training import describe_training, verdict_on_training
from napari_pupil.segmentation.model_file import MODEL_SUFFIX
from napari_pupil.storage.location import data_folder


class LearningDialog(QDialog):
    """It only reads the analyses. The model is a new file, unused until it is chosen."""

    chosen = Signal(str)

    def __init__(self, parent: QWidget, arguments: Sequence[str | Path]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Learning from your corrections")
        self.resize(460, 400)
        self.model = (
            data_folder() / "models" / f"learned-{datetime.now():%Y-%m-%d-%H%M%S}{MODEL_SUFFIX}"
        )
        self._losses: list[float] = []
        plot = pg.PlotWidget(background=None, labels={"left": "loss", "bottom": "step"})
        plot.setMouseEnabled(False, False)
        plot.setMenuEnabled(False)
        plot.hideButtons()
        plot.getAxis("left").enableAutoSIPrefix(False)
        self.curve = plot.plot(pen=colours.PUPIL)
        self.progress, self.words = (
            QProgressBar(maximum=0),
            text("Reading your frames. This takes a few minutes."),
        )
        self.use, self.leave = QPushButton("Use it, and analyse again"), QPushButton("Cancel")
        self.use.setEnabled(False)
        layout = QVBoxLayout(self)
        for widget in (plot, self.progress, self.words, row(self.use, self.leave)):
            layout.addWidget(widget)
        self.use.clicked.connect(self.accept)
        self.leave.clicked.connect(self.reject)
        self.accepted.connect(lambda: self.chosen.emit(str(self.model)))
        self.child = Child(self)
        self.rejected.connect(self.child.cancel)
        self.child.told.connect(self._on_told)
        self.child.ended.connect(self._on_ended)
        self.child.start(["train", *arguments, "--out", self.model])

    def _on_told(self, event: dict[str, Any]) -> None:
        if "provenance" in event:
            provenance = event["provenance"]
            self.words.setText(
                f"{describe_training(provenance)}\n{verdict_on_training(provenance)}"
            )
            return
        self._losses.append(event["loss"])
        self.curve.setData(pd.Series(self._losses).rolling(10, min_periods=1).mean().to_numpy())
        self.progress.setMaximum(event["total"])
        self.progress.setValue(event["done"])
        self.words.setText(
            "Learning." if event["done"] < event["total"] else "Scoring both models."
        )

    def _on_ended(self, error: str) -> None:
        self.model.with_suffix(".checkpoint").unlink(missing_ok=True)
        self.progress.hide()
        self.use.setEnabled(not error)
        self.leave.setText("Close" if error else "Keep the old model")
        if error:
            self.words.setText(error)
