import base64
import io
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_pupil import analyze, open_video
from napari_pupil.analysis.edits import annotations, corrections
from tests import drawn

MARKUP = "<script>alert(1)</script><img src=x> $\\frac$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag, attribute):
        return [found.get(attribute) for name, found in self.tags if name == tag]

    def photographs(self):
        sources = (
            s.partition(",")[2] for s in self.all("img", "src") if s.startswith("data:image/jpeg")
        )
        return [np.asarray(Image.open(io.BytesIO(base64.b64decode(source)))) for source in sources]


@pytest.fixture
def study(analysed, swinging):
    """An operation whose texts are all markup, an infrared recording, and a damaged analysis."""
    for file in swinging.path.parent.iterdir():
        shutil.copy(file, analysed.parent)
    analyze(analysed.parent / "swing.mp4", study={"study_id": "S2", "group": "control"})
    analysis = analyze(
        analysed, limbus_mm=12, study={"study_id": "S1", "group": MARKUP, MARKUP: "x"}
    )
    for kind in ("reaction", "landmark", "phase"):
        annotations.annotate(analysis, 75, 100, MARKUP, kind=kind, name=MARKUP, note=MARKUP)
    return analysed.parent


def test_reports_are_self_contained_linked_and_keep_text_as_text(run, study):
    (study / "broken.mp4.pupil").write_text("damaged")
    assert run("report", study, "--out", "out")[0] == 0
    cohort = Page("out/cohort.html")
    operation, infrared = (Page(Path("out", unquote(link))) for link in cohort.all("a", "href"))
    for page in (cohort, operation, infrared):
        assert page.all("script", "src") == [None]
        assert all(source.startswith("data:image/") for source in page.all("img", "src"))
    assert MARKUP in cohort.text
    assert MARKUP in operation.text
    assert "not a napari-pupil analysis" in cohort.text
    assert "The left eye is the weaker" in infrared.text
    assert "steps detector, sensitivity 1;" in operation.text
    assert len(operation.all("img", "alt")) > 20
    assert operation.all("img", "alt").count("Before") == 2
    table = pd.read_csv("out/cohort.csv").set_index("recording")
    assert table.loc["swing", "rapd_weaker_eye"] == "left"
    assert len(pd.read_csv("out/cohort_reflexes.csv")) == 10


def test_a_report_needs_no_video_and_spares_a_file_in_its_way(run, analysed):
    analysed.unlink()
    Path("page.html").write_text("my notes")
    assert run("report", f"{analysed}.pupil", "--out", "page.html")[0] == 0
    assert "The video was not found" in Page("page.html").text
    assert Path("page.kept-1.html").read_text() == "my notes"


def test_shared_results_name_no_file_and_every_picture_is_blacked_out(run, study, analysis):
    corrections.mark_checked(analysis, 5, 5, "A")
    extras = ["--reports", "--plot", "--frames", "--overlay-reaction", 1, "--xlsx", "--anonymous"]
    assert (
        run("export", analysis.path, "--out", "shared/one", "--blackout", "0,0,120,60", *extras)[0]
        == 0
    )
    assert run("export", study, "--out", "shared/all", "--reports", "--anonymous")[0] == 0
    assert sorted(path.name for path in Path("shared/all").glob("*/")) == ["S1", "S2"]
    names = re.compile(rb"se ?(\[|%20)|swing\.|videos|pytest-")
    for path in Path("shared").rglob("*.*"):
        assert not names.search(
            re.sub(rb"base64,[^\"]+", b"", path.read_bytes()) + bytes(path)
        ) or path.suffix in (".png", ".mp4"), path
    clip = open_video("shared/one/overlay_1.mp4")
    pictures = [clip[0], np.asarray(Image.open(next(Path("shared/one/images").iterdir())))]
    for picture in pictures + Page("shared/all/S1/report.html").photographs():
        assert picture[: len(picture) // 5, : picture.shape[1] // 3].max() < 30
    assert analysis.video[5][:48, :100].mean() > 40
    assert clip.times[-1] == pytest.approx(1 + 2 * 1, abs=0.3)
    assert Path("shared/one/plot.svg").read_text().count("<svg") == 1


def test_sharing_is_refused_where_a_name_would_leak(run, analysed):
    assert "no study ID" in run("export", f"{analysed}.pupil", "--out", "a", "--anonymous")[2]
    run("analyze", analysed, "--out", "b")
    analyze(analysed, study={"study_id": "S1"})
    assert (
        "may hold names"
        in run("export", analysed.parent, "--out", "b", "--anonymous")[2]
    )


def test_an_overlay_has_every_frame_at_its_time_with_the_outline_on_it(run, analysed):
    run("export", f"{analysed}.pupil", "--out", analysed.parent / "out", "--overlay")
    overlay = open_video(analysed.parent / "out" / "overlay.mp4")
    assert overlay.times == pytest.approx(drawn.TIMES, abs=1e-4)
    row = overlay[0][180].astype(int)
    cyan = np.flatnonzero(row[:, 2] - row[:, 0] > 40)
    assert (cyan.min(), cyan.max()) == pytest.approx((120, 360), abs=5)
    assert len(pd.read_csv(run("analyze", analysed.parent) and "pupil_results/cohort.csv")) == 1
