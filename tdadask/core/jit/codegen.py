"""Machine code generation for kernels, on numba's private API.

Numba optimizes and assembles every function, and does so again inside each direct or indirect
caller. Here a function is only lowered to LLVM IR. Each kernel is linked with its steps and
compiled once to an object file, in a background thread, while numba goes on to lower its caller.
Kernels call each other by symbol, and a cache entry holds all the object files that it needs.
"""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from ctypes import string_at
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from llvmlite.binding import ffi
from numba.core import cgutils, config
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.environment import lookup_environment


class _ObjectFile(NamedTuple):
    symbols: frozenset[str]
    code: bytes
    environments: list[Any]  # The Python objects to which the code holds pointers.
    has_dynamic_globals: bool  # Such addresses are valid in one process only.


class _Module(NamedTuple):
    text: str
    exports: list[str]


class DeferredLibrary(JITCodeLibrary):
    """The LLVM IR of one function, which is compiled on request."""

    _codegen: Any

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self._modules: list[_Module] = []
        self._symbols: set[str] = set()
        self._object_file: Future[_ObjectFile] | None = None
        self._loaded_files: list[_ObjectFile] = []

    def add_ir_module(self, ir_module: Any) -> None:
        exports = [
            function.name
            for function in ir_module.functions
            if not function.is_declaration and function.linkage in ("", "external")
        ]
        self._modules.append(_Module(cgutils.normalize_ir_text(str(ir_module)), exports))
        self._symbols.update(exports)
        self._symbols.update(v.name for v in ir_module.global_values if v.linkage == "common")

    def finalize(self) -> None:
        self._finalized = True

    def start_compilation(self) -> None:
        """Compile to an object file in the background. Later callers will not link the IR."""
        if self._object_file is None:
            executor = ThreadPoolExecutor(1, "tdadask-compiler")
            self._object_file = executor.submit(
                _compile_object_file,
                copy.copy(self._codegen),
                self._modules,
                self._list_linked_modules(include_compiled=False),
                frozenset(self._symbols),
            )
            executor.shutdown(wait=False)

    def get_pointer_to_function(self, name: str) -> int:
        """Return the address of `name`, or 0 if it is undefined, as the wrapper of a step is."""
        if name not in self._symbols:
            return 0
        if not self._loaded_files:
            self.start_compilation()
            libraries = [self, *self._list_dependencies(include_compiled=True)]
            futures = (getattr(library, "_object_file", None) for library in libraries)
            self._load_object_files([future.result() for future in futures if future])
        return int(self._codegen._engine.get_function_address(name))

    @property
    def has_dynamic_globals(self) -> bool:
        return any(object_file.has_dynamic_globals for object_file in self._loaded_files)

    def serialize_using_object_code(self) -> Any:
        return self.name, self._loaded_files

    @classmethod
    def _unserialize(cls, codegen: Any, state: Any) -> "DeferredLibrary":
        name, object_files = state
        library = cls(codegen, name)
        library._symbols = set(object_files[0].symbols)
        library._load_object_files(object_files)
        return library

    def _get_module_for_linking(self) -> Any:
        """Serve the user's numba code, which shares the implementations of NumPy's functions."""
        module = _link_modules(self._modules, self._list_linked_modules(include_compiled=True))
        for own in self._modules:
            _allow_duplicates(module, own.exports)
        return module

    def _load_object_files(self, object_files: list[_ObjectFile]) -> None:
        """Load the files whose symbols are new. An earlier copy may name its steps differently."""
        engine, environments = self._codegen._engine, []
        for object_file in object_files:
            if not object_file.symbols <= engine._defined_symbols:
                engine._ee.add_object_file(llvm.ObjectFileRef.from_data(object_file.code))
                engine._defined_symbols |= object_file.symbols
                environments += object_file.environments
        engine.finalize_object()
        for environment in environments:
            engine._defined_symbols.add(environment.env_name)
            self._codegen.set_env(environment.env_name, environment)
        self._loaded_files = object_files

    def _list_dependencies(self, *, include_compiled: bool) -> list[Any]:
        """Return the transitive callees, each after all of its callers."""
        postorder: dict[Any, None] = {}

        def visit_callees(library: DeferredLibrary) -> None:
            for callee in library._linking_libraries:
                if callee in postorder:
                    continue
                if isinstance(callee, DeferredLibrary):
                    if callee._object_file and not include_compiled:
                        continue
                    visit_callees(callee)
                postorder[callee] = None

        visit_callees(self)
        return list(reversed(postorder))

    def _list_linked_modules(self, *, include_compiled: bool) -> list[_Module]:
        modules = []
        for library in self._list_dependencies(include_compiled=include_compiled):
            if isinstance(library, DeferredLibrary):
                modules += library._modules
            else:
                modules.append(_Module(str(library._get_module_for_linking()), []))
        return modules


class _DeferredCodegen(JITCPUCodegen):
    _library_class = DeferredLibrary

    def set_env(self, env_name: str, env: Any) -> None:
        if self._engine.is_symbol_defined(env_name):
            super().set_env(env_name, env)


def create_deferred_codegen(codegen: Any) -> Any:
    """Return a code generator of deferred libraries that shares the engine of `codegen`."""
    deferred = copy.copy(codegen)
    deferred.__class__ = _DeferredCodegen
    return deferred


def _link_modules(roots: list[_Module], callees: list[_Module], context: Any = None) -> Any:
    linked = llvm.parse_assembly(roots[0].text, context)
    for root in roots[1:]:
        linked.link_in(llvm.parse_assembly(root.text, context))
    for callee in callees:
        module = llvm.parse_assembly(callee.text, context)
        _allow_duplicates(module, callee.exports)
        linked.link_in(module)
    return linked


def _allow_duplicates(module: Any, function_names: list[str]) -> None:
    for name in function_names:
        module.get_function(name).linkage = "linkonce_odr"


def _compile_object_file(
    codegen: Any, roots: list[_Module], callees: list[_Module], symbols: frozenset[str]
) -> _ObjectFile:
    """Link, optimize and assemble. The thread owns `codegen`, which is a copy.

    LLVM is thread-safe for separate contexts and target machines, so the two slow calls use the C
    functions (`_cfn`) without llvmlite's global lock.
    """
    options = {"opt": config.OPT}  # type: ignore[attr-defined]
    codegen._customize_tm_options(options)
    codegen._tm = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        **options
    )
    with llvm.create_context() as context, _link_modules(roots, callees, context) as module:
        module.verify()
        for passes, builder in _create_pass_managers(codegen):
            with builder, passes:
                ffi.lib.LLVMPY_RunNewModulePassManager._cfn(passes, module, builder)
        variables = [variable.name for variable in module.global_variables]
        with ffi.OutputString() as error:
            buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(codegen._tm, module, 1, error)
            if not buffer:
                raise RuntimeError(f"LLVM cannot assemble {module.name}: {error}")
    size = ffi.lib.LLVMPY_GetBufferSize(buffer)
    code = string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), size)
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    environments = [env for env in map(lookup_environment, variables) if env and env.can_cache()]
    has_dynamic_globals = any(name.startswith("numba.dynamic.globals") for name in variables)
    return _ObjectFile(symbols, code, environments, has_dynamic_globals)


def _create_pass_managers(codegen: Any) -> list[tuple[Any, Any]]:
    """Return passes that prune reference counts, which block vectorization, and then numba's."""
    pruning = llvm.create_new_module_pass_manager()
    pruning.add_sroa_pass()
    pruning.add_simplify_cfg_pass()
    pruning.add_refprune_pass()
    return [
        (pruning, codegen._pass_builder()),
        codegen._module_pass_manager(
            opt=0, loop_vectorize=False, slp_vectorize=False, cost="cheap"
        ),
        codegen._module_pass_manager(),
    ]
