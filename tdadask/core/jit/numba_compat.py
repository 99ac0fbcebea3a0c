"""Dispatchers and a disk cache on numba's private API, checked by test_numba_compat.py."""

import copy
import gc
import hashlib
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NoReturn

import numba
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import _Intrinsic, is_jitted, lower_builtin, register_jitable

from tdadask.core.jit.codegen import create_deferred_codegen

# Callers omit the first parameter of an intrinsic, which a type checker cannot know.
intrinsic: Any = numba.extending.intrinsic
unpack_tuple = cgutils.unpack_tuple
declare_function = cgutils.get_or_insert_function
VOID_POINTER = cgutils.voidptr_t

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


def compile_with_cache(function: Callable[..., Any]) -> Any:
    """Compile lazily, with reference counting and a disk cache that tracks imported kernels."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    return _KernelDispatcher(function, {}, _OPTIONS | {"_nrt": True})


def compile_without_refcounts(function: Callable[..., Any], *, forceinline: bool) -> Any:
    """Compile lazily, without reference counting and without a wrapper for Python callers."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    options = _OPTIONS | {"_nrt": False, "forceinline": forceinline}
    return _StepDispatcher(function, {}, options, _Pipeline)


def register_inlined(function: Callable[..., Any]) -> Any:
    """Keep `function` a plain Python function, and let compiled code call it inline."""
    return register_jitable(_nrt=False, forceinline=True)(function)


def _require_attribute(owner: object, name: str) -> None:
    """Fail at import, since overriding a renamed attribute would load stale machine code."""
    if not hasattr(owner, name):
        raise ImportError(
            f"numba {numba.__version__} lacks the attribute {name} that tdadask's cache needs; "
            "install a version of numba that tdadask declares"
        )


@contextmanager
def _configure_compiler() -> Iterator[None]:
    """Speed up all that is compiled in this block, including numba's own implementations.

    The compiler lock is held until the replaced attributes are restored, so the user's numba code
    never sees them.
    """
    with global_compiler_lock, _pause_garbage_collector():
        cpu_target.target_context.refresh()
        with (
            _defer_codegen(),
            _replace_attribute(types.Function, "get_call_type", _resolve_call_with_cache),
        ):
            yield


def _defer_codegen() -> AbstractContextManager[None]:
    """Return a context in which numba creates deferred libraries. It needs the compiler lock."""
    context = cpu_target.target_context
    rtsys.initialize(context)  # The first call compiles numba's runtime, which is not deferred.
    codegen = create_deferred_codegen(context.codegen())
    return _replace_attribute(context, "_internal_codegen", codegen)


class _Pipeline(CompilerBase):
    """Numba's passes, without two slow ones where they have nothing to rewrite."""

    def define_pipelines(self) -> list[Any]:
        is_needed = {
            InlineClosureLikes: any(map(inspect.iscode, self.state.func_id.code.co_consts)),
            NopythonRewrites: self.state.flags.nrt,  # It fuses expressions that allocate arrays.
        }
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [item for item in pipeline.passes if is_needed.get(item[0], True)]
        pipeline.finalize()
        return [pipeline]


class _StepDispatcher(CPUDispatcher):
    overloads: Any

    def __call__(self, *arguments: Any) -> NoReturn:
        raise TypeError(f"only compiled code can call the step {self.py_func.__name__}")

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Drop literal types, for each of which numba would compile the step again."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        if sig in self.overloads:
            return self.overloads[sig].entry_point
        with _configure_compiler():
            entry_point = super().compile(sig)
            if self.targetoptions["_nrt"]:  # The body of a kernel has its own object file.
                self.overloads[sig].library.start_compilation()
        return entry_point


class _KernelDispatcher(CPUDispatcher):
    """Compiles a wrapper for Python callers. Compiled callers use the body without it."""

    _compiler: Any

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        _require_attribute(self, "_cache")
        _require_attribute(FunctionCache, "_index_key")
        _require_attribute(FunctionCache, "_load_overload")
        self._compiler.compile = self._compile_wrapper
        with suppress(RuntimeError):  # No directory is writable, so each process compiles.
            self._cache = _TransitiveCache(self.py_func)

    @cached_property
    def _body(self) -> Any:
        return _StepDispatcher(self.py_func, self.locals, self.targetoptions, _Pipeline)

    @property
    def _numba_type_(self) -> Any:
        return self._body._numba_type_

    @_configure_compiler()
    def _compile_wrapper(self, args: Any, _return_type: Any) -> Any:
        self._body.compile(tuple(args))
        body = self._body.overloads[tuple(args)]
        context = body.target_context
        library = context.codegen().create_library(body.library.name)
        library.add_linking_library(body.library)
        # Numba reuses environments by name. A cached wrapper must not get that of a body that
        # was compiled in this process, which lacks the wrapper's constants.
        fndesc = copy.copy(body.fndesc)
        fndesc.env_name += "_wrapper"
        environment = Environment.from_fndesc(fndesc)
        with context.push_code_library(library):
            context.create_cpython_wrapper(
                library, fndesc, environment, body.call_helper, release_gil=True
            )
        library.add_linking_library(rtsys.library)
        return body._replace(
            entry_point=context.get_executable(library, fndesc, environment),
            library=library,
            fndesc=fndesc,
            environment=environment,
            type_annotation="",
            metadata={},
        )


@contextmanager
def _replace_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _pause_garbage_collector() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _define_extremum(comparison: Any) -> Any:
    """Return the key of an inline `min` or `max`. Numba compiles a function for each signature."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        from numba.cpython.builtins import do_minmax

        return do_minmax(context, builder, signature.args, arguments, comparison)

    return lower_builtin(lower, types.VarArg(types.Number))(lower)


def _is_real_scalar(numba_type: Any) -> bool:
    return isinstance(numba_type, types.Integer | types.Float)


_EXTREMA = {min: _define_extremum(operator.lt), max: _define_extremum(operator.gt)}
_resolve_call = types.Function.get_call_type
_builtin_signatures: dict[Any, Any] = {}


def _resolve_call_with_cache(function: Any, context: Any, args: Any, kws: Any) -> Any:
    """Type a call once. Numba tries dozens of templates for each operator, in every pass."""
    key = function, tuple(args), tuple(dict(kws).items())
    if signature := _builtin_signatures.get(key):
        return signature
    if function.typing_key in _EXTREMA and len(args) > 1 and all(map(_is_real_scalar, args)):
        args = tuple(map(types.unliteral, args))
        function._impl_keys[args] = _EXTREMA[function.typing_key]
        return context.unify_types(*args)(*args)
    signature = _resolve_call(function, context, args, kws)
    if function.get_impl_key(signature) is function.typing_key:  # An overload depends on the flags.
        _builtin_signatures[key] = signature
    return signature


class _TransitiveCache(FunctionCache):
    """A cache keyed also by the files from which a kernel imports steps, unlike numba's own."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load without importing numba's implementations, which takes half a second."""
        with _defer_codegen(), self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        modules = self._py_func.__module__, create_deferred_codegen.__module__
        return super()._index_key(sig, codegen), *map(_hash_sources, modules)


@cache
def _hash_sources(module_name: str) -> str:
    """Hash a module's source together with those of the modules of its compiled imports."""
    module = sys.modules[module_name]
    imported = {
        value.__module__
        for value in vars(module).values()
        if is_jitted(value) or isinstance(value, _Intrinsic)
    }
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for name in sorted(imported - {module_name}):
        digest.update(_hash_sources(name).encode())
    return digest.hexdigest()
