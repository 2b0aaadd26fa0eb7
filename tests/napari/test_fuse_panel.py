import threading

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import mfif
from tests.napari.window import canvas_of, drag, drop, fuse, napari, press, settle, shown_at, wait_until
from tests.retouching.scenes import noise, unsteady

# isort: split
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def frames():
    """Three 16-bit frames, each a flat colour of its own but for detail in its third of the columns."""
    stack = np.zeros((3, 90, 150, 3), np.uint16)
    for number, frame in enumerate(stack):
        frame[..., number] = 200 * 257
        frame[:, 50 * number : 50 * number + 50] = noise((90, 50, 3), np.uint16)
    return stack


@pytest.fixture
def shots(frames, tmp_path):
    (tmp_path / "shots").mkdir()
    for number, frame in enumerate(frames):
        tifffile.imwrite(tmp_path / f"shots/{number + 9}.tif", frame, iccprofile=PROFILE)
    return tmp_path / "shots"


@pytest.fixture
def fused(panel, shots):
    drop(panel, shots)
    panel.align.setCurrentText("never")
    return fuse(panel)


def save(panel, path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    press(panel.save_button)
    settle(panel)


def paint(viewer, panel, number, *pixels):
    panel.retouch.diameter.setValue(20)
    panel.retouch.brush.setChecked(True)
    viewer.dims.set_current_step(-3, number)
    settle(panel)
    drag(viewer, panel, *pixels)


def test_dropped_files_are_one_stack_in_order(viewer, panel, shots, frames):
    assert not panel.fuse_button.isEnabled()
    drop(panel, *(shots / name for name in ("11.tif", "9.tif", "10.tif")))
    assert np.array_equal(viewer.layers["shots"].data, frames)
    assert panel.stack.currentText() == "shots"


def test_a_folder_opens_through_napari(viewer, panel, shots, frames):
    viewer.open(shots, plugin="mfif")
    assert [record.name for record in fuse(panel).result.report] == mfif.io.open_stack(shots).names


def test_fusing_shows_what_the_library_gives(viewer, panel, shots, frames):
    drop(panel, shots)
    retouch = fuse(panel, "ynet")
    expected = mfif.fuse(mfif.io.open_stack(shots), full_output=True)
    assert np.array_equal(viewer.layers["fused"].data, expected.image)
    assert np.array_equal(viewer.layers["depth"].data, expected.depth())
    assert viewer.layers["aligned frames"].data.shape == frames.shape
    assert retouch.report.item(2, 0).text() == "11.tif"
    assert retouch.report.item(2, 1).text() == f"{expected.report[2].share:.0%}"


def test_the_window_answers_while_it_fuses_and_can_cancel(viewer, panel):
    reached, go_on, read = threading.Event(), threading.Event(), []

    class Slow:
        shape, dtype, ndim, size = (9, 20, 20), np.dtype(np.uint8), 3, 3600

        def __getitem__(self, key):
            if threading.current_thread() is not threading.main_thread():
                read.append(key)
                if len(read) == 5:
                    reached.set()
                    go_on.wait(60)
            return noise(self.shape)[key]

    viewer.add_image(Slow(), contrast_limits=(0, 255))
    panel.method.setCurrentText("max")
    panel.align.setCurrentText("never")
    press(panel.fuse_button)
    wait_until(lambda: reached.is_set() and panel.progress.value() > 0)
    assert (panel.progress.maximum(), panel.fuse_button.isEnabled()) == (9, False)
    press(panel.cancel_button)
    go_on.set()
    settle(panel)
    assert (panel.message.text(), len(viewer.layers)) == ("Cancelled.", 1)
    assert len(read) < 9
    assert fuse(panel)


def test_the_slider_does_not_wait_for_a_frame(viewer, panel, shots, frames, monkeypatch):
    drop(panel, shots)
    threads, read = [], mfif.io.Stack.__getitem__
    monkeypatch.setattr(
        mfif.io.Stack, "__getitem__", lambda *args: threads.append(threading.current_thread()) or read(*args)
    )
    viewer.dims.set_current_step(0, 2)
    settle(panel)
    assert threads
    assert threading.main_thread() not in threads
    assert np.array_equal(viewer.layers[0].get_value((2, 5, 5)), frames[2, 5, 5])
    viewer.dims.set_current_step(0, 0)
    assert np.array_equal(viewer.layers[0].data[0], frames[0])


def test_a_click_shows_the_frame_that_a_pixel_came_from(viewer, panel, fused):
    for number, name in ((2, "11.tif"), (0, "9.tif")):
        drag(viewer, panel, (45, 50 * number + 25))
        assert panel.message.text().endswith(f"came from frame {number}: {name}")
        assert viewer.dims.current_step[0] == fused.report.currentRow() == number
    drag(viewer, panel, (45, 125), (45, 100))
    assert viewer.dims.current_step[0] == 0
    assert not fused.undo.isEnabled()


def test_the_brush_paints_on_the_screen_and_is_undone(viewer, panel, fused, frames):
    layer, centre = viewer.layers["fused"], viewer.scene.camera.center
    before = layer.data.copy()
    paint(viewer, panel, 0, (45, 70), (45, 100), (45, 130))
    painted = layer.data.copy()
    assert np.array_equal(painted[39:52, 70:130], frames[0, 39:52, 70:130])
    assert np.array_equal(np.delete(painted, slice(33, 58), 0), np.delete(before, slice(33, 58), 0))
    assert shown_at(viewer, panel, (45, 100)) == (200, 0, 0)
    assert viewer.scene.camera.center == centre

    press(fused.undo)
    assert np.array_equal(layer.data, before)
    assert shown_at(viewer, panel, (45, 100)) != (200, 0, 0)
    press(fused.redo)
    assert np.array_equal(layer.data, painted)
    QTest.keyClick(canvas_of(panel), Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert np.array_equal(layer.data, before)


def test_saving_keeps_strokes_depth_and_metadata(viewer, panel, fused, tmp_path, monkeypatch):
    paint(viewer, panel, 0, (45, 125))
    save(panel, tmp_path / "sharp", monkeypatch)
    assert panel.message.text() == "Saved sharp.tif and sharp_depth.tif."
    with tifffile.TiffFile(tmp_path / "sharp.tif") as file:
        assert file.pages[0].iccprofile == PROFILE
        assert file.asarray().dtype == np.uint16
        assert np.array_equal(file.asarray(), viewer.layers["fused"].data)
        assert file.asarray()[45, 125].tolist() == [200 * 257, 0, 0]
    depth = tifffile.imread(tmp_path / "sharp_depth.tif")
    assert (depth[45, 125], round(depth[10, 125])) == (0, 2)


def test_a_frame_is_never_saved_over(panel, fused, shots, frames, monkeypatch):
    save(panel, shots / "9.tif", monkeypatch)
    assert panel.message.text().startswith("Error: ")
    assert np.array_equal(tifffile.imread(shots / "9.tif"), frames[0])


def test_fusing_again_asks_before_strokes_are_lost(viewer, panel, fused, monkeypatch):
    paint(viewer, panel, 0, (45, 125))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    assert fuse(panel) is fused
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    assert fuse(panel) is not fused
    assert [layer.name for layer in viewer.layers] == ["shots", "depth", "aligned frames", "fused"]


def test_a_bad_stack_is_explained(viewer, panel, shots):
    Image.new("RGB", (7, 5)).save(shots / "<b>odd.png")
    drop(panel, shots)
    assert "<b>odd.png is 7 × 5" in panel.message.text()
    assert panel.message.textFormat() == Qt.TextFormat.PlainText
    assert not viewer.layers

    viewer.add_image(np.where(np.arange(3)[:, None, None] == 2, np.nan, noise(dtype=float)))
    assert fuse(panel) is None
    assert "(frame 2) holds NaN" in panel.message.text()
    assert panel.fuse_button.isEnabled()


def test_a_cropped_result_lies_in_register_with_its_layer(viewer, panel):
    stack, middle = unsteady()
    source = viewer.add_image(np.array(stack), scale=(1, 2, 2), translate=(0, 30, -10))
    panel.crop.setChecked(True)
    fuse(panel)
    result, aligned = viewer.layers["fused"], viewer.layers["aligned frames"]
    top, left = np.rint(source.world_to_data((0, *result.data_to_world((0, 0))))[1:]).astype(int)
    height, width = result.data.shape[:2]
    assert min(top, left) > 0
    assert np.array_equal(aligned.data[1], middle[top : top + height, left : left + width])
    assert np.abs(aligned.data[2] - aligned.data[1].astype(int)).mean() < 1
    for layer in (aligned, viewer.layers["depth"]):
        assert np.array_equal(layer.extent.world[:, -2:], result.extent.world)


def test_a_time_lapse_with_named_axes_and_channels(viewer, panel, tmp_path, monkeypatch):
    values = noise((2, 3, 2, 40, 50), np.uint16)
    viewer.add_image(
        values, axis_labels="tzcyx", scale=(1, 1, 1, 0.5, 0.5), units=[*["pixel"] * 3, "µm", "µm"]
    )
    viewer.dims.set_current_step(0, 1)
    assert panel.focus_axis.currentText() == "z"
    panel.align.setCurrentText("never")
    fuse(panel)
    expected = mfif.fuse(values[1], channel_axis=1, method="max", align=False)
    assert np.array_equal([viewer.layers[f"fused {channel}"].data for channel in range(2)], expected)

    viewer.layers["fused 0"].visible = False
    paint(viewer, panel, 2, (20, 25))
    assert np.array_equal(viewer.layers["fused 0"].data, expected[0])
    assert np.array_equal(viewer.layers["fused 1"].data[16:24, 21:29], values[1, 2, 1, 16:24, 21:29])
    save(panel, tmp_path / "cells.tif", monkeypatch)
    assert mfif.io.read_image(tmp_path / "cells.tif")[1].pixel_size == (0.5, 0.5)


def test_a_file_of_several_grey_stacks(viewer, panel, tmp_path):
    values = noise((2, 4, 40, 50), np.uint16)
    calibration = {"axes": "TZYX", "unit": "um", "spacing": 3}
    tifffile.imwrite(tmp_path / "cells.tif", values, imagej=True, resolution=(4, 4), metadata=calibration)
    drop(panel, tmp_path / "cells.tif")
    viewer.dims.set_current_step(0, 1)
    panel.align.setCurrentText("never")
    fuse(panel)
    assert np.array_equal(viewer.layers["fused"].data, mfif.fuse(values[1], method="max", align=False))
    assert viewer.layers["fused"].scale.tolist() == [0.25, 0.25]
    paint(viewer, panel, 3, (20, 25))
    assert np.array_equal(viewer.layers["fused"].data[16:24, 21:29], values[1, 3, 16:24, 21:29])


def test_a_large_result_shows_strokes_in_its_coarse_levels(viewer, panel, shots, monkeypatch):
    monkeypatch.setattr("mfif.napari._images.COARSEST", 1000)
    drop(panel, shots)
    panel.align.setCurrentText("never")
    fuse(panel)
    paint(viewer, panel, 1, (44, 124))
    assert [level[44 >> n, 124 >> n, 1] for n, level in enumerate(viewer.layers["fused"].data)] == [
        200 * 257
    ] * 3
    assert shown_at(viewer, panel, (44, 124)) == (0, 200, 0)


def test_layers_can_be_deleted_under_the_panel(viewer, panel, fused, tmp_path, monkeypatch):
    image = viewer.layers["fused"].data
    viewer.layers.clear()
    fused.beside.setCurrentText("depth")
    fused.show_frame(0)
    settle(panel)
    save(panel, tmp_path / "sharp.tif", monkeypatch)
    assert np.array_equal(tifffile.imread(tmp_path / "sharp.tif"), image)


def test_closing_the_panel_leaves_the_layers_to_napari(viewer, panel, fused):
    fused.brush.setChecked(True)
    viewer.window.remove_dock_widget(panel)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    viewer.dims.set_current_step(0, 2)
    assert viewer.scene.camera.mouse_pan
    assert not viewer.layers["fused"].mouse_drag_callbacks
    assert viewer.layers["aligned frames"].get_value((2, 5, 5)).tolist() == [0, 0, 200 * 257]


def test_the_command_opens_the_stack_with_the_panel(viewer, shots, frames, monkeypatch):
    from tests.cli.running import succeed

    ran = []
    monkeypatch.setattr(napari, "Viewer", lambda title: viewer)
    monkeypatch.setattr(napari, "run", lambda: ran.append(viewer.window.dock_widgets["Fuse and retouch"]))
    succeed("view", shots)
    assert ran[0].fuse_button.isEnabled()
    assert np.array_equal(viewer.layers[0].data, frames)
