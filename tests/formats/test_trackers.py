"""Trackers' own exports, and tables whose columns the user names."""

import numpy as np
import pandas as pd
import pytest

from napari_pupil import PupilError
from napari_pupil.formats.trackers import Columns, read_pupil_trace
from napari_pupil.reflex import Stimulus
from tests.formats.test_traces import pupil

NAMED = ("--time-column", "t (ms)", "--time-unit", "ms", "--size-unit", "mm")


@pytest.fixture
def table():
    """A constriction of 2 mm, on a clock that started long before."""
    rows = pupil()
    return pd.DataFrame({"t (ms)": 9e6 + 1000 * rows["time_s"], "Dia": rows["pupil_diameter_mm"]})


def test_named_columns_give_the_reflex_and_its_figures(run, table, tmp_path):
    table.round(3).to_csv("t.csv", index=False, sep=";", decimal=",")
    lights = "--protocol", "first=1,on=1,eye=right,timed=yes"
    assert (
        run("reflex", "t.csv", *NAMED, "--size-column", "dia", *lights, "--out", "r.csv", "--plot")[
            0
        ]
        == 0
    )
    (row,) = pd.read_csv("r.csv").to_dict("records")
    assert row["amplitude"] == pytest.approx(2, abs=0.04)
    assert (
        0.25 < row["latency_s"] < 0.25 + 0.23 / 2
    )  # It starts gently, and is smoothed over 0.23 s.
    assert {p.name for p in tmp_path.glob("r_*")} == {
        f"r_{name}.{kind}" for name in ("plot", "trials") for kind in ("csv", "png", "svg", "pdf")
    }


def test_without_lights_a_reflex_is_timed_from_its_constriction(run, table):
    table.to_csv("t.csv", index=False)
    _, printed, _ = run("reflex", "t.csv", *NAMED, "--size-column", "Dia", "--out", "r.csv")
    (row,) = pd.read_csv("r.csv").to_dict("records")
    assert row["amplitude"] == pytest.approx(2, abs=0.05)
    assert np.isnan(row["latency_s"])
    assert "no latency" in printed


def test_two_eyes_are_read_from_two_columns_or_from_a_column_of_codes(table, tmp_path):
    path = tmp_path / "t.csv"
    table.assign(Other=table["Dia"] - 1).to_csv(path, index=False)
    wide = read_pupil_trace(path, Columns("t (ms)", "ms", ["right=Dia", "left=Other"], "mm"))
    pd.concat([table.assign(cam=1), table.assign(cam=0, Dia=table["Dia"] - 1)]).to_csv(
        path, index=False
    )
    long = read_pupil_trace(path, Columns("t (ms)", "ms", ["Dia"], "mm", "cam", "1"))
    for trace in (wide, long):
        assert {eye: c.sizes.max() for eye, c in trace.curves.items()} == {"right": 6, "left": 5}
    with pytest.raises(PupilError, match="--right-value"):
        read_pupil_trace(path, Columns("t (ms)", "ms", ["Dia"], "mm", "cam"))
    with pytest.raises(PupilError, match="two eyes"):
        read_pupil_trace(path, Columns("t (ms)", "ms", ["Dia"], "mm"))


def test_a_bad_cell_is_named_by_the_files_own_header(table, tmp_path):
    table.astype(str).replace({"Dia": {"6.0": "six"}}).to_csv(path := tmp_path / "t.csv")
    with pytest.raises(PupilError, match="row 2: Dia is 'six', not a number"):
        read_pupil_trace(path, Columns("t (ms)", "ms", ["Dia"], "mm"))


def test_a_wrong_unit_of_time_and_an_unknown_layout_name_the_option(table, tmp_path):
    table.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(PupilError, match="check --time-unit"):
        read_pupil_trace(path, Columns("t (ms)", "s", ["Dia"], "mm"))
    with pytest.raises(PupilError, match="--time-column"):
        read_pupil_trace(path)


def test_lights_on_the_trackers_clock_are_recognised_and_an_unclear_clock_is_refused(
    table, tmp_path
):
    columns, path = Columns("t (ms)", "ms", ["Dia"], "mm"), tmp_path / "t.csv"
    table.to_csv(path, index=False)
    (light,) = read_pupil_trace(path, columns).on_own_clock([Stimulus(9001, 9002)], None)
    assert (light.start_s, light.end_s) == pytest.approx((1, 2))
    table.assign(**{"t (ms)": table["t (ms)"] - 9e6 + 500}).to_csv(path, index=False)
    with pytest.raises(PupilError, match="--clock"):
        read_pupil_trace(path, columns).on_own_clock([Stimulus(1, 2)], None)


def test_the_smi_export_has_five_reflexes_in_each_eye(run, real_data):
    assert run("reflex", real_data / "traces" / "smi_export.txt", "--out", "r.csv")[0] == 0
    table = pd.read_csv("r.csv")
    assert table["eye"].value_counts().to_dict() == {"right": 5, "left": 5}
    assert table["baseline"].between(2, 9).all()


def test_pupil_cores_eyes_and_methods_are_kept_apart(real_data):
    path = real_data / "traces" / "pupil_core_positions.csv"
    rows, trace = pd.read_csv(path), read_pupil_trace(path)
    for eye, code in (("right", 0), ("left", 1)):
        own = rows[(rows["eye_id"] == code) & rows["method"].str.contains("3d")]
        assert len(trace.curves[eye].sizes) == len(own)
    assert trace.unit == "mm"


def test_pupilext_is_timed_by_its_frames_names_and_not_by_when_they_were_analysed(real_data):
    (curve,) = read_pupil_trace(real_data / "traces" / "pupilext_export.csv").curves.values()
    assert curve.frame_times[1] == pytest.approx(0.033, abs=1e-5)
    assert (curve.usable_sizes > 0).all()
