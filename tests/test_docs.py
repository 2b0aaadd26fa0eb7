"""The manual's Python examples and the docstrings' examples run, and the manual's links lead somewhere."""

import doctest
import re
from pathlib import Path

import pytest

import mfif

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (mfif, mfif.filters, mfif.io, mfif.metrics, mfif.plot, mfif.retouching)
    for name in module.__all__
    if callable(getattr(module, name))
}
EXAMPLES = [name for name, value in PUBLIC.items() if ">>>" in (value.__doc__ or "")]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_examples_run(page):
    names = {"__name__": "example"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for extra in re.findall(r"^(?:import|from) (dask|zarr|pandas|torch)", block, re.MULTILINE):
            pytest.importorskip(extra)
        exec(compile(block, str(page), "exec"), names)


@pytest.mark.parametrize("name", EXAMPLES)
def test_docstring_examples_hold(name):
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_overview_names_what_is_meant_for_users():
    """That is what has an example. Packages also export what only their neighbours need."""
    listed = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("api.md", "metrics.md"))
    assert [name for name in EXAMPLES if not re.search(rf"\b{name.rpartition('.')[2]}\b", listed)] == []
