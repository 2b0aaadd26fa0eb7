"""What a batch takes for done, and which stacks it finds. These run its plan without a cluster."""

import os
import shutil
import sys

import numpy as np
import pytest
import tifffile

from mfif import io
from mfif.cli import main
from mfif.jobs import Batch, Outcome
from tests.cli.running import succeed
from tests.io.samples import save_frames, stripes

OPTIONS = {"method": "max", "align": False}
FRAMES, OTHERS = stripes(3, 64, 32), stripes(3, 64, 32, seed=1)


def run_batch(root, options=OPTIONS, **choices):
    outcomes = {}
    for item in Batch(root, root.with_name("out"), options, **choices).plan():
        if not isinstance(item, Outcome):
            item[1].output.parent.mkdir(parents=True, exist_ok=True)
            item[1].run()
            item = Outcome(item[0], "fused")
        outcomes[item.name] = item
    return outcomes


def status(root, *arguments, **choices):
    return run_batch(root, *arguments, **choices)["fly"].status


@pytest.fixture
def root(tmp_path):
    save_frames(tmp_path / "in/fly", FRAMES, "z{}.tif")
    return tmp_path / "in"


def test_other_frames_of_the_same_size_and_age_are_noticed(root):
    assert [status(root), status(root)] == ["fused", "skipped"]
    times = {path: path.stat().st_mtime_ns for path in (root / "fly").iterdir()}
    for path in save_frames(root / "fly", OTHERS, "z{}.tif"):
        os.utime(path, ns=(times[path],) * 2)
    assert "other options or frames" in run_batch(root)["fly"].message


def test_a_copied_batch_is_done_and_a_touched_frame_is_fused_again(root, tmp_path):
    run_batch(root)
    for name in ("in", "out"):
        shutil.copytree(tmp_path / name, tmp_path / "copy" / name)
    assert status(tmp_path / "copy/in") == "skipped"
    os.utime(root / "fly/z1.tif", (1, 1))
    assert [status(root), status(root)] == ["fused", "skipped"]


def test_the_quality_counts_only_for_jpeg(root):
    for suffix, expected in ((".jpg", "failed"), (".png", "skipped")):
        run_batch(root, suffix=suffix)
        assert status(root, suffix=suffix, quality=50) == expected


def test_a_model_counts_by_its_content(root, tmp_path):
    def record(name, content):
        (tmp_path / name).write_bytes(content)
        ((_, job),) = Batch(root, tmp_path / "out", {"model": tmp_path / name}).plan()
        return job.record

    assert record("a.onnx", b"1") == record("b.onnx", b"1") != record("a.onnx", b"2")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_half_a_result_is_not_done(root, tmp_path, suffix):
    run_batch(root, suffix=suffix)
    path = tmp_path / f"out/fly{suffix}"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    outcome = run_batch(root, suffix=suffix)["fly"]
    assert path.read_bytes() == whole if outcome.status == "fused" else "damaged" in outcome.message


def test_a_map_of_an_earlier_run_is_made_again(root):
    run_batch(root, maps=["index"])
    run_batch(root, {**OPTIONS, "method": "average"}, overwrite=True)
    assert status(root, {**OPTIONS, "method": "average"}, maps=["index"]) == "fused"


def test_a_result_of_tiles_has_its_record(tmp_path):
    pytest.importorskip("dask")
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    tifffile.imwrite(tmp_path / "in/fly.tif", FRAMES, tile=(32, 32))
    succeed(
        "fuse", tmp_path / "in/fly.tif", "-o", tmp_path / "out/fly.tif", "--tiles", "-m", "max", "--no-align"
    )
    assert status(tmp_path / "in", {**OPTIONS, "crop": False}) == "skipped"


def test_a_result_of_the_first_release_is_skipped_with_a_notice(data, tmp_path):
    released = data.parent / "released/0.1.0"
    shutil.copytree(released / "shots", tmp_path / "in")
    shutil.copytree(released / "fused", tmp_path / "out")
    outcome = run_batch(tmp_path / "in", {}, maps=["index"])["fly"]
    assert outcome.status == "skipped"
    assert "0.1.0" in outcome.message
    assert (tmp_path / "out/fly.tif").read_bytes() == (released / "fused/fly.tif").read_bytes()


def test_a_link_beside_its_target_is_accounted_for(root):
    (root / "current").symlink_to(root / "fly")
    outcomes = run_batch(root)
    assert (outcomes["fly"].status, outcomes["current"][1:3]) == ("fused", ("ignored", "a link to fly"))


def test_folders_of_planes_with_thumbnails_projections_and_a_channel_of_one_plane(tmp_path):
    folder = tmp_path / "in/TimePoint_1"
    for z in range(3):
        (folder / f"ZStep_{z + 1}").mkdir(parents=True)
        for well, frames in (("B02", FRAMES), ("B03", OTHERS)):
            tifffile.imwrite(folder / f"ZStep_{z + 1}/p_{well}_w1.TIF", frames[z, ..., 0])
            tifffile.imwrite(folder / f"ZStep_{z + 1}/p_{well}_w1_thumb.TIF", frames[z, ::8, ::8, 0])
    tifffile.imwrite(folder / "ZStep_1/p_B02_w2.TIF", OTHERS[0, ..., 1])
    tifffile.imwrite(folder / "p_B02_w1.TIF", OTHERS[0, ..., 2])
    outcomes = run_batch(tmp_path / "in", {})
    fused = [name for name, outcome in outcomes.items() if outcome.status == "fused"]
    assert fused == [f"TimePoint_1/p_{name}" for name in ("B02_w1", "B02_w2", "B03_w1")]
    assert {outcome.status for outcome in outcomes.values()} == {"fused", "ignored"}
    np.testing.assert_array_equal(io.imread(tmp_path / "out/TimePoint_1/p_B02_w2.tif"), OTHERS[0, ..., 1])


def test_one_worker_serves_a_gpu(root, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    from mfif.jobs import cluster

    monkeypatch.setattr(cluster, "thread_count", lambda: 2)
    monkeypatch.setattr(cluster, "local_client", lambda workers, threads: (workers, threads))
    for device, expected in (("cpu", (2, 1)), ("cuda", (1, 2))):
        ((_, job),) = Batch(root, tmp_path / "out", {"device": device}).plan()
        assert cluster.connect([job] * 4, None, None) == expected


def test_a_quoted_pattern_on_windows_reaches_mfif_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_frames(tmp_path, FRAMES, "IMG_{}.png")
    (tmp_path / "IMG_1.CR2").touch()
    monkeypatch.setattr(sys, "argv", ["mfif", "fuse", "IMG_*", "-o", "out.tif", "-m", "max", "--no-align"])
    monkeypatch.setattr("click.core.os", type("Windows", (), {**vars(os), "name": "nt"}))
    main(standalone_mode=False)
    np.testing.assert_array_equal(io.imread("out.tif"), FRAMES.max(axis=0))
