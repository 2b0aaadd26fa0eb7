import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.comparison import Scene, read_csv
from mfif.metrics import evaluate

SIX = ("q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb")


def test_every_kind_of_method_on_grey_and_colour_files(folder):
    table = mfif.compare("set", methods=["average", np.maximum, "theirs"])
    assert (table.scenes, table.methods, table.metrics) == (
        ("01", "02"),
        ("average", "maximum", "theirs"),
        SIX,
    )
    for values, (a, b, truth) in zip(table.values, folder.values(), strict=True):
        results = mfif.fuse([a, b], method="average", align=False), np.maximum(a, b), truth
        assert values.tolist() == [list(evaluate([a, b], fused, SIX).values()) for fused in results]
    assert table.means["theirs"]["q_y"] == table.values[:, 2, 4].mean()
    assert table.ranks["theirs"] == dict.fromkeys(SIX, 1)
    assert (table.seconds > 0).tolist() == [[True, True, False]] * 2
    assert table.problems == table.unmatched == []


def test_built_in_methods_get_their_options_and_do_not_align(scene, monkeypatch):
    calls = []
    monkeypatch.setattr(mfif, "fuse", lambda frames, **options: calls.append(options) or frames[0])
    table = mfif.compare([scene()[:2]], methods=[("lp", {"levels": 2})], pictures=False)
    assert table.methods == ("lp levels=2",)
    assert calls[-1] == {"method": "lp", "levels": 2, "align": False, "full_output": False}
    assert mfif.compare([scene()[:2]], metrics="sd", pictures=False).methods == mfif.methods()


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 4095), (np.float32, 1)])
def test_a_function_may_return_any_usual_scale(scene, dtype, white):
    a, b, truth = scene()
    truth[0, 0] = 255
    frames = [(frame * float(white) / 255).astype(dtype) for frame in (a, b)]
    methods = {
        "bytes": lambda frames: truth,
        "unit": lambda a, b: np.where(truth == 255, 1.1, truth / 255),
        "same": lambda frames: truth * float(white) / 255,
    }
    table = mfif.compare([Scene("x", frames, truth)], methods=methods, metrics="psnr", data_range=white)
    assert table.values.ravel().tolist() == [np.inf] * 3


def test_a_function_cannot_spoil_the_sources(scene):
    a, b, _ = scene()
    kept = a.copy()
    table = mfif.compare(
        [[a, b]], methods={"in place": lambda a, b: np.maximum(a, b, out=a), "pure": np.maximum}
    )
    np.testing.assert_array_equal(a, kept)
    assert table.means["in place"] == table.means["pure"]


def test_failures_are_reported_and_the_rest_go_on(folder, caplog):
    for name in "03_a", "03_b", "04_a":
        Path(f"set/{name}.png").write_bytes(Path("set/01_a.png").read_bytes()[:200])
    methods = {
        "good": np.maximum,
        "grey only": lambda frames: frames[0] if frames[0].ndim == 2 else {}["key"],
        "cropped": lambda frames: frames[0][1:],
        "forgetful": lambda frames: None,
    }
    table = mfif.compare("set", methods=methods, metrics=["sd"])
    problems = {(problem.scene, problem.method): problem.message for problem in table.problems}
    assert problems["02", "grey only"] == "KeyError: 'key'"
    assert "has shape (47, 64)" in problems["01", "cropped"]
    assert "return an image" in problems["01", "forgetful"]
    assert "03_a.png" in problems["03", None]
    assert table.unmatched == [Path("set/04_a.png")]
    assert all(name in text for name in ("03_a.png", "04_a.png") for text in (caplog.text, table.to_html()))
    # Both means are over the one scene that both methods fused.
    assert np.isfinite(table.values[1, 0, 0])
    assert [table.means[method]["sd"] for method in ("good", "grey only")] == table.values[0, :2, 0].tolist()
    assert np.isnan(table.ranks["cropped"]["sd"])
    assert "1 for sd" in str(table)


def test_metrics_follow_the_scenes(scene):
    a, b, truth = scene()
    first = {"first": lambda frames: frames[0]}
    stack = Scene("stack", [a, b, truth], truth)
    assert mfif.compare([stack], methods=first).metrics == ("q_mi", "q_abf", "psnr", "ssim")
    mixed = mfif.compare([stack, [a, b]], methods=first, metrics=["q_y", "q_mi"])
    assert np.isnan(mixed.values[:, 0]).tolist() == [[True, False], [False, False]]
    assert "q_y is defined for two sources, not 3" in str(*mixed.problems)


def test_results_within_the_data_set_are_not_unmatched(folder):
    Path("theirs/fused_02.png").rename("theirs/other.png")
    table = mfif.compare("set", methods=Path("theirs").rename("set/theirs"))
    assert table.unmatched == [Path("set/theirs/other.png")]
    assert [(problem.scene, problem.method) for problem in table.problems] == [("02", "theirs")]


def test_results_beside_stacks_are_no_stack(scene, tmp_path):
    for path, image in zip(("bee/1.png", "bee/2.png", "theirs/bee.png"), scene(), strict=True):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        mfif.io.imwrite(tmp_path / path, image)
    table = mfif.compare(tmp_path, methods=[tmp_path / "theirs"])
    assert (table.scenes, table.problems, table.unmatched) == (("bee",), [], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["gf"]}, "no method or folder 'gf'; choose from .*gff"),
        ({"methods": ["lp", "lp"]}, "two methods are called 'lp'"),
        ({"methods": []}, "methods is empty"),
        ({"methods": [Path()]}, "no image in . is named after a scene"),
        ({"metrics": ["q_z"]}, "no metric 'q_z'"),
        ({"colour": "lab"}, "colour is 'lab'"),
        ({"layout": "flat"}, "layout is 'flat'"),
    ],
)
def test_mistakes_are_refused_before_any_work(folder, options, message):
    with pytest.raises(ValueError, match=message):
        mfif.compare("set", **options)


def test_a_border_is_fused_but_not_scored(scene):
    a, b, truth = scene()
    rimmed = truth.copy()
    rimmed[:3] = rimmed[:, -3:] = 0
    methods = {"rimmed": lambda frames: rimmed, "close": lambda frames: truth ^ 1}
    whole, inner = (mfif.compare([Scene("x", [a, b], truth)], methods=methods, border=n) for n in (0, 3))
    assert (whole.ranks["rimmed"]["psnr"], inner.means["rimmed"]["psnr"]) == (2, np.inf)
    cut = [image[3:-3, 3:-3] for image in (a, b, truth ^ 1)]
    assert inner.means["close"]["q_abf"] == mfif.metrics.q_abf(*cut)
    assert all("border of 3 px" in inner.render(format) for format in ("text", "latex", "csv", "html"))
    assert "leaves nothing" in str(*mfif.compare([[a, b]], methods=methods, border=24).problems)


@pytest.fixture
def published(folder):
    """One folder with three methods' results, of which only `u2net` has the truth."""
    Path("all").mkdir()
    for name, (a, b, truth) in folder.items():
        for method, image in ("lp_sr", a), ("nsct", b), ("u2net", truth):
            mfif.io.imwrite(f"all/c_{name}_{method}.tif", image)


def test_a_pattern_picks_one_method_or_all(published):
    expected = mfif.compare("set", methods="theirs", pictures=False).means["theirs"]
    one = mfif.compare("set", methods=["all/c_*_u2net.tif"], pictures=False)
    assert (one.means, one.unmatched) == ({"u2net": expected}, [])
    for pattern in "all/c_*_{method}.tif", "all/*_{method}.*":
        every = mfif.compare("set", methods=pattern, pictures=False)
        assert (every.methods, every.problems, every.unmatched) == (("lp_sr", "nsct", "u2net"), [], [])
        assert every.means["u2net"] == expected


def test_a_pattern_may_lie_among_the_sources(published):
    for path in Path("all").glob("*nsct*"):
        path.rename("set" / path.relative_to("all"))
    table = mfif.compare("set", methods={"NSCT": "set/*nsct.tif"}, pictures=False)
    assert (table.scenes, table.problems, table.unmatched) == (("01", "02"), [], [])


@pytest.mark.parametrize("wrapped", [False, True])
def test_ctrl_c_stops_the_run(scene, wrapped):
    def interrupted(*images):
        if wrapped:  # As compiled code does.
            raise SystemError("returned a result with an exception set") from KeyboardInterrupt()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mfif.compare([scene()[:2]], methods=[interrupted])
    with pytest.raises(KeyboardInterrupt):
        mfif.compare_filters([scene()[0]], filters=[interrupted])


def run(line):
    return CliRunner().invoke(main, ["compare", *line.split()])


def test_command(folder, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    Path("mine.py").write_text("def first(frames):\n    return frames[0]\n")
    result = run(
        "set -m average -m average:focus_channel=0 --function mine.py:first --function numpy:maximum "
        "--fused Theirs=theirs --metrics q_g_yliu,n_abf --format markdown -o r.html -o t.csv -o t.tex"
    )
    assert result.exit_code == 0, result.output
    rows = [line.split(" | ")[0] for line in result.stdout.splitlines()[2:7]]
    assert rows == ["| average", "| average focus_channel=0", "| first", "| maximum", "| Theirs"]
    assert "data:image/jpeg" in Path("r.html").read_text("utf-8")
    assert '"q_g_yliu","n_abf"' in Path("t.csv").read_text("utf-8")
    assert r"\textbf" in Path("t.tex").read_text("utf-8")


def test_command_on_several_data_sets(published, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    shutil.copytree("set", "other")
    for name in "set", "other":
        shutil.copytree("all", f"results/{name}")
    line = "First=set other --function Ours=numpy:maximum --metrics q_abf --border other=4"
    result = run(f"{line} --fused N=results/{{set}}/*_nsct.tif --inset First/01=3,4,9 -o t.csv -o r.html")
    assert result.exit_code == 0, result.output
    tables = read_csv("t.csv")
    assert {name: (t.methods, len(t.remarks)) for name, t in tables.items()} == {
        "First": (("Ours", "N"), 0),
        "other": (("Ours", "N"), 1),
    }
    assert run("t.csv").stdout == result.stdout
    assert "needs {set}" in run(f"{line} --fused theirs").stderr


def test_command_fails_after_writing_what_it_has(folder):
    Path("set/02_b.png").write_bytes(b"")
    result = run("set --fused theirs -o t.md")
    assert result.exit_code == 1
    assert "theirs" in result.stdout
    assert "Problems: 1" in Path("t.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o kept.csv", "kept.csv exists"),
        ("-o table.pdf", "end its name with"),
        ("--function absent.py:fuse", "cannot load absent.py"),
        ("--function numpy:absent", "numpy has no function 'absent'"),
        ("--border other=3", "--border is 'other=3'"),
        ("--inset 07=1,2,3", "insets names the scene '07'"),
        ("--fused theirs/x_{method}.png", "no image fits"),
        ("--fused absent", "absent is not a folder"),
    ],
)
def test_command_refuses(folder, line, message):
    Path("kept.csv").write_text("kept")
    result = run(f"set {line}")
    assert (result.exit_code, result.stdout, Path("kept.csv").read_text()) == (1, "", "kept")
    assert message in result.stderr
