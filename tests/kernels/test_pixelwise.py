"""Each `pixelwise` kernel that a fusion runs compiles for an H100, with the arguments that it was given."""

import re
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import mfif
from mfif.kernels.fusion import detail, evidence, restoration
from mfif.kernels.runtime.pixelwise import pixelwise
from tests.fusion.scenes import stripes

KERNELS = {
    k for module in (detail, evidence, restoration) for k in vars(module).values() if isinstance(k, pixelwise)
}


@pytest.mark.skipif(bool(numba.config.ENABLE_CUDASIM), reason="the simulator compiles nothing")
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_compiles_to_ptx_without_float64_arithmetic(dtype, monkeypatch):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    from numba import cuda

    from mfif.kernels.cuda.runtime.pixelwise import grid_kernel

    # Compiling a called function asks for the current GPU.
    card = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: card)
    calls, run = {}, pixelwise.__call__

    def noted(kernel, backend, shape, *args):
        calls[kernel] = args
        run(kernel, backend, shape, *args)

    monkeypatch.setattr(pixelwise, "__call__", noted)
    mfif.fuse(stripes(3, (16, 24, 3))[0].astype(dtype), align=False, focus_channel=0, full_output=True)
    assert calls.keys() == KERNELS
    for kernel, args in calls.items():
        types = numba.int64, numba.int64, numba.typeof(args)
        ptx, _ = cuda.compile_ptx(grid_kernel(kernel.function).py_func, types, cc=(9, 0))
        assert ".target sm_90" in ptx
        assert not re.findall(r"\b(?:add|sub|mul|div|fma|mad|sqrt|rcp|min|max|abs|neg|setp)\.\S*f64", ptx)
