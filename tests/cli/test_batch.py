import json
import os
import shutil
import sys

import numpy as np
import pytest
import tifffile

import mfif
from mfif import io
from mfif.jobs import Batch, Job, Outcome
from tests.cli.running import QUICK, error_line, run, succeed
from tests.io.samples import save_frames, stripes

distributed = pytest.importorskip("distributed")

from mfif.jobs.cluster import SUMMARY, local_client, running  # noqa: E402

STACKS = [stripes(3, 32, 16, seed) for seed in range(4)]
AVERAGE = {"method": "average", "align": False}


@pytest.fixture(scope="module")
def client():
    with local_client(workers=2, threads=1) as client:
        yield client


@pytest.fixture
def root(tmp_path):
    """A scan with each kind of stack."""
    root = tmp_path / "scan"
    save_frames(root / "day 1/fly", STACKS[0])
    for well in (1, 2):
        save_frames(root / "plate", STACKS[well], f"A{well}_z{{}}.png")
    tifffile.imwrite(root / "movie.ome.tif", np.array(STACKS[2:]), metadata={"axes": "TZYXS"})
    io.imwrite(root / "overview.png", STACKS[0][0])
    return root


RESULTS = {"day 1/fly": 0, "plate/A1": 1, "plate/A2": 2, "movie_t0": 2, "movie_t1": 3}


def statuses(folder):
    return {stack["name"]: stack["status"] for stack in json.loads((folder / SUMMARY).read_text())["stacks"]}


def planned(root, folder):
    plan = Batch(root, folder).plan()
    return [(item[0], item.status if isinstance(item, Outcome) else "to do") for item in plan]


def test_results_equal_those_of_one_process_and_a_second_run_skips_them(client, root):
    out = root / "results"
    arguments = ("batch", root, "-o", out, "--scheduler", client.scheduler.address, "--map", "index")
    expected = {  # The movie declares a Z axis.
        name: mfif.fuse(STACKS[number], full_output=True, restore="movie" not in name)
        for name, number in RESULTS.items()
    }
    assert "5 fused, 1 ignored" in succeed(*arguments).stdout
    for name, result in expected.items():
        np.testing.assert_array_equal(io.imread(out / f"{name}.tif"), result.image, strict=True)
        np.testing.assert_array_equal(io.imread(out / f"{name}_index.tif"), result.index)
    (out / "movie_t1.tif").unlink()
    written = (out / "movie_t0.tif").stat().st_mtime_ns
    succeed(*arguments)
    assert statuses(out) == dict.fromkeys(RESULTS, "skipped") | {"movie_t1": "fused", "overview": "ignored"}
    assert (out / "movie_t0.tif").stat().st_mtime_ns == written
    assert "5 fused" in succeed(*arguments, "--overwrite").stdout


def test_a_result_of_other_options_or_fewer_frames_is_not_taken_for_finished(client, root, tmp_path):
    arguments = ("batch", root / "day 1", "-o", tmp_path / "out", "--scheduler", client.scheduler.address)
    succeed(*arguments, *QUICK)
    assert "fly.tif was made with other options" in run(*arguments, "-m", "lp").stderr
    assert "1 skipped" in succeed(*arguments, *QUICK).stdout
    io.imwrite(root / "day 1/fly/z4.png", STACKS[0][0])
    assert run(*arguments, *QUICK).exit_code == 1
    assert "1 fused" in succeed(*arguments, *QUICK, "--overwrite").stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("r01c01f0#p0{}-ch1.png", [("r01c01f01-ch1", "to do"), ("r01c01f02-ch1", "to do")]),
        ("slice#_plane{}.png", [("slice1", "to do"), ("slice2", "to do")]),
        ("A0#_{}.png", [("in", "failed")]),
        ("IMG_0#{}.png", [("in", "to do")]),
        ("2024-05-01 12.0#.0{}.png", [("in", "to do")]),
        ("height_#.{}mm.png", [("in", "to do")]),
    ],
)
def test_two_stacks_in_one_folder_are_never_fused_as_one(tmp_path, name, expected):
    for number in (1, 2):
        save_frames(tmp_path / "in", STACKS[number], name.replace("#", str(number)))
    assert planned(tmp_path / "in", tmp_path / "out") == expected


def test_bad_stacks_are_named_and_the_rest_go_on(root, tmp_path):
    out = tmp_path / "out"
    cut = root / "plate/A1_z2.png"
    cut.write_bytes(cut.read_bytes()[:-100])
    (root / "empty.tif").touch()
    (root / "day 1/fly/z4.png").write_text("not a picture")
    save_frames(root / "lone", STACKS[0][:1])
    out.mkdir()
    (out / "movie_t0.tif").write_text("somebody's file")
    result = run("batch", root, "-o", out, "--workers", 1, *QUICK)
    assert result.exit_code == 1
    for cause in ("A1_z2.png: the file is damaged", "z4.png: it is not", "two frames", "movie_t0.tif exists"):
        assert cause in result.stderr
    failed = dict.fromkeys(["plate/A1", "empty", "day 1/fly", "lone", "movie_t0"], "failed")
    assert statuses(out) == failed | {"plate/A2": "fused", "movie_t1": "fused", "overview": "ignored"}
    assert (out / "movie_t0.tif").read_text() == "somebody's file"


def test_a_worker_killed_while_writing_loses_and_corrupts_nothing(client, root, tmp_path):
    out, flag = tmp_path / "out", tmp_path / "killed"

    class Fatal(Job):
        def run(self):
            if not flag.exists():
                flag.touch()
                with io.atomic_write(self.output) as draft:
                    draft.write_text("half")
                    os.kill(os.getpid(), 9)
            return Job.run(self)

    plan = [item for item in Batch(root, out, AVERAGE).plan() if not isinstance(item, Outcome)]
    plan[2] = plan[2][0], Fatal(**vars(plan[2][1]))
    before = set(client.run(os.getpid).values())
    with running(plan, client.scheduler.address) as (_, outcomes):
        found = list(outcomes)
    assert {outcome.name: outcome.status for outcome in found} == dict.fromkeys(RESULTS, "fused"), found
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert {path for path in out.rglob("*") if path.is_file()} == {out / f"{name}.tif" for name in RESULTS}
    for name, number in RESULTS.items():
        np.testing.assert_array_equal(io.imread(out / f"{name}.tif"), mfif.fuse(STACKS[number], **AVERAGE))


def test_local_workers_keep_to_their_threads_and_to_loopback(client):
    psutil = pytest.importorskip("psutil")
    assert set(client.run(lambda: os.environ["MFIF_NUM_THREADS"]).values()) == {"1"}
    sockets = [
        s
        for pid in {os.getpid(), *client.run(os.getpid).values()}
        for s in psutil.Process(pid).net_connections()
    ]
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_a_root_that_is_one_stack_or_one_file(root, tmp_path):
    assert planned(root / "day 1/fly", tmp_path) == [("fly", "to do")]
    assert planned(root / "movie.ome.tif", root) == [("movie_t0", "to do"), ("movie_t1", "to do")]


def test_two_stacks_never_share_a_result_and_links_do_not_loop(root, tmp_path):
    shutil.copytree(root / "day 1/fly", root / "Movie_t0")
    (root / "day 1/back").symlink_to(root)
    plan = planned(root, tmp_path / "out")
    assert len(plan) == 8
    assert plan[-1] == ("day 1/back", "ignored")
    assert [name for name, status in plan if status == "failed"] == ["Movie_t0"]


def test_another_plane_number(client, tmp_path):
    for field in (1, 2):
        save_frames(tmp_path / "in", STACKS[field], f"f{field}p{{}}-ch1.png")
    choices = ("--plane-number", r"p\d+", "--format", "png", "--scheduler", client.scheduler.address)
    succeed("batch", tmp_path / "in", "-o", tmp_path / "out", *choices, *QUICK)
    np.testing.assert_array_equal(io.imread(tmp_path / "out/f2-ch1.png"), mfif.fuse(STACKS[2], **AVERAGE))


def test_zarr_in_and_ome_zarr_out(client, tmp_path):
    zarr = pytest.importorskip("zarr")
    pytest.importorskip("ngff_zarr")
    zarr.create_array(tmp_path / "in/slide.zarr", data=STACKS[0])
    choices = ("--format", "ome.zarr", "--scheduler", client.scheduler.address, *QUICK)
    for status in ("fused", "skipped"):
        assert f"1 {status}" in succeed("batch", tmp_path / "in", "-o", tmp_path / "out", *choices).stdout
    np.testing.assert_array_equal(io.imread(tmp_path / "out/slide.ome.zarr"), mfif.fuse(STACKS[0], **AVERAGE))


def test_an_output_that_is_a_file(root):
    assert "name a folder" in error_line(run("batch", root, "-o", root / "overview.png"))


def test_errors_before_any_work(tmp_path, monkeypatch):
    assert "found no stacks" in error_line(run("batch", tmp_path, "-o", tmp_path / "out"))
    assert "choose another folder" in error_line(run("batch", tmp_path, "-o", tmp_path))
    assert "no folder or file" in error_line(run("batch", tmp_path / "gone", "-o", tmp_path))
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "mfif.jobs.cluster")
    assert "dask extra" in error_line(run("batch", tmp_path, "-o", tmp_path / "out"))
    assert not list(tmp_path.iterdir())


def test_finished_stacks_are_released_so_that_none_runs_twice(client, root, tmp_path):
    plan = [item for item in Batch(root, tmp_path / "out", AVERAGE).plan() if not isinstance(item, Outcome)]
    with running(plan, client.scheduler.address) as (total, outcomes):
        assert len(list(outcomes)) == total
        for _ in range(500):  # The scheduler hears of it a moment later.
            if not (held := client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))):
                break
        assert not held
