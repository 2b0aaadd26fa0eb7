"""The cache of compiled kernels never serves damaged or stale code."""

import importlib
import logging
import sys

import numba
import numpy as np
import pytest

from mfif.kernels.runtime.cache import fingerprint
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.simd import emitter, vectors
from tests.test_processes import python

SHARED = """
from mfif.kernels.runtime.jit import formula, inner_kernel
GAIN, OFFSET, TABLE = 2, 10, (100, 200)

@formula
def scaled(x):
    return x * GAIN

@inner_kernel
def shifted(x):
    return x + 1000
"""
USER = """
from sample import shared
from sample.shared import OFFSET, scaled, shifted

def compute(x):
    return shifted(scaled(x)) + OFFSET + shared.TABLE[0]
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A folder with the package `sample`, whose kernels are cached under it."""
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample/shared.py").write_text(SHARED)
    (tmp_path / "sample/user.py").write_text(USER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path
    forget()


def forget():
    for name in "sample", "sample.shared", "sample.user":
        sys.modules.pop(name, None)


def imported():
    """Return the kernel as a new process would have it."""
    forget()
    return lean_kernel(importlib.import_module("sample.user").compute)


@pytest.fixture
def compiles(caplog):
    """Call a kernel, and return its result and whether that took compiling."""
    caplog.set_level(logging.INFO, "mfif.compile")

    def call(kernel):
        caplog.clear()
        return kernel(1), bool(caplog.records)

    return call


def damaged(content, rng):
    at, size = rng.integers(len(content)), rng.integers(1, 4097)
    flipped = content[:at] + bytes([content[at] ^ 1 << rng.integers(8)]) + content[at + 1 :]
    zeroed = content[:at] + bytes(size) + content[at + size :]
    return b"", content[:at], zeroed, flipped, content + rng.bytes(size), rng.bytes(size)


@pytest.mark.parametrize("seed", range(2))
def test_a_damaged_entry_is_compiled_again(package, compiles, seed):
    assert compiles(imported()) == (1112, True)
    (entry,) = package.rglob("*.nbc")
    for content in damaged(entry.read_bytes(), np.random.default_rng(seed)):
        entry.write_bytes(content)
        assert compiles(imported()) == (1112, True)
        assert compiles(imported()) == (1112, False)


def test_an_entry_under_another_name_is_not_trusted(package):
    imported()(1), imported()(1.5)
    one, other = package.rglob("*.nbc")
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0]), one.write_bytes(contents[1])
    assert (imported()(1), imported()(1.5)) == (1112, 1113.0)


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("x * GAIN", "x - GAIN", 1109),
        ("= 2,", "= 3,", 1113),
        (" 10,", " 20,", 1122),
        ("(100,", "(300,", 1312),
        ("1000", "2000", 2112),
    ],
)
def test_an_edit_after_the_import_reaches_only_later_imports(package, old, new, result):
    kernel = imported()
    (package / "sample/shared.py").write_text(SHARED.replace(old, new))
    assert kernel(1) == 1112
    assert imported()(1) == result


def test_an_edit_that_a_kernel_does_not_reach_costs_nothing(package, compiles):
    imported()(1)
    (package / "sample/shared.py").write_text(f"UNUSED = 1\n{SHARED}")
    assert compiles(imported()) == (1112, False)


@pytest.mark.parametrize(
    "edit",
    [
        lambda patch: patch.setattr(emitter, "_FLAGS", ()),
        lambda patch: patch.setattr(emitter.Emitter, "arithmetic", emitter.Emitter.splat),
        lambda patch: patch.setitem(emitter._OPERATORS, min, (">", 2)),
    ],
)
def test_the_key_follows_the_vector_code(edit, monkeypatch):
    before = fingerprint(vectors.splat)
    edit(monkeypatch)
    assert fingerprint(vectors.splat) != before


def test_keys_are_the_same_in_every_process():
    code = """
        import importlib, pkgutil, mfif.kernels
        from mfif.kernels.runtime.cache import fingerprint
        for found in pkgutil.walk_packages(mfif.kernels.__path__, "mfif.kernels."):
            if ".cuda" not in found.name or importlib.util.find_spec("numba_cuda"):
                values = vars(importlib.import_module(found.name)).values()
                print(fingerprint(*(value.py_func for value in values if hasattr(value, "py_func"))))
    """
    one, other = (python(code, PYTHONHASHSEED=seed) for seed in "12")
    assert one == other
    assert len(set(one.split())) > 30
