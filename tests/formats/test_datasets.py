"""Every format of labelled frames gives the same labels."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from napari_pupil import PupilError
from napari_pupil.analysis.edits import corrections
from napari_pupil.formats.datasets import apply_index, find_labelled
from napari_pupil.formats.training_frames import export_frames
from napari_pupil.geometry import Disc, Ellipse, Eye, dice

SHAPE = (96, 128)
PUPIL, LIMBUS = Ellipse(60, 50, 40, 36, 20), Ellipse(62, 48, 80, 76, 0)
LABELS = Eye(Disc.from_ellipse(PUPIL), Disc.from_ellipse(LIMBUS)).labels(SHAPE)


def save(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(pixels, dict):
        path.write_text(json.dumps(pixels))
    else:
        Image.fromarray(np.zeros((*SHAPE, 3), np.uint8) if pixels is None else pixels).save(path)


def coco(name, pupil, limbus):
    return {
        "images": [{"id": 7, "file_name": name, "height": SHAPE[0], "width": SHAPE[1]}],
        "categories": [{"id": n, "name": c} for n, c in enumerate(["pupil1", "Pupil", "Cornea"])],
        "annotations": [
            {"image_id": 7, "category_id": n, "segmentation": shape}
            for n, shape in enumerate([[[0, 0, 9, 0, 9, 9]], pupil, limbus])
        ],
    }


def supervisely():
    objects = [
        {
            "classTitle": title,
            "geometryType": "polygon",
            "points": {"exterior": e.points().tolist()},
        }
        for title, e in (("Pupil", PUPIL), ("Cornea", LIMBUS), ("Lens", PUPIL))
    ]
    return {"size": {"height": SHAPE[0], "width": SHAPE[1]}, "objects": objects}


def only(folder):
    (frame,) = find_labelled(folder)
    return frame.dataset, frame.group, frame.read()[1]


def test_cataract_1k_in_either_format_or_both(tmp_path):
    polygons = ([(e.points() + 0.5).ravel().tolist()] for e in (PUPIL, LIMBUS))
    save(tmp_path / "Coco/case_5013/annotations/instances.json", coco("case5013_01.png", *polygons))
    save(tmp_path / "Supervisely/case_5013/img/case5013_01.png")
    found = [only(tmp_path)]
    with pytest.raises(PupilError, match=r"its image case5013_01\.png is not there"):
        find_labelled(tmp_path / "Coco")
    save(tmp_path / "Supervisely/case_5013/ann/case5013_01.png.json", supervisely())
    for dataset, group, labels in [*found, only(tmp_path), only(tmp_path / "Supervisely")]:
        assert (dataset, group) == ("Cataract-1K", "case_5013")
        assert np.array_equal(labels, LABELS)


def test_coco_run_lengths_as_pycocotools_packs_them(tmp_path):
    packed = (coco_masks.encode(np.asfortranarray(mask)) for mask in (LABELS == 2, LABELS > 0))
    save(
        tmp_path / "set.json",
        coco("a/eye_3.png", *(m | {"counts": m["counts"].decode()} for m in packed)),
    )
    save(tmp_path / "a/eye_3.png")
    assert np.array_equal(only(tmp_path / "set.json")[2], LABELS)


def test_cadis_gives_whole_discs_under_an_instrument(tmp_path):
    classes = np.array([6, 4, 0], np.uint8)[LABELS]
    classes[46:52, 60:], classes[2, 2] = 15, 0
    save(tmp_path / "Video01/Labels/Video1_frame000090.png", classes)
    save(tmp_path / "Video01/Images/Video1_frame000090.png")
    dataset, group, labels = only(tmp_path)
    assert (dataset, group) == ("CaDIS", "cadis_1")
    assert min(dice(labels == 2, LABELS == 2), dice(labels > 0, LABELS > 0)) > 0.985


def test_an_analysis_and_its_exported_frames_are_the_same_frames(analysis, tmp_path):
    corrections.set_ellipses(analysis, 200, {"pupil": Ellipse(160, 120, 60, 50, 0)}, "A")
    corrections.mark_checked(analysis, 0, 30, "A")
    corrections.mark_no_eye(analysis, 100, 100, "A")
    frames = find_labelled(analysis.path)
    assert [int(frame.name[-6:]) for frame in frames] == [0, 13, 26, 200]
    export_frames(analysis, tmp_path / "out")
    for source in (tmp_path / "out", next((tmp_path / "out").glob("*.json"))):
        last = find_labelled(source)[-1]
        assert (last.name, last.group) == (frames[-1].name, frames[-1].group)
        assert all(map(np.array_equal, last.read(), frames[-1].read()))


def test_an_index_names_each_frames_video(tmp_path):
    for part, pixels in (("images", None), ("labels", LABELS)):
        save(tmp_path / part / "a.png", pixels)
    (tmp_path / "index.csv").write_text("Frames\n\nName;Group\nA;patient 4\n")
    assert apply_index(find_labelled(tmp_path), tmp_path / "index.csv")[0].group == "patient 4"


def test_the_published_files_give_the_published_labels(real_data, tmp_path):
    names = [
        path.name for path in sorted((real_data / "surgery" / "val" / "labels").iterdir())[::20]
    ]
    for part in ("Images", "Labels"):
        (tmp_path / part).mkdir()
        for name in names:
            shutil.copy(real_data / "surgery" / "cadis_class_ids" / name, tmp_path / part)
    for frame in find_labelled(tmp_path):
        true = np.asarray(
            Image.open(real_data / "surgery" / "val" / "labels" / f"{frame.name}.png")
        )
        assert dice(frame.read()[1] == 2, true == 2) > 0.98
    cataract = shutil.copytree(real_data / "formats", tmp_path / "cataract")
    listed = [json.loads(path.read_text())["images"] for path in cataract.rglob("instances.json")]
    names = [i["file_name"] for images in listed for i in images] + [
        p.stem for p in cataract.rglob("*.png.json")
    ]
    save(blank := tmp_path / "blank.png", np.zeros((768, 1024), np.uint8))
    for name in names:
        shutil.copy(blank, cataract / name)
    frames = find_labelled(cataract)
    assert {frame.group for frame in frames} == {"case_5013", "case_5051", "case_5104", "case_5316"}
    ratios = [
        np.sqrt((labels == 2).sum() / (labels > 0).sum())
        for _, labels in (f.read() for f in frames[::25])
    ]
    assert 0.45 < min(ratios) <= max(ratios) < 0.92
