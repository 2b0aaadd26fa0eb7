"""Every use of Numba's private names. They halve the first run, and keep later ones short and safe.

`pyproject.toml` bounds Numba's version, and `tests/kernels/test_numba_internals.py` lists what is assumed.
"""

import contextlib
import logging
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import llvmlite
import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils as cgutils
from numba.core import serialize
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from mfif.kernels.runtime.cache import Entries, fingerprint
from mfif.kernels.runtime.interrupts import deferred_interrupts, handle_deferred

Internal: TypeAlias = Any
"""An object of Numba's compiler, which has no type annotations."""
WITHOUT_RUNTIME = {"_nrt": False}
"""The option that compiles a function without reference counting."""

log = logging.getLogger("mfif.compile")


class _Library(JITCodeLibrary):
    """The LLVM code of one function. Only that of a function which Python calls is turned into machine code.

    Numba would optimise each helper three times and assemble it, and then do all that again in its caller.
    """

    _called_from_python = False

    @property
    def codegen(self) -> Internal:
        return self._codegen if self._called_from_python else _NoEngine()

    def add_ir_module(self, module: ir.Module) -> None:
        handle_deferred()
        if module.name == "wrapper":  # It only unpacks Python's arguments, yet is often the longer part.
            self._called_from_python = True
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        self._final_module.link_in(llvm.parse_assembly(str(module)))

    def _optimize_final_module(self) -> None:
        if not self._called_from_python:
            return
        # Counts of references must be pruned before loops are vectorised.
        builder = self._codegen._pass_builder(opt=0)
        early = builder.getModulePassManager()
        early.add_sroa_pass()
        early.add_simplify_cfg_pass()
        early.add_instruction_combine_pass()
        early.add_refprune_pass()
        early.run(self._final_module, builder)
        full, builder = self._codegen._module_pass_manager()
        full.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        if self._called_from_python:
            super()._finalize_final_module()
        self._finalized = True

    def serialize_using_object_code(self) -> tuple[str, str, tuple[bytes, bytes]]:
        # No other function links to this one, so of its bitcode the loader needs only the names.
        names = llvm.parse_assembly(
            "\n".join(
                f'@"{symbol.name}" = global i8 0'
                for symbol in (*self._final_module.functions, *self._final_module.global_variables)
                if not symbol.is_declaration and re.match("_ZN7cpython|_ZN08NumbaEnv", symbol.name)
            )
        )
        return self.name, "object", (self._get_compiled_object(), names.as_bitcode())


class _NoEngine:
    """Stands in for the code generator of a library that has no machine code."""

    def set_env(self, name: str, environment: object) -> None:
        pass


class _Dispatcher(CPUDispatcher):
    def compile(self, signature: Internal) -> Internal:
        with global_compiler_lock, deferred_interrupts():
            return super().compile(signature)

    def get_call_template(self, args: Internal, keywords: Internal) -> Internal:
        # Numba would compile a function again for each literal argument. LLVM propagates them anyway.
        return super().get_call_template(tuple(map(types.unliteral, args)), keywords)


def dispatcher(function: Callable[..., object], options: Mapping[str, object], from_python: bool) -> Internal:
    """Return the form of a kernel that Python calls, which is cached, or the one that other kernels call."""
    wrappers = {"no_cfunc_wrapper": True, "no_cpython_wrapper": not from_python}
    result = _Dispatcher(function, targetoptions={"nopython": True, **wrappers, **options})
    if from_python:
        _cache(result, _QuickCache, options)
        compile = result._compiler.compile

        def quickly(*signature: Internal) -> Internal:
            codegen = result.targetctx.codegen()
            usual, codegen._library_class = codegen._library_class, _Library
            try:
                return compile(*signature)
            finally:
                codegen._library_class = usual

        result._compiler.compile = quickly
    return result


class _QuickCache(FunctionCache):
    """Loads machine code without preparing the compiler, which imports most of Numba and scipy.linalg.

    That would nearly double a short run. On a miss, the compiler prepares itself.
    """

    def load_overload(self, signature: Internal, context: Internal) -> Internal:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def cache_cuda_kernel(kernel: Internal, options: Mapping[str, object]) -> None:
    """Keep a CUDA kernel's compiled forms on disk, as a CPU kernel's are."""
    import numba_cuda
    from numba.cuda.dispatcher import CUDACache

    _cache(kernel, CUDACache, {**options, "numba-cuda": numba_cuda.__version__})


def _cache(kernel: Internal, base: Internal, options: Mapping[str, object]) -> None:
    """Give a dispatcher Numba's disk cache `base`, with our keys and files."""
    function = kernel.py_func
    name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
    versions = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
    settings = numba.config.OPT, numba.config.BOUNDSCHECK

    class Files(Entries):
        def load(self, key: str) -> object:
            content = self.read(key)
            if content is None:
                log.info("compiling %s", function.__name__)
            return content and pickle.loads(content)

        def save(self, key: str, data: object) -> None:
            self.write(key, serialize.dumps(data))

    class Cache(base):
        def _index_key(self, signature: Internal, codegen: Internal) -> str:
            code = fingerprint(function, dict(options), _Library)
            return repr((super()._index_key(signature, codegen), code, versions, settings))

        def save_overload(self, signature: Internal, compiled: Internal) -> None:
            with contextlib.suppress(OSError):  # The folder has gone, and cannot be made again.
                super().save_overload(signature, compiled)

    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        kernel._cache = Cache(function)
        kernel._cache._cache_file = Files(Path(kernel._cache.cache_path), name)


def cpu_features(context: Internal) -> list[str]:
    """Return the features that code is being compiled for, such as "+avx2"."""
    return context.codegen().magic_tuple()[2].split(",")


def array_data(context: Internal, builder: ir.IRBuilder, type_: types.Array, array: ir.Value) -> ir.Value:
    """Return the pointer to an array's values, with far fewer instructions than `context.make_array`."""
    return context.data_model_manager[type_].get(builder, array, "data")
