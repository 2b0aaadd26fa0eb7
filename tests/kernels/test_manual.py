"""The kernel that docs/kernels.md walks through works on each device."""

import re
import sys
from pathlib import Path

import numba

import mfif.kernels.cuda.filters
import mfif.kernels.filters

PAGE = Path(__file__).parents[2] / "docs/kernels.md"


def test_the_example(device, rng, tmp_path, monkeypatch, request):
    files = dict(re.findall(r"```py\n# (\S+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for package in mfif.kernels.filters, mfif.kernels.cuda.filters:
        folder = package.__name__.removeprefix("mfif.").replace(".", "/")
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "shrink.py").write_text(files[f"{folder}/shrink.py"])
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / folder)])
        request.addfinalizer(lambda name=f"{package.__name__}.shrink": sys.modules.pop(name, None))
    names = {}
    exec(files["tests/kernels/test_shrink.py"], names)
    names["test_shrink"](device, rng)
