import numpy as np
import pandas as pd
import pytest

from napari_pupil import PupilError
from napari_pupil.exams.track import NO_OWN_FRAME
from napari_pupil.formats import traces
from napari_pupil.formats.tables import TableFile
from napari_pupil.formats.traces import read_stimuli, read_traces
from napari_pupil.reactions import Trace
from napari_pupil.reflex import Stimulus

TIMES = np.arange(150) / 30


def read_diameters(path):
    return traces.read_diameters(TableFile(path))


def pupil(baseline_mm=6.0, start_s=0.0, **columns):
    """A constriction of 2 mm that begins 1.25 s after the start."""
    since = np.maximum(TIMES - 1.25, 0)
    sizes = baseline_mm - 2 * (since / 0.8) ** 2 * np.exp(2 - 2 * since / 0.8)
    return pd.DataFrame({"time_s": TIMES + start_s, "pupil_diameter_mm": sizes, **columns})


def two_eyes(header, right, left, lag_s=0.004):
    eyes = [pupil(6, **{header: right}), pupil(5, lag_s, **{header: left})]
    return pd.concat(eyes).sort_values("time_s", kind="stable")


@pytest.fixture
def saved(tmp_path):
    def save(table, name="trace.csv"):
        pd.DataFrame(table).round(4).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("header", "right", "left"),
    [
        ("eye", "right_eye", "left_eye"),
        ("eye_id", "R", "L"),
        ("EyeSide", "RightEye", "LeftEye"),
        ("Which eye", "O.D.", "O.S."),
        ("Laterality", "Right (OD)", "Left (OS)"),
        ("Pupil Measured", "Right", "Left"),
        ("Auge", "rechts", "links"),
    ],
)
def test_interleaved_eyes_are_told_apart_however_they_are_spelled(saved, header, right, left):
    eyes, column = read_diameters(saved(two_eyes(header, right, left)))
    assert {eye: (len(rows), rows[column].max()) for eye, rows in eyes.items()} == {
        "right": (150, 6),
        "left": (150, 5),
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (two_eyes("eye_id", 0, 1), "row 2: eye_id is '0'"),
        (pupil(eye="study eye"), "row 2: eye is 'study eye'"),
        (two_eyes("eye", "right", ""), "row 3: it names no eye"),
        (two_eyes("channel", "right", "left"), "'channel' may say which eye"),
        (two_eyes("camera", "A", "B"), "'camera' mixes two series"),
        (two_eyes("camera", "A", "B").drop(columns="camera"), "alternate between two series"),
        (
            pd.concat([pupil(), pupil().assign(pupil_diameter_mm=lambda t: t.iloc[:, 1] + 0.001)]),
            "several rows",
        ),
        (pd.concat([pupil(6), pupil(5, 0.01), pupil(7, 0.02)]), "time_s starts again"),
        (pd.concat([pupil(video="a.mp4"), pupil(start_s=9, video="b.mp4")]), "several videos"),
    ],
)
def test_two_series_never_become_one(saved, table, cause):
    with pytest.raises(PupilError, match=cause):
        read_diameters(saved(table))


def test_other_columns_of_one_noisy_eye_do_not_stop_it_being_read(saved):
    rng = np.random.default_rng(0)
    table = pupil(lit_eye="left", eye_x=rng.normal(size=150), valid=rng.integers(0, 2, 150))
    table["pupil_diameter_mm"] += rng.normal(0, 0.05, 150)
    eyes, _ = read_diameters(saved(table.assign(file=[f"{n}.bmp" for n in range(150)])))
    assert {eye: len(rows) for eye, rows in eyes.items()} == {"unknown": 150}


def test_a_trace_of_widths_is_split_by_eye_too(saved):
    table = two_eyes("Eye ID", "od", "os").rename(columns={"pupil_diameter_mm": "pupil_width_px"})
    assert set(read_traces(saved(table.assign(limbus_width_px=12)))) == {"right", "left"}


def test_a_repeated_time_keeps_the_row_that_has_a_size(saved):
    table = pupil()
    repeats = table.iloc[[10, 90]].assign(pupil_diameter_mm=[0, np.nan])
    mixed = pd.concat([repeats, table, table.iloc[[50]]]).sort_values("time_s", kind="stable")
    eyes, column = read_diameters(saved(mixed))
    assert eyes["unknown"][column].tolist() == pytest.approx(table[column].tolist(), abs=1e-4)


def test_rows_that_only_keep_a_slower_cameras_place_are_no_gaps(saved):
    table = pupil(status="measured", reason="")
    table.loc[1::2, ["pupil_diameter_mm", "status", "reason"]] = np.nan, "missing", NO_OWN_FRAME
    eyes, _ = read_diameters(saved(table))
    assert eyes["unknown"]["time_s"].tolist() == pytest.approx(TIMES[::2], abs=1e-4)


@pytest.mark.parametrize("start_s", [0, -500])
def test_the_reflex_command_takes_any_clock_and_any_spelling(run, saved, start_s):
    table = pupil(start_s=start_s, eye="right_eye")
    trace = saved(pd.concat([table, table.iloc[[-1]]]))
    lights = {"start_s": [start_s + 1], "end_s": [start_s + 2], "Stimulated eye": ["OD"]}
    assert run("reflex", trace, "--stimuli", saved(lights, "lights.csv"), "--out", "o.csv")[0] == 0
    (reflex,) = pd.read_csv("o.csv").to_dict("records")
    assert (reflex["response"], reflex["amplitude"]) == ("direct", pytest.approx(2, abs=0.05))


@pytest.mark.parametrize("header", ["eye", "lit_eye", "Side", "stim_eye", "Eye (L/R)"])
def test_the_lit_eye_is_found_under_any_header(saved, header):
    lights = {"onset": [4, 1], "offset": [5, 2], header: ["left_eye", "R"]}
    assert read_stimuli(saved(lights)) == [Stimulus(1, 2, "right"), Stimulus(4, 5, "left")]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"eye_id": [0, 1]}, "eye_id is '0'"),
        ({"video": ["a.mp4", "b.mp4"]}, "several videos"),
        ({"start_s": [1, 1]}, "row 3: an earlier row starts at the same time"),
        ({"end_s": [2, 3]}, "row 3: starts at 4 s and ends at 3 s"),
    ],
)
def test_doubtful_stimuli_are_refused(saved, columns, cause):
    with pytest.raises(PupilError, match=cause):
        read_stimuli(saved({"start_s": [1, 4], "end_s": [2, 5]} | columns))


def test_pupil_cores_eyes_and_methods_are_not_mixed_once_its_columns_are_renamed(real_data, saved):
    table = pd.read_csv(real_data / "traces" / "pupil_core_positions.csv")
    table = table.rename(columns={"pupil_timestamp": "time_s", "diameter": "pupil_diameter_px"})
    with pytest.raises(PupilError, match="eye_id is '1'"):
        read_diameters(saved(table))
    table["eye_id"] = table["eye_id"].map({0: "right", 1: "left"})
    with pytest.raises(PupilError, match=r"several rows|two series"):
        read_diameters(saved(table))
    flat = table[table["method"] == "2d c++"]
    eyes, _ = read_diameters(saved(flat))
    assert {eye: len(rows) for eye, rows in eyes.items()} == dict(flat["eye_id"].value_counts())


def test_a_cut_is_a_break_however_its_reason_is_spaced(tmp_path):
    rows = ["time_s,pupil_width_px,limbus_width_px,reason", "0,280,400,"]
    rows += ["0.04,,,Cut in\N{NO-BREAK SPACE}the video", "0.08,250,400,"]
    (tmp_path / "trace.csv").write_text("\n".join(rows), "utf-8")
    (table,) = read_traces(tmp_path / "trace.csv").values()
    assert len(list(Trace.from_table(table).included_parts())) == 2
