"""The number of threads follows a container's CPU quota."""

import os

import pytest

from mfif.kernels.runtime import cores

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/\n", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/pod/job\n", {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "250000 100000"}, 3),
        ("0::/mine\n", {"other/cpu.max": "100000 100000"}, 64),
        ("5:memory:/x\n4:cpu,cpuacct:/docker/1f\n", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("4:cpu,cpuacct:/\n", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 64),
        (None, {}, 64),
    ],
)
def test_the_quota_limits_a_64_core_host(groups, files, expected, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    quotas = cores._quotas
    monkeypatch.setattr(cores, "_quotas", lambda _: quotas(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("MFIF_NUM_THREADS", raising=False)
    assert cores.thread_count.__wrapped__() == expected
    monkeypatch.setenv("MFIF_NUM_THREADS", "7")
    assert cores.thread_count.__wrapped__() == 7
