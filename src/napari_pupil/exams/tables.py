# SHIM
from napari_pupil.exams.counting import find_verdicts, verdict_names  # noqa: F401
from napari_pupil.exams.track import STATUSES  # noqa: F401
