from napari_pupil import open_video
from napari_pupil.segmentation import preset_notes


def test_real_infrared_clips_get_a_note_and_surgical_ones_none(real_data):
    for path in (real_data / "videos").iterdir():
        with open_video(path) as video:
            assert bool(preset_notes(video)) == path.name.startswith("infrared"), path.name
