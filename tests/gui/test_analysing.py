import copy
import shutil
import threading
import time

import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManifest
from qtpy.QtCore import QThreadPool

from napari_pupil import PupilError, open_analysis
from napari_pupil.geometry import Region
from napari_pupil.gui.preferences import prefer
from napari_pupil.pipeline import run
from napari_pupil.storage.store import Store
from napari_pupil.video import VIDEO_SUFFIXES
from tests import drawn
from tests.gui.user import wait, wait_until


def test_from_opening_a_video_to_clicking_a_reaction(open_in_viewer, video):
    user = open_in_viewer(video)
    viewer, table = user.viewer, user.controls.analyse.table
    assert [type(layer).__name__ for layer in viewer.layers] == ["Image", "Labels", "Shapes"]
    assert viewer.dims.current_step[0] == 0
    assert user.window.minimumSizeHint().height() <= 730
    assert user.window.minimumSizeHint().width() <= 1366
    user.press("Analyse")
    user.wait_for_run()
    assert [cells[2] for cells in table.rows.cells] == ["Strong constriction", "Medium dilation"]
    percent = float(table.rows.cells[0][3].strip("\N{MINUS SIGN} %"))
    assert percent == pytest.approx(100 * (1 - 0.58 / 0.72), abs=2)
    assert user.controls.analyse.findings.text().startswith("Surgical video: ")
    assert user.controls.analyse.options.kind.currentText() == "Automatic: surgery"

    user.click(user.on_plot(7.5))
    frame = viewer.dims.current_step[0]
    assert frame == user.analysis.reactions.loc[1, "start_frame"] == pytest.approx(175, abs=5)
    assert [index.row() for index in table.selectionModel().selectedRows()] == [1]
    assert [line.value() for line in user.plot.timeline.playheads] == pytest.approx(
        [frame / 25] * 4
    )
    assert viewer.layers["Masks"].data[frame][120, 160] == 2
    widths = [np.linalg.norm(box[1] - box[0]) for box in viewer.layers["Ellipses"].data]
    assert widths[1] / widths[0] == pytest.approx(0.58, abs=0.03)

    user.keys(",")
    assert viewer.dims.current_step[0] == pytest.approx(75, abs=5)
    user.press("Show all")
    user.drag(user.on_plot(user.session.frame / 25), user.on_plot(10))
    assert viewer.dims.current_step[0] == pytest.approx(250, abs=1)
    table.sortByColumn(3, table.horizontalHeader().sortIndicatorOrder().DescendingOrder)
    user.click(user.on_cell(table, 0, 0))
    assert user.session.selection.direction == "dilation"


def test_settings_update_the_plot_at_once_without_the_network(user, monkeypatch):
    monkeypatch.delattr(run.Job, "measure")
    panel, timeline = user.controls.analyse.options.detector, user.plot.timeline
    panel.form.detector.value = "extrema"
    form = panel.form
    smooth = timeline.curves[0].filtered.values.copy()
    form.cutoff_hz.value = 1.0
    assert np.nanmin(timeline.curves[0].filtered.values) < np.nanmin(smooth) - 1
    assert sum(band.stretch is not None for band in timeline.bands.bands) == 2
    form.delta.value = 0.35
    assert sum(band.stretch is not None for band in timeline.bands.bands) == 1
    assert open_analysis(user.analysis.path).settings.detector.delta == 0.35
    user.press("Undo")
    assert form.delta.value == open_analysis(user.analysis.path).settings.detector.delta == 0.12
    form.configuration.value = "I"
    assert (form.cutoff_hz.value, form.delta.value) == (0.05, 0.06)  # As in Sokolova et al.


def test_a_rejected_detection_counts_nowhere_but_in_the_score(user):
    user.analysis.annotate(75, 100, rater="A")
    user.keys(".", "N")
    assert "1 reaction (1 rejected)" in user.controls.analyse.findings.text()
    shown = [band.stretch for band in user.plot.timeline.bands.bands if band.stretch]
    assert [reaction.direction for reaction in shown] == ["dilation"]
    user.tab("Score")
    assert [outcome.result for outcome in user.session.outcomes] == ["hit", "false alarm"]


@pytest.fixture
def gate(monkeypatch):
    """The analysis stores one chunk, and then one more for each release."""
    gate, store = threading.Semaphore(1), Store.add_chunks
    monkeypatch.setattr(Store, "add_chunks", lambda *a: (gate.acquire(timeout=3), store(*a))[1])
    return gate


def test_results_show_while_running_and_a_cancelled_run_resumes(open_in_viewer, video, gate):
    user = open_in_viewer(video)
    user.press("Analyse")
    wait_until(lambda: user.viewer.layers["Ellipses"].nshapes == 2)
    wait_until(lambda: "left" in user.controls.analyse.progress.text())
    user.press("Cancel")
    gate.release(10)
    user.wait_for_run()
    assert 64 <= np.isfinite(user.plot.timeline.curves[0].raw.values).sum() < 290
    user.press("Resume")
    user.wait_for_run()
    assert user.analysis.predictions.analysed.all()


def test_closing_the_window_mid_run_stops_it_and_keeps_what_was_done(open_in_viewer, video, gate):
    user = open_in_viewer(video)
    user.press("Analyse")
    wait_until(lambda: user.analysis.predictions.chunks)
    user.viewer.close()
    wait()
    gate.release(10)
    assert QThreadPool.globalInstance().waitForDone(60_000)
    assert 64 <= open_analysis(video).predictions.analysed.sum() < 300


def test_a_second_video_replaces_the_first_and_layers_can_be_deleted(user, analysed, tmp_path):
    layers = user.viewer.layers
    user.viewer.open(drawn.write_clip(tmp_path / "second.mp4", 5), plugin="napari-pupil")
    wait()
    assert [layer.name for layer in layers] == ["second.mp4", "Masks", "Ellipses"]
    assert user.viewer.dims.nsteps[0] == 5
    layers.remove("Masks")
    layers.remove("Ellipses")
    user.go_to(3)
    user.press("Analyse")
    user.wait_for_run()
    assert layers["Ellipses"].nshapes == 2
    layers.remove("second.mp4")
    wait()
    user.keys("K", ".", "G")
    assert (user.analysis, len(layers), len(user.plot.timeline.curves[0].raw.values)) == (
        None,
        0,
        0,
    )


def test_3d_rolling_saving_and_duplicating_never_load_the_whole_video(user, monkeypatch, tmp_path):
    viewer, read = user.viewer, []
    user.go_to(40)
    fetch = type(user.analysis.video)._read
    monkeypatch.setattr(
        type(user.analysis.video), "_read", lambda v, n: (read.append(n), fetch(v, n))[1]
    )
    for misstep in (lambda: setattr(viewer.dims, "ndisplay", 3), viewer.dims.roll):
        misstep()
        wait(0.2)
        assert (viewer.dims.ndisplay, viewer.dims.order, viewer.dims.current_step[0]) == (
            2,
            (0, 1, 2),
            40,
        )
    viewer.layers["Masks"].n_edit_dimensions = 3
    assert viewer.layers["Masks"].n_edit_dimensions == 2
    for layer in viewer.layers[:2]:
        with pytest.raises(PupilError, match="saved already"):
            np.asarray(layer.data)
        assert copy.deepcopy(layer.data) is layer.data
    with pytest.raises(PupilError, match="saved already"):
        viewer.layers[0].save(str(tmp_path / "all.tif"))
    assert len(read) < 5
    assert viewer.layers[0].thumbnail[..., :3].std() > 10


def test_a_drawn_region_and_an_aspect_ratio_are_stored(user):
    user.plugin.region.draw()
    user.drag(user.on_picture(40, 20), user.on_picture(280, 220))
    (region,) = open_analysis(user.analysis.path).settings.regions
    assert vars(region) == pytest.approx(vars(Region(40, 20, 240, 200)), abs=2)
    assert user.controls.analyse.run_button.text() == "Analyse again"
    user.will_answer("Change the aspect ratio")
    user.controls.analyse.options.aspect.textActivated.emit("8:3")
    assert user.viewer.layers[0].data.shape == (300, 240, 640, 3)
    assert np.ptp(user.viewer.layers["Region"].data[0], axis=0) == pytest.approx((200, 480), abs=4)


def test_a_moved_video_is_asked_for(open_in_viewer, analysed, tmp_path, files):
    files.file = moved = shutil.move(analysed, tmp_path / "moved.mp4")
    assert open_in_viewer(f"{analysed}.pupil").analysis.video.path == moved


def test_the_window_stays_alive_while_a_slow_disk_opens_a_video(user, analysed, monkeypatch):
    threads = []

    def open_slowly(*arguments, **options):
        threads.append(threading.current_thread())
        time.sleep(0.6)
        return open_analysis(*arguments, **options)

    monkeypatch.setattr("napari_pupil.gui.opening.open_analysis", open_slowly)
    first = user.analysis
    user.open(analysed)
    assert threads != [threading.main_thread()]
    assert user.saw_progress
    assert user.analysis not in (first, None)


def test_playback_follows_the_clock_by_skipping_frames_and_loops(user, monkeypatch):
    player, clock = user.plugin.player, [0.0]
    monkeypatch.setattr("napari_pupil.gui.playback.monotonic", lambda: clock[0])

    def frame_after(seconds):
        clock[0] += seconds
        wait(0.1)
        return user.session.frame

    user.keys("K")
    assert frame_after(1) == 25
    user.keys("PgUp", "PgUp", "PgUp")
    assert (player.speed, frame_after(1)) == (4, 125)
    user.keys("K", ",", "Shift+K")
    start = user.session.selection.start_frame
    assert frame_after(0.1) == start + 10
    assert frame_after(0.5) == pytest.approx(start - 12.5, abs=1)


def test_the_reader_works_without_a_window_and_takes_every_kind_of_video(analysed, npe2pm):
    manifest = PluginManifest.from_distribution("napari-pupil")
    manifest.validate_imports()
    assert {p[1:] for p in manifest.contributions.readers[0].filename_patterns} == {
        ".pupil",
        *VIDEO_SUFFIXES,
    }
    npe2pm.register(manifest)
    image, masks, _ = ViewerModel().open(f"{analysed}.pupil", plugin="napari-pupil")
    assert image.data[7].shape == (240, 320, 3)
    with pytest.raises(PupilError, match="No rater"):
        masks.paint((150, 5, 5), 1)
    prefer(rater="A")
    masks.paint((150, 5, 5), 1)
    assert open_analysis(analysed).labels(150)[5, 5] == 1


def test_the_sample_menu_gives_three_analysed_layers(video, own_data_folder, npe2pm):
    shutil.copy(video, own_data_folder / "sample_surgery.mp4")  # Stands in for the slow drawing.
    npe2pm.register(PluginManifest.from_distribution("napari-pupil"))
    _, masks, _ = ViewerModel().open_sample("napari-pupil", "surgery")
    assert masks.data[0, 120, 160] == 2


def test_an_earlier_methods_numbers_stay_until_the_user_asks_for_new_ones(new_user, analysed):
    drawn.make_older(analysed)
    user = new_user().open(analysed)
    user.will_answer("Cancel")
    user.press("Update")
    assert "aligned" not in user.analysis.measurements
    user.will_answer("Measure again")
    user.press("Update")
    user.wait_for_run()
    assert user.analysis.measurements["aligned"].any()
    assert user.button("Analyse").text() == "Analyse"
