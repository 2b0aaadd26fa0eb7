"""What `numba_internals` and `models.schema` assume of their libraries. Run this before raising a bound."""

import pkgutil
import re
from pathlib import Path

import numba
import numpy as np
import onnx
import pytest

from mfif.kernels.runtime import numba_internals
from mfif.kernels.runtime.jit import inner_kernel, kernel
from mfif.models import schema

ASSUMED = {
    "numba.core.caching:FunctionCache": "_index_key _load_overload cache_path load_overload save_overload",
    "numba.core.cgutils": "alloca_once get_or_insert_function voidptr_t",
    "numba.core.codegen:JITCodeLibrary": "_finalize_final_module _get_compiled_object _optimize_final_module "
    "add_ir_module codegen serialize_using_object_code",
    "numba.core.codegen:JITCPUCodegen": "_library_class _module_pass_manager _pass_builder "
    "magic_tuple set_env",
    "numba.core.options:DefaultOptions": "_nrt",
    "numba.core.registry:CPUDispatcher": "compile get_call_template",
    "numba.core.runtime:rtsys": "initialize",
    "numba.core.serialize": "dumps",
}


@pytest.mark.parametrize(("owner", "names"), ASSUMED.items(), ids=ASSUMED)
def test_the_private_names_exist(owner, names):
    moved = [name for name in names.split() if not hasattr(pkgutil.resolve_name(owner), name)]
    assert not moved, f"Numba {numba.__version__} has moved {moved}; adapt {numba_internals.__file__}"


def test_a_helper_is_translated_once_and_never_assembled(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @inner_kernel
    def helper(x, k):
        return x + k

    @kernel
    def caller(x):
        return np.full(2, helper(x, 1) * helper(x, 2))

    assert caller(3).tolist() == [20, 20]
    (compiled,) = helper.for_kernels.overloads.values()
    assert isinstance(compiled.library, numba_internals._Library)
    assert not compiled.library._compiled
    assert [path.suffix for path in tmp_path.rglob("*.nb?")] == [".nbc"]


def test_other_code_compiles_as_usual_afterwards():
    fastmath = {"fastmath": False, "error_model": "numpy"}

    def smallest(x):
        return np.ones(min(x, 3), np.int8).sum()

    ours = numba_internals.dispatcher(smallest, fastmath, from_python=True)
    ours._cache.disable()
    theirs = numba.njit(smallest, **fastmath)  # It shares the overloads that ours has compiled.
    assert ours(5) == theirs(5) == 3
    assert not isinstance(theirs.overloads[theirs.signatures[0]].library, numba_internals._Library)


def test_no_other_module_reaches_into_numba():
    package = Path(numba_internals.__file__).parents[1]
    private = re.compile(r"numba\.core(?! import cgutils)|numba\.cuda\.\w")  # Numba's manual shows cgutils.
    users = [path.name for path in package.rglob("*.py") if private.search(path.read_text("utf-8"))]
    assert users == ["numba_internals.py"]


@pytest.mark.parametrize("name", schema.__all__)
def test_the_schema_is_onnxs_own(name):
    assert getattr(schema, name).DESCRIPTOR is getattr(onnx, name).DESCRIPTOR
