import datetime

import numpy as np
import openpyxl
import pytest

from napari_pupil import PupilError
from napari_pupil.formats.tables import read_sheet

NAMES = {name: name for name in ("start_s", "end_s", "note", "frame")}
CLEAN = "start_s,end_s,note\n1.5,2.25,größer\n63.125,64,\n"
AS_SAVED = {
    "semicolons": "start_s;end_s;note\n1,5;2,25;größer\n63,125;64;\n",
    "quoted commas": 'start_s,end_s,note\n"1,5","2,25",größer\n"63,125",64,\n',
    "tabs": CLEAN.replace(",", "\t"),
    "case and spaces": "Start (s), END_S ,Note\n1.5, 2.25 , größer\n63.125,64,\n",
    "title and blanks": "Study 7; rater A,,\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "clock and units": "start_s,end_s,note\n00:01.5,2.25 s,größer\n1:03.125,0:01:04,\n",
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "excel hint": "sep=,\n" + CLEAN,
    "wrapped header": CLEAN.replace("start_s", '"Start\n(s)"'),
    "ragged rows": "start_s,end_s,note\n1.5,2.25,größer,,,,,,,,\n63.125,64\n",
}


def sheet_of(folder, text, encoding="utf-8", **options):
    (folder / "t.csv").write_bytes(text.encode(encoding))
    return read_sheet(folder / "t.csv", NAMES, [("start_s",), ("frame",)], **options)


def workbook(folder, **worksheets):
    book = openpyxl.Workbook()
    for title, rows in worksheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(folder / "t.XLSX")
    return folder / "t.XLSX"


def values(sheet):
    return [sheet.numbers("start_s").tolist(), sheet.numbers("end_s").tolist(), sheet.texts("note")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, encoding):
    sheet = sheet_of(tmp_path, AS_SAVED[form], encoding)
    assert values(sheet) == [[1.5, 63.125], [2.25, 64], ["größer", ""]]


def test_valid_utf_8_is_never_taken_for_windows_1252(tmp_path):
    note = "棘晃狠借棘晃狠借棘"
    text = f"start_s,Observation type,note\n1,Media file(s),{note}\n2,Media file(s),\n"
    assert sheet_of(tmp_path, text).texts("note") == [note, ""]


def test_a_workbook_may_have_a_cover_sheet_a_title_and_times_as_times(tmp_path):
    rows = [
        ["Study"],
        [],
        ["Start s", "End s"],
        [1.234, "2,25"],
        [datetime.time(0, 1, 3, 500_000), 64],
    ]
    sheet = read_sheet(workbook(tmp_path, data=rows), NAMES, [("start_s",)])
    assert values(sheet) == [[1.234, 63.5], [2.25, 64], ["", ""]]
    assert sheet.lines == [4, 5]


def test_a_second_worksheet_with_the_same_table_is_not_passed_over(tmp_path):
    path = workbook(tmp_path, one=[["start_s"], [1]], two=[["start_s"], [2]])
    with pytest.raises(PupilError, match="'one' and 'two'"):
        read_sheet(path, NAMES, [("start_s",)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start_s,end_s\n1,2\n\n3,soon", "row 4: end_s is 'soon', not a number"),
        ("start_s,end_s\n1,2\n3,inf", "row 3: end_s is 'inf'"),
        ("start_s,end_s\n1,2\n3,5,4,5", "row 3: more cells than the header"),
        ('start_s,end_s\n1.5,2\n"1,234",5', "row 3: .* could be a decimal mark or a thousands"),
        ("start_s\tend_s\n950\t990\n1,250\t1,260", "row 3: .* could be a decimal mark"),
        ('Title\nstart_s,end_s,note\n1,2,"weak\n3,4\n5,6\n', "row 3 opens a quote"),
        ("id,start_s,end_s\n1,1,2\n2,3,4\nTotal,4,6", "row 4: this is a row of totals"),
        ("start_s,end_s,Start (s),start_s\n1,2,3,4", "two columns named start_s"),
        ("time,size\n1,2", "no column named start_s"),
    ],
)
def test_a_bad_table_is_refused_with_its_row_and_cause(tmp_path, text, cause):
    with pytest.raises(PupilError, match=f"t.csv: .*{cause}"):
        values(sheet_of(tmp_path, text))


def test_a_round_thousand_of_frames_is_not_taken_for_a_few(tmp_path):
    with pytest.raises(PupilError, match="could be a decimal mark"):
        sheet_of(tmp_path, 'frame\n"2,000"\n').numbers("frame", whole=True)
    for frames, expected in [('"2,000"', 2000), ('"1,234"', 1234), ("2.000", 2)]:
        sheet = sheet_of(tmp_path, f"start_s,frame\n0.5,{frames}\n0.6,\n")
        np.testing.assert_equal(sheet.numbers("frame", whole=True), [expected, np.nan])


def test_further_columns_keep_their_headers_even_beside_a_namesake(tmp_path):
    sheet = sheet_of(tmp_path, "start_s,note,Note,Age (y)\n1,ours,theirs,70\n", with_others=True)
    others = {header: sheet.texts(name) for name, header in sheet.others.items()}
    assert (sheet.texts("note"), others) == (["ours"], {"Note": ["theirs"], "Age (y)": ["70"]})
