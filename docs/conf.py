"""Builds the manual, with a reference made from the docstrings: ``sphinx-build -W docs build/manual``."""

import importlib
import inspect
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from sphinx.application import Sphinx

import mfif

DOCS = Path(__file__).parent

project, release = "mfif", mfif.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"mfif {release}", False
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give shapes and units, which say more.
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}
templates_path = ["templates"]
exclude_patterns = ["templates"]
napoleon_use_param = napoleon_use_rtype = False  # Types such as "list of paths" are prose, not links.
# Docstrings list their papers as footnotes, without citing them in the text.
suppress_warnings = ["ref.footnote"]

MODULES = [
    "mfif",
    *(f"mfif.{name}" for name in mfif.__all__ if inspect.ismodule(getattr(mfif, name))),
    "mfif.jobs",
    "mfif.models.nn",
    "mfif.models.training.dataset",
]


def for_users(module: str, manual: str) -> list[str]:
    """Return the functions and classes of a module that have an example, or that the manual names.

    Packages also export what only their neighbours need.
    """
    imported = importlib.import_module(module)
    members = inspect.getmembers(imported, callable)
    own = [name for name, member in members if member.__module__ == module and not name.startswith("_")]
    return [
        name
        for name, member in members
        if name in getattr(imported, "__all__", own)
        and (imported is mfif or member is not getattr(mfif, name, None))
        and (">>>" in (member.__doc__ or "") or re.search(rf"[`.]{name}[`(]", manual))
    ]


def write_reference() -> Iterator[str]:
    """Write and yield a page for each module, from which autosummary writes one for each name."""
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    shutil.rmtree(DOCS / "reference", ignore_errors=True)
    (DOCS / "reference").mkdir()
    for module in dict.fromkeys(MODULES):
        lines = [module, "=" * len(module), "", f".. automodule:: {module}", "   :no-members:", ""]
        lines += [".. autosummary::", "   :toctree: names", "   :signatures: none", ""]
        lines += [f"   {name}" for name in for_users(module, manual)]
        (DOCS / f"reference/{module}.rst").write_text("\n".join(lines) + "\n", "utf-8")
        yield f"reference/{module}.rst"


def swap_colons(app: object, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Hide an attribute's colons, or bring them back. Napoleon takes the words before one for a type."""
    if kind in ("attribute", "property"):
        lines[:] = [line.translate(str.maketrans(":∶", "∶:")) for line in lines]


def setup(app: Sphinx) -> None:
    for priority in (400, 600):  # before and after Napoleon
        app.connect("autodoc-process-docstring", swap_colons, priority)


autosummary_generate = list(write_reference())
