"""What the manual of 0.1.0 told users to type still works."""

import importlib.util
import itertools
import pkgutil
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from tests.cli.running import succeed
from tests.released.stand_ins import STAND_INS

ROOT = Path(__file__).parents[2]
MANUAL = Path(__file__).with_name("manual-0.1.0.md").read_text("utf-8")
PAGES = dict(section.split("\n", 1) for section in MANUAL.split("\n## ")[1:])

OUTPUT_OPTIONS = "-o", "--index-map", "--depth-map"
SHORTER = {
    "train": {"--steps": "1", "--batch": "2", "--size": "48"},
    "synthesize": {"--count": "1"},
}
"""Options that cut hours of work down to a step. The command's own values are still parsed first."""

NAMES = {
    "mfif": "Alignment Fusion align compare fuse methods",
    "mfif.comparison": "Comparison Scene find_scenes",
    "mfif.filters": """bilateral domain_transform edge_aware fast_global_smoother guided l0_smoothing
        perona_malik rolling_guidance total_variation weighted_least_squares""",
    "mfif.io": """Metadata Stack atomic_write check_format check_output find_images imread imwrite list_images
        natural_key open_stack open_stacks read_image write_images""",
    "mfif.metrics": "Metric describe evaluate names psnr q_abf q_g ssim",
    "mfif.plot": "comparison feature_maps filters fusion scores",
    "mfif.scaling": "open_tiled save_tiled",
}


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page, re.DOTALL)


COMMANDS = list(
    dict.fromkeys(
        tuple(shlex.split(command, comments=True))
        for block in blocks(MANUAL, "sh|console")
        for command in re.split(r"\n|&&", block.replace("\\\n", "").strip())
    )
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if blocks(page, "python|py")])
def test_python_examples_run(name):
    names = {"__name__": "example"}
    for block in blocks(PAGES[name], "python|py"):
        for extra in re.findall(r"^(?:import|from) (cupy|dask|torch)", block, re.MULTILINE):
            pytest.importorskip(extra)
        exec(compile(block, name, "exec"), names)


@pytest.mark.parametrize("words", [words[1:] for words in COMMANDS if words[0] == "mfif"], ids=" ".join)
def test_commands_run(words):
    outputs = [word for option, word in itertools.pairwise(words) if option in OUTPUT_OPTIONS]
    for word in words:
        if word in STAND_INS and word not in outputs:
            STAND_INS[word]()
    # Of an option that is given twice, the last counts. The GPU has its own tests.
    changes = [*itertools.chain(*SHORTER.get(words[0], {}).items()), *["--device", "cpu"] * ("cuda" in words)]
    if words[0] == "train":
        pytest.importorskip("torch")
    if "--resume" in words:
        succeed(*(word for word in words if word != "--resume"), *changes)
        changes += ["--steps", "2"]
    result = succeed(*words, *changes)
    assert [output for output in outputs if not Path(output).exists()] == []
    assert outputs or result.stdout


def test_the_extras_still_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert {*re.findall(r'pip install "\.\[(\w+)\]"', MANUAL), "raw", "dask"} <= extras.keys()


def test_the_benchmarks_still_exist():
    """They take minutes, so they are only looked for."""
    modules = {words[2] for words in COMMANDS if words[:2] == ("python", "-m")}
    assert modules
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


@pytest.mark.parametrize("module", NAMES)
def test_the_references_names_still_exist(module):
    assert [
        name for name in NAMES[module].split() if not callable(pkgutil.resolve_name(f"{module}:{name}"))
    ] == []
