from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_pupil import PupilError
from napari_pupil.analysis.edits import annotations, consensus
from napari_pupil.evaluation import tuning
from napari_pupil.evaluation.truth import Truth, truth_of
from napari_pupil.reactions import DETECTORS
from napari_pupil.study.entries import find_entries
from tests.drawn import trace


def result_folders(paths):
    return {entry.paths[0]: entry.folder for entry in find_entries(paths)}


def test_two_raters_are_matched_and_settled_into_a_consensus(analysis):
    marks = [
        ("A", 10, "weak"),
        ("B", 14, "weak"),
        ("A", 50, "weak"),
        ("B", 52, "strong"),
        ("A", 120, "weak"),
        ("B", 200, "weak"),
    ]
    for rater, start, strength in marks:
        annotations.annotate(analysis, start, start + 20, rater, strength=strength, origin="blind")
    with pytest.raises(PupilError, match="several raters"):
        truth_of(analysis, None)
    events = consensus.compare(analysis, "A", "B")
    assert [event.difference for event in events] == ["", "strength", "only A", "only B"]
    for _ in range(2):
        consensus.settle_agreed(analysis, events, "A")
    consensus.settle(analysis, events[1], events[1].first, "A")
    for event in events[1:]:
        consensus.settle(analysis, event, event.second, "A")
    agreed = truth_of(analysis, None).reactions[["start_frame", "strength"]]
    assert agreed.to_numpy().tolist() == [[12, "weak"], [52, "strong"], [200, "weak"]]
    assert len(analysis.edits.marked("reaction", "A")) == 3


def test_scores_obey_anyones_window_and_exclusions(analysis):
    for start in (10, 100, 200):
        annotations.annotate(analysis, start, start + 10, "A")
    annotations.annotate(analysis, 50, 299, "B", kind="window")
    annotations.annotate(analysis, 190, 220, "B", kind="excluded")
    assert truth_of(analysis, None).reactions["start_frame"].tolist() == [100]


def case(changes, true):
    reactions = pd.DataFrame([change[:2] for change in true], columns=["start_s", "end_s"])
    return tuning.Case(trace(changes), Truth(reactions, np.empty((0, 2)), np.empty((0, 2))))


def test_the_left_out_score_does_not_profit_from_the_video_left_out():
    large, faint = [(10, 11, -0.1)], [(20, 21, -0.013), (30, 31, 0.013)]
    cases = [case(large + faint, large + faint), case(large, large), case(large, large)]
    result = tuning.tune(cases, DETECTORS["steps"], 0.3)
    assert result.best.sensitivity > 1.5
    assert (result.best_score.recall, result.left_out.recall) == (1, 3 / 5)


def test_extrema_is_searched_over_the_papers_grid():
    grid = tuning.search_grid(DETECTORS["extrema"])
    assert sorted({s.cutoff_hz for s in grid}) == [0.01, 0.05, 0.1, 0.15, 0.2]
    assert sorted({s.delta for s in grid}) == pytest.approx(np.linspace(0, 0.2, 11))
    assert len(grid) == 110


def test_subfolders_are_mirrored_and_no_two_videos_share_a_results_folder(tmp_path):
    for name in (
        "x/a.mp4",
        "x/A.avi",
        "x/b.MTS",
        "x/2024/b.mp4",
        "x/._b.MTS",
        "x/notes.txt",
        "y/b.MTS",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    alone = result_folders([tmp_path / "x"])
    assert sorted(alone.values()) == sorted(map(Path, ["2024/b", "A.avi", "a.mp4", "b"]))
    together = result_folders([tmp_path / "x", tmp_path / "y" / "b.MTS"])
    assert together[tmp_path / "y" / "b.MTS"] == Path("y/b.MTS")
