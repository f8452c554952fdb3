"""One recording of a study, whether or not it has an analysis."""

from dataclasses import dataclass, field
from pathlib import Path

from napari_pupil.analysis import Analysis, open_analysis
from napari_pupil.analysis.opening import find_copies
from napari_pupil.errors import PupilError, error_message
from napari_pupil.exams.endpoints import EndpointOptions, Row
from napari_pupil.study.cache import RecordingSummary, read_recording_summary


@dataclass(frozen=True)
class CohortMember:
    """A row of a study's table."""

    path: Path
    """Its `.pupil` file, or its video if it has none. Use `open` to get the analysis."""
    folder: Path
    """The folder for its results, relative to the output folder."""
    summary: RecordingSummary | None = None
    error: str = ""
    listed: dict[str, str] = field(default_factory=dict)
    """Its row of the study sheet, for when there is no analysis to hold that."""
    store: Path | None = None
    copies: tuple[Path, ...] = ()
    """All its `.pupil` files."""
    is_outdated: bool = False
    """It was analysed with the study's sheet, and its row there has changed since."""

    @classmethod
    def read(
        cls, file: Path, folder: Path, options: EndpointOptions, store: Path | None = None
    ) -> "CohortMember":
        """Sum up the analysis that a `.pupil` file is a copy of. A failure becomes its `error`."""
        try:
            copies = find_copies(file, store)
            summary = read_recording_summary(copies, options)
        except (PupilError, OSError) as error:
            return cls(file, folder, error=error_message(error), store=store)
        paths = tuple(copy.path for copy in copies.existing)
        return cls(paths[0], folder, summary, store=store, copies=paths)

    def open(self) -> Analysis:
        """Open its analysis, with all its copies."""
        return open_analysis(self.path, store=self.store)

    @property
    def names(self) -> list[str]:
        """The names of its video files."""
        return self.summary.names if self.summary else [self.path.name]

    @property
    def study(self) -> dict[str, str]:
        """Its columns from the study sheet."""
        return self.summary.settings.study if self.summary else self.listed

    @property
    def row(self) -> Row:
        """Its endpoints, or only its status if it has no analysis."""
        if self.summary:
            return self.summary.row
        return {"status": "failed" if self.error else "not analysed"}

    @property
    def needs_preset(self) -> bool:
        """Whether its last run stopped to ask what kind of video it is."""
        return "--preset" in self.error
