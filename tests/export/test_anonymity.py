"""A marker is planted wherever a name can enter, and looked for in every kind of export."""

import base64
import hashlib
import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from napari_pupil import analyze, open_analysis, open_video
from napari_pupil.analysis.edits import annotations, corrections
from napari_pupil.cli import main
from napari_pupil.export.anonymisation import Sharing
from napari_pupil.export.video import write_video
from napari_pupil.segmentation import model_file
from napari_pupil.storage.settings import Settings
from tests import drawn

MARKER, MAGENTA = "zebulon", (255, 0, 255)
# Each is planted as the marker followed by this word.
PLACES = {
    *("folder", "file", "infrared", "broken", "header", "cell", "model", "rater", "reviewer"),
    *("import", "note", "phase", "landmark", "lost", "excluded", "reaction", "blink"),
}
EXTRAS = ["--xlsx", "--frames", "--plot", "--reports", "--overlay-reaction", 1]
FRAMES, TITLE_CARD = 140, range(6)


def marked_frames():
    """The drawn clip, whose limbus spans x 80 to 240 and y 40 to 200, with magenta on it."""
    for number, frame in enumerate(drawn.clip_frames(FRAMES)):
        image = Image.fromarray(frame * (number not in TITLE_CARD))
        pen = ImageDraw.Draw(image)
        pen.rectangle((0, 0, 40, 20), MAGENTA)
        pen.rectangle((248, 110, 270, 130), MAGENTA)  # Beside the limbus.
        pen.rectangle((80, 40, 92, 52), MAGENTA)  # In the corner of the limbus's bounding box.
        pen.text((60, 176), MARKER.upper(), MAGENTA, font_size=18, stroke_width=1)  # Across it.
        if number in TITLE_CARD:
            pen.rectangle((130, 110, 190, 130), MAGENTA)
        yield np.asarray(image)


def write_tagged(source, path):
    with av.open(source) as plain, av.open(path, "w") as tagged:
        tagged.metadata.update(title=f"{MARKER}tag", creation_time="1987-06-05T04:03:02Z")
        stream = tagged.add_stream_from_template(plain.streams.video[0])
        for packet in (packet for packet in plain.demux() if packet.dts is not None):
            packet.stream = stream
            tagged.mux(packet)


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture(scope="module")
def study(tmp_path_factory, swinging_once):
    """An operation, a light reflex and a broken video, with names everywhere."""
    root = tmp_path_factory.mktemp("study")
    folder = root / "videos" / f"{MARKER}folder"
    folder.mkdir(parents=True)
    write_video(root / "plain.mp4", marked_frames(), drawn.FPS, crf="12")
    video, infrared = folder / f"{MARKER}file.mp4", folder / f"{MARKER}infrared.mp4"
    write_tagged(root / "plain.mp4", video)
    shutil.copy(swinging_once, infrared)
    shutil.copy(f"{swinging_once}.pupil", f"{infrared}.pupil")
    (folder / f"{MARKER}broken.mp4").write_text("no video")
    (root / "videos" / "study.csv").write_text(
        f"files,study_id,group,limbus_mm,age,{MARKER}header\n"
        f"{MARKER}file.mp4,S3,treated,12,71,{MARKER}cell\n"
        f"{MARKER}infrared.mp4,S1,control,,64,{MARKER}cell\n"
        f"{MARKER}broken.mp4,S2,control,,80,{MARKER}cell\n"
    )
    weights = Path(model_file.__file__).with_name("weights") / "surgery.pupilmodel"
    model = shutil.copy(weights, root / f"{MARKER}model.pupilmodel")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_PUPIL_DATA", str(root / "data"))
        with analyze(video, preset="surgery", model=str(model)) as analysis:
            add_human_work(analysis)
            for kind, first, last in (("phase", 10, 60), ("excluded", 8, 12), ("landmark", 50, 50)):
                analysis.annotate(first, last, rater="A", kind=kind, name=f"{MARKER}{kind}")
            analysis.annotate(0, 0, rater="A", kind="landmark", name=f"{MARKER}lost")
            analysis.annotate(0, 30, rater="A", kind="excluded", name="iris hooks")
            analysis.annotate(61, 130, rater="A", kind="phase", name="Capsulorhexis")
            # Version 0.2.0 named the rater of an imported table after its file.
            analysis.annotate(74, 99, rater=f"{MARKER}import", name=f"{MARKER}reaction")
        with open_analysis(infrared) as analysis:
            add_human_work(analysis)
            analysis.annotate(3, 4, rater="A", kind="blink", name=f"{MARKER}blink")
        sheet = root / "videos" / "study.csv"
        command("analyze", sheet.parent, "--sheet", sheet, "--out", root / "first", "--workers", 1)
    return sheet.parent


def add_human_work(analysis):
    analysis.annotate(75, 100, rater=f"{MARKER}rater", note=f"{MARKER}note")
    analysis.accept(0, rater=f"{MARKER}reviewer")
    annotations.set_reviewed(analysis, f"{MARKER}reviewer")
    corrections.mark_checked(analysis.file, 70, 70, f"{MARKER}rater")


def read_parts(path):
    """Yield the text and the pictures in a file, with the containers unpacked."""
    data = path.read_bytes()
    yield "text", re.sub(rb"base64,[^\"]+", b"", data)
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            yield from (("text", book.read(name)) for name in book.namelist())
    embedded = [base64.b64decode(text) for text in re.findall(rb"base64,([^\"]+)", data)]
    for contents in [data] if path.suffix == ".png" else embedded:
        image = Image.open(io.BytesIO(contents))
        yield "text", repr(image.info).encode()
        yield "picture", np.asarray(image.convert("RGB"))
    if path.suffix == ".mp4":
        with av.open(path) as video:
            yield from (("picture", f.to_ndarray(format="rgb24")) for f in video.decode(video=0))


def find_markers(folder, secrets):
    """Return what was found, as pairs of the place that it came from and the kind of file."""
    found = set()
    for path in folder.rglob("*"):
        parts = [("name", path.relative_to(folder).as_posix().encode())]
        for kind, part in [*parts, *(read_parts(path) if path.is_file() else [])]:
            where = "name" if kind == "name" else path.suffix
            if kind == "picture":
                red, green, blue = np.moveaxis(part.astype(int), -1, 0)
                if (np.minimum(red, blue) - green > 125).any():
                    found.add(("picture", where))
                continue
            text = part.replace(b"\0", b"").decode("latin-1").lower()
            found |= {(place, where) for place in re.findall(f"{MARKER}([a-z]*)", text)}
            found |= {(place, where) for secret, place in secrets.items() if secret in text}
    return found


def secrets_of(study):
    """What would let someone confirm a guess at the video, or tell when it was worked on."""
    secrets = {"1987-06-05": "tag"}
    for path in study.rglob("*.pupil"):
        with open_analysis(path) as analysis:
            secrets[analysis.recording.fingerprint[:12]] = "fingerprint"
            secrets[f"_{analysis.recording.fingerprint[:6]}_"] = "fingerprint"
            secrets[analysis.edits.marked()[0].made_at[:10]] = "date"
        for name in (f"{MARKER}folder/{Path(path.stem).stem}", f"{MARKER}rater"):
            secrets[hashlib.sha256(name.encode()).hexdigest()[:8]] = "hash"
    return secrets


def export_everything(run, study, folder, *options):
    operation = next(study.rglob("*file.mp4.pupil"))
    options = [*options, "--reactions-by", f"{MARKER}RATER"]
    statuses = [
        run("analyze", study, "--sheet", study / "study.csv", "--out", folder / "a", *options),
        run("export", study, "--out", folder / "b", *EXTRAS, *options),
        run("export", operation, "--out", folder / "c", "--overlay", *options),
        run("report", folder.parent / "first", "--no-pages", "--out", folder / "d", *options),
        run("report", operation, "--out", folder / "e" / "page.html", *options),
    ]
    # The broken video makes the first fail, after the others are done.
    assert [status for status, *_ in statuses] == [1, 0, 0, 0, 0], statuses


def test_no_marker_is_in_any_anonymous_export_though_all_are_in_a_named_one(run, study):
    secrets = secrets_of(study)
    export_everything(run, study, named := study.parent / "named")
    found = find_markers(named, secrets)
    assert {place for place, _ in found} >= PLACES | {"picture", "fingerprint", "hash"}
    assert {kind for place, kind in found if place == "picture"} == {".png", ".html", ".mp4"}
    assert {kind for _, kind in found} >= {"name", ".csv", ".json", ".xlsx", ".svg", ".html"}

    export_everything(run, study, shared := study.parent / "shared", "--anonymous")
    assert find_markers(shared, secrets) == set()
    assert {path.suffix for path in shared.rglob("*.*")} >= {p.suffix for p in named.rglob("*.*")}

    # The eye is still there to be seen, and the title card is not.
    assert (shared / "e" / "page.html").read_text("utf-8").count("image/jpeg") >= 18
    overlay = open_video(shared / "c" / "overlay.mp4")
    assert overlay[70][130:230, 190:290].mean() > 40
    assert overlay[2][:330].max() < 30
    for name in ("cohort.csv", "cohort_phases.csv", "cohort_reactions.csv", "cohort_reflexes.csv"):
        one, other = (
            pd.read_csv(folder / "b" / name)
            .sort_values("study_id", kind="stable", ignore_index=True)
            .select_dtypes("number")
            for folder in (named, shared)
        )
        # Columns that are named after a label have its code instead.
        one, other = (table.filter(regex="^(?!at_|from_|age)") for table in (one, other))
        pd.testing.assert_frame_equal(one, other, check_like=True)


def test_a_rater_has_one_code_everywhere_which_depends_on_the_users_secret(
    run, study, own_data_folder
):
    def codes(out):
        run("export", study, "--out", out, "--anonymous", "--reactions-by", f"{MARKER}rater")
        marks = [pd.read_csv(f"{out}/{name}/annotations.csv") for name in ("S1", "S3")]
        found = {
            code
            for table in marks
            for code in table.query("start_frame == 75 and origin == 'unblinded'")["rater"]
        }
        return found | set(pd.read_csv(f"{out}/cohort_reactions.csv")["reactions_by"])

    (code,) = codes("first")
    assert codes("second") == {code}
    summary = json.loads(Path("first/S1/summary.json").read_text())
    assert summary["annotated_reactions_by_rater"][code] == 1
    assert list(pd.read_csv("first/cohort.csv")["recording"]) == ["S1", "S2", "S3"]
    (own_data_folder / "sharing.key").unlink()
    assert code not in codes("third")


@pytest.mark.parametrize(
    ("option", "places"),
    [
        (["--keep", f"{MARKER}Header"], {"header", "cell"}),
        (["--keep", "age"], set()),
        (["--reveal", "raters"], {"rater", "reviewer", "import"}),
        (["--reveal", "labels"], {"phase", "landmark", "lost", "excluded", "reaction"}),
        (["--reveal", "notes"], {"note"}),
        (["--reveal", "pictures", "--frames"], {"picture"}),
    ],
)
def test_an_option_lets_out_only_what_it_names(run, study, option, places):
    operation = next(study.rglob("*file.mp4.pupil"))
    assert run("export", operation, "--out", "out", "--anonymous", *option)[0] == 0
    assert {place for place, _ in find_markers(Path("out"), {})} == places
    table = pd.read_csv("out/annotations.csv")
    assert {"iris hooks", "Capsulorhexis"} < set(table["name"])
    assert ("age" in table) == ("age" in option)
    assert set(table["group"]) == {"treated"}


@pytest.mark.parametrize(
    ("study_id", "options", "cause"),
    [
        ("", [], "no study ID"),
        ("CÄSE_1", [], "is the name of its file"),
        ("D:\\videos\\cäse [1].mp4", [], "is the name of its file"),
        ("S1", ["--keep", "aeg"], "no such column"),
        ("S1", ["--reveal", "all"], "give one of"),
        ("S1", ["--elan"], "names its video"),
    ],
)
def test_what_cannot_be_anonymous_is_refused(run, analysis, study_id, options, cause):
    analysis.file.configure(study={"study_id": study_id})
    for source in (analysis.path, analysis.path.parent):
        status, _, errors = run("export", source, "--out", "out", "--anonymous", *options)
        assert (status, errors.count("\n"), cause in errors) == (1, 1, True)
        assert not Path("out").exists()


def test_a_page_is_not_shared_under_the_videos_name(run, analysis):
    analysis.file.configure(study={"study_id": "S1"})
    _, _, errors = run("report", analysis.path, "--out", "out/cäse [1].html", "--anonymous")
    assert "the name of the video" in errors


def test_raters_whose_names_differ_in_case_stay_two(run, analysis):
    analysis.file.configure(study={"study_id": "S1"})
    for rater, start in (("Ann", 10), ("ann", 30), ("ann", 50)):
        annotations.annotate(analysis, start, start + 5, rater)
    for rater, count in (("Ann", 1), ("ann", 2)):
        run("export", analysis.path, "--out", "out", "--anonymous", "--reactions-by", rater)
        assert pd.read_csv("out/endpoints.csv")["reactions"].item() == count


def test_every_setting_is_known_to_be_fit_to_share_or_is_left_behind(analysis):
    """A new setting fails this, until someone has decided whether it can hold a name."""
    schema = Settings.model_json_schema()
    text_fields = {
        name
        for model in (schema, *schema["$defs"].values())
        for name, field in model.get("properties", {}).items()
        if '"string"' in json.dumps(field) and '"enum"' not in json.dumps(field)
    }
    own_words = {"detector", "preset", "asked", "model_sha256", "software_version"}
    assert text_fields - own_words == {"model", "study", "sheet_values"}
    analysis.file.configure(study={"study_id": "S1"})
    shared = Sharing(b"key").apply(analysis).settings
    assert Settings.model_fields.keys() - shared.model_fields_set == {"sheet_values"}


def test_the_spellings_of_one_phase_get_one_code(analysis):
    for number, name in enumerate(("Zebulon's step", "ZEBULON s-step", "Another step")):
        analysis.annotate(50 * number, 50 * number + 40, rater="A", kind="phase", name=name)
    analysis.file.configure(study={"study_id": "S1"})
    one, alike, other = Sharing(b"key").apply(analysis).annotations["name"]
    assert one == alike != other
