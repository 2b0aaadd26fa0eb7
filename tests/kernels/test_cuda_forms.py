"""`has_cuda_form` finds a function's CUDA form by name, so the type checker never sees that call."""

import importlib
import inspect
import pkgutil

import pytest

import mfif.kernels


def with_cuda_form():
    for found in pkgutil.walk_packages(mfif.kernels.__path__, "mfif.kernels."):
        if not found.name.startswith("mfif.kernels.cuda"):
            for function in vars(importlib.import_module(found.name)).values():
                if inspect.isfunction(function) and function.__module__ == found.name:
                    yield from [function] * hasattr(function, "cuda_module")


@pytest.mark.parametrize("function", list(with_cuda_form()), ids=lambda function: function.__name__)
def test_the_cuda_form_has_the_signature_of_the_cpu_form(function):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    form = getattr(importlib.import_module(function.cuda_module), function.__name__)
    cpu, cuda = inspect.signature(function), inspect.signature(form)
    assert list(cuda.parameters.values())[1:] == list(cpu.parameters.values())[1:]
    assert cuda.return_annotation == cpu.return_annotation
