"""What `pyproject.toml` installs on each platform."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.mark.parametrize("extra", [[], PROJECT["optional-dependencies"]["cuda"]], ids=["plain", "cuda"])
@pytest.mark.parametrize(
    "platform", ["linux x86_64", "linux aarch64", "win32 AMD64", "win32 ARM64", "darwin arm64"]
)
def test_one_onnx_runtime_wheel_and_all_that_is_imported(platform, extra):
    machine = dict(zip(("sys_platform", "platform_machine"), platform.split(), strict=True))
    requirements = map(Requirement, PROJECT["dependencies"] + extra)
    names = {each.name for each in requirements if not each.marker or each.marker.evaluate(machine)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
    assert names >= {"llvmlite", "protobuf"}
