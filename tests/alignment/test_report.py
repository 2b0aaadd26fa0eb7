"""Nothing happens in silence."""

import json

import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.core.report import summary
from mfif.core.source import Source
from tests.alignment.stacks import tilted


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shake in ("moved", 3), ("still", 0):
        (tmp_path / name).mkdir()
        for number, frame in enumerate(tilted(3, shake=shake)[0]):
            mfif.io.imwrite(f"{name}/{number}.png", frame)
    return lambda line: CliRunner().invoke(main, line.split())


def test_the_command_prints_one_line_and_saves_the_rest(run, tmp_path):
    result = run("fuse moved -o out.png -m spatial_frequency --report report.json")
    saved = json.loads((tmp_path / "report.json").read_text())
    assert saved["summary"].startswith("Aligned 2 of 3 frames by up to")
    assert saved["summary"] in result.stderr.splitlines()
    assert (saved["format"], [list(frame["done"]) for frame in saved["frames"]]) == (
        1,
        [["motion"], [], ["motion"]],
    )
    assert sum(frame["share"] for frame in saved["frames"]) == pytest.approx(1)


def test_a_report_replaces_nothing_unasked(run, tmp_path):
    (tmp_path / "report.json").write_text("mine")
    assert "--overwrite" in run("fuse moved -o out.png --report report.json").output
    assert run("fuse moved -o out.png --report moved/0.png --overwrite").exit_code == 1
    assert not (tmp_path / "out.png").exists()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("stack", ["moved", "still"])
def test_metrics_say_when_a_result_was_aligned(run, stack, suffix):
    assert ("Aligned" in run(f"fuse {stack} -o out.{suffix} -m average").output) == (stack == "moved")
    result = run(f"metrics {stack} --fused out.{suffix} --metrics q_mi --format json")
    assert ("--no-align" in result.stderr) == (stack == "moved")
    assert "q_mi" in json.loads(result.stdout)["scores"]


def test_files_that_differ_by_a_pixel_are_fused(run):
    mfif.io.imwrite("still/0.png", mfif.io.imread("still/0.png")[:-1])
    assert "0.png to the reference's size" in run("fuse still -o out.png -m average").output


def test_what_was_left_as_it_is_gets_a_note():
    report = mfif.align(Source(tilted(3, channels=1, flicker=1)[0], 3, from_stage=True)).report
    assert not any(record.done for record in report)
    assert summary(report).startswith("Left a change of brightness in")
