"""Every CUDA kernel compiles for an H100, without a driver, for each dtype that it serves."""

import importlib
import re

import numba
import pytest
from numba import boolean, float32, int64, uint8, uint16

pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
pytestmark = pytest.mark.skipif(bool(numba.config.ENABLE_CUDASIM), reason="the simulator compiles nothing")


def array(dtype, ndim, layout="C"):
    return numba.types.Array(dtype, ndim, layout)


def signatures(t):
    """Yield the module, kernel and argument types of the kernels that handle images of dtype `t`."""
    f4, f5 = array(float32, 4), array(float32, 5)
    yield (
        "domain_transform.weights",
        lambda m: m._weights,
        (array(t, 5), f4, f4, *[float32] * 4, boolean, numba.types.UniTuple(int64, 3)),
    )
    visit = (f4, f5, int64, int64, float32)
    yield "domain_transform.recursive", lambda m: m.visit_kernel(3, 0), (array(t, 5), f5, *visit)
    yield "domain_transform.recursive", lambda m: m.visit_kernel(1, 1), (f5, array(t, 5), *visit)
    yield "runtime.copying", lambda m: m.gather, (array(t, 3, "A"), array(t, 3), *[int64] * 4)
    f2, i2 = array(float32, 2), array(numba.int32, 2)
    yield "fusion.network_input", lambda m: m._network_input, (array(t, 3), f2, int64, int64, int64, f4)
    settings = (int64, array(boolean, 2), boolean, f2, float32, int64, int64, float32, float32)
    yield "fusion.fold", lambda m: m._fold, (array(t, 3), i2, f2, array(t, 3), *settings)
    f1, f3 = array(float32, 1), array(float32, 3)
    yield "filters.guided", lambda m: m._multiply, (array(t, 3), array(t, 3), f1, array(numba.int32, 2), f3)
    yield "filters.guided", lambda m: m._apply, (f3, array(t, 3), f1, array(t, 3), float32)
    image, nodes = array(t, 3), array(int64, 3)
    yield "alignment.resample", lambda m: m._block_means, (image, f4, int64, float32)
    yield (
        "alignment.resample",
        lambda m: m._warp,
        (image, nodes, int64, int64, array(float32, 2), image, image, float32, float32),
    )
    yield (
        "alignment.resample",
        lambda m: m._fade,
        (image, f2, int64, int64, image, array(numba.boolean, 1), float32, array(numba.boolean, 2)),
    )
    if t == float32:
        yield "filters.guided", lambda m: m._slide, (f3, int64, int64, float32, f3)
        yield "filters.guided", lambda m: m.fit_kernel(3, 3), (f3, array(numba.int32, 1), float32)
        yield "fusion.fold", lambda m: m._begin, (i2, f2, int64)
        yield "domain_transform.recursive", lambda m: m._connect, (f5, int64, int64)
        yield "domain_transform.adjoint", lambda m: m._filter, (f4, f4, f4, f5, int64, int64)
        yield "domain_transform.adjoint", lambda m: m._undo, (f4, f4, f4, f5, int64, int64)
        yield "runtime.value_check", lambda m: m._all_within, (array(t, 1), float32, array(uint8, 1))


@pytest.mark.parametrize(
    ("module", "find", "types"),
    [
        pytest.param(*case, id=f"{case[0]}-{t}")
        for t in (uint8, uint16, float32, numba.float64)
        for case in signatures(t)
    ],
)
def test_compiles_without_float64_arithmetic(module, find, types):
    from numba import cuda

    kernel = find(importlib.import_module(f"mfif.kernels.cuda.{module}"))
    ptx, _ = cuda.compile_ptx(kernel.py_func, types, cc=(9, 0))
    assert ".target sm_90" in ptx
    assert not re.findall(r"\b(?:add|sub|mul|div|fma|mad|sqrt|rcp|min|max|abs|neg|setp)\.\S*f64", ptx)
