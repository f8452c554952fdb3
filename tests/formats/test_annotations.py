import datetime
import shutil

import openpyxl
import pandas as pd
import pytest
from pympi.Elan import Eaf

from napari_pupil import PupilError, open_analysis
from napari_pupil.analysis.edits import annotations
from napari_pupil.formats.annotations import import_intervals, read_intervals
from napari_pupil.formats.export import export_annotations
from tests import drawn

CLEAN = "start_s,end_s,strength,note\n1.5,2.25,weak,größer\n63.125,64,strong,\n"
AS_SAVED = {
    "semicolons": "start_s;end_s;strength;note\n1,5;2,25;weak;größer\n63,125;64;strong;\n",
    "quoted commas": 'start_s,end_s,strength,note\n"1,5","2,25",weak,größer\n"63,125",64,strong,\n',
    "tabs": CLEAN.replace(",", "\t"),
    "case and spaces": "Start (s), END_S ,Strength,Note\n"
    "1.5, 2.25, Weak ,größer\n63.125,64,STRONG,\n",
    "title and blanks": "Study 7; rater A,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "clock": "start,end,strength,note\n00:01.5,0:02.25,weak,größer\n1:03.125,0:01:04,strong,\n",
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "excel hint": "sep=,\n" + CLEAN,
}


def write(folder, text, name="marks.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def essentials(path):
    return read_intervals(path)[["start_s", "end_s", "strength", "note"]].to_numpy().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, encoding):
    path = write(tmp_path, AS_SAVED[form], encoding=encoding)
    assert essentials(path) == [[1.5, 2.25, "weak", "größer"], [63.125, 64, "strong", ""]]


def test_a_workbook_may_have_a_cover_sheet_a_title_and_times_as_times(tmp_path):
    book = openpyxl.Workbook()
    page = book.create_sheet()
    for row in (
        ["Study"],
        [],
        ["Start", "End"],
        [1.234, "2,25"],
        [datetime.time(0, 1, 3, 500_000), 64],
    ):
        page.append(row)
    book.save(tmp_path / "marks.XLSX")
    assert essentials(tmp_path / "marks.XLSX") == [[1.234, 2.25, "", ""], [63.5, 64, "", ""]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,2\n3,soon", "row 3: end_s is 'soon', not a number"),
        ("1,2\n\n5,4", "row 4: starts at 5 s and ends at 4 s"),
        ("1,2\n3,", "row 3: the end is empty"),
        ("1,2\n3,500", "row 3: ends at 500 s, but the video runs from 0 to 11.96 s"),
        ("1,2\n3,inf", "row 3: end_s is 'inf'"),
        ("1,2\n3,4,huge", "row 3: strength is 'huge'"),
        ("1,2\n3,5,4,5", "row 3: more cells than the header"),
        ('1.5,2\n"1,234",5', "row 3: .* could be a decimal mark or a thousands separator"),
        ('1,2,"weak\n3,4\n5,6\n', "row 2 opens a quote"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(analysis, tmp_path, rows, cause):
    with pytest.raises(PupilError, match=cause):
        import_intervals(analysis, write(tmp_path, f"start_s,end_s,strength\n{rows}"), "A")
    assert open_analysis(analysis.path).annotations.empty


def test_frames_need_a_video_or_a_frame_rate(tmp_path):
    path = write(tmp_path, "start_frame,end_frame\n25,50\n")
    for clock in ({"fps": 25}, {"times": drawn.TIMES}):
        assert read_intervals(path, **clock).loc[0, ["start_s", "end_s"]].tolist() == [1, 2]
    with pytest.raises(PupilError, match="--fps"):
        read_intervals(path)


BORIS = """Observation id,Media file name,Subject,Behavior,Modifier #1,Behavior type,\
Start (s),Stop (s),Comment start
one,C:\\videos\\cäse [1].MP4,No focal subject,Pupil constriction,strong,STATE,3.000,4.000,clear
one,C:\\videos\\cäse [1].MP4,No focal subject,Phaco,,STATE,5.000,9.000,
one,C:\\videos\\cäse [1].MP4,No focal subject,landmark: Lens in,,POINT,10.000,10.000,
two,C:\\videos\\other.mp4,No focal subject,Reaction,,STATE,100.000,101.000,
"""


def test_boris_gives_this_videos_observation_and_only_reactions_count_as_such(analysis, tmp_path):
    path = write(tmp_path, BORIS)
    import_intervals(analysis, path, "A")
    columns = ["kind", "start_frame", "direction", "strength", "name", "note"]
    assert analysis.annotations[columns].to_numpy().tolist() == [
        ["reaction", 75, "constriction", "strong", "", "clear"],
        ["phase", 125, "", "", "Phaco", ""],
        ["landmark", 250, "", "", "Lens in", ""],
    ]
    with pytest.raises(PupilError, match=r"several observations.*one, two"):
        read_intervals(path)
    assert read_intervals(path, recording="two")["start_s"].tolist() == [100]


def test_real_phases_are_read(real_data):
    table = read_intervals(next((real_data / "formats" / "cataract1k_phases").iterdir()))
    assert table.loc[3, ["kind", "name", "start_s", "end_s"]].tolist() == [
        "phase",
        "Capsulorhexis",
        27.477,
        72.706,
    ]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".eaf"])
def test_annotations_come_back_as_they_went_out(analysis, tmp_path, suffix):
    notes = ["=1+1", "-2; 'a', \"b\" | <c> & größer", "'=quoted", "two\nlines"]
    for number, note in enumerate(notes):
        annotations.annotate(analysis, 75 + number, 100, "@A", note=note, unclear=bool(number % 2))
    annotations.annotate(analysis, 110, 150, "B", kind="excluded", name="iris hooks")
    annotations.annotate(analysis, 200, 200, "B", kind="landmark", name="lens in")
    annotations.annotate(analysis, 220, 230, "B", origin="blind")
    before, path = analysis.annotations, tmp_path / f"marks{suffix}"
    export_annotations(analysis, path)
    assert import_intervals(analysis, path, "C") == 0
    while analysis.history.undo():
        pass
    assert import_intervals(analysis, path, "C") == 7
    lost = ["origin"] * (suffix == ".eaf")
    pd.testing.assert_frame_equal(
        analysis.annotations.drop(columns=lost), before.drop(columns=lost)
    )


def test_a_note_that_looks_like_a_formula_stays_text(analysis, tmp_path):
    annotations.annotate(analysis, 1, 2, "A", note="=HYPERLINK(1)")
    for name in ("marks.csv", "marks.xlsx"):
        export_annotations(analysis, tmp_path / name)
    assert ",'=HYPERLINK(1)," in (tmp_path / "marks.csv").read_text()
    cells = openpyxl.load_workbook(tmp_path / "marks.xlsx").active[2]
    assert [cell.data_type for cell in cells if cell.value == "=HYPERLINK(1)"] == ["s"]


def test_an_elan_tier_named_for_reactions_holds_reactions(tmp_path):
    document = Eaf()
    document.add_tier("Pupil reactions", ann="B")
    document.add_annotation("Pupil reactions", 1000, 2500, "")
    document.add_annotation("Pupil reactions", 4000, 5000, "weak")
    document.add_annotation("default", 0, 9000, "Phaco")
    document.to_file(str(tmp_path / "marks.eaf"))
    table = read_intervals(tmp_path / "marks.eaf").sort_values("start_s")
    assert table[["kind", "end_s", "strength", "rater"]].to_numpy().tolist() == [
        ["phase", 9, "", ""],
        ["reaction", 2.5, "", "B"],
        ["reaction", 5, "weak", "B"],
    ]


def test_a_colleagues_file_merges_once_and_does_not_undo_our_changes(analysis, tmp_path):
    shared = annotations.annotate(analysis, 10, 20, "A")
    theirs = open_analysis(shutil.copy(analysis.path, tmp_path / "theirs.pupil"))
    annotations.annotate(theirs, 30, 40, "B")
    annotations.set_reviewed(theirs, "B")
    annotations.amend(analysis, shared, end_frame=25)
    assert [import_intervals(analysis, theirs.path, "A") for _ in range(2)] == [1, 0]
    assert [(i.rater, i.end_frame) for i in analysis.edits.marked()] == [("A", 25), ("B", 40)]
    assert list(analysis.edits.reviews) == ["B"]
    stranger = open_analysis(drawn.write_clip(tmp_path / "other.mp4", 3))
    annotations.set_reviewed(stranger, "C")
    with pytest.raises(PupilError, match="different video"):
        import_intervals(analysis, stranger.path, "A")


def test_a_raters_name_in_another_letter_case_is_the_same_rater(analysis, tmp_path):
    annotations.annotate(analysis, 1, 2, "Ann")
    import_intervals(analysis, write(tmp_path, "start,end,rater\n1,2,ANN\n3,4,Bo\n5,6,bo\n"), "C")
    assert analysis.edits.raters() == ["Ann", "Bo"]
