"""Each private feature of numba that the package uses still has its effect."""

import gc
import os
import subprocess
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCPUCodegen
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target

from tdadask.core.jit import codegen
from tdadask.core.jit.decorators import kernel, step

STEP_SOURCE = """
from tdadask.core.jit.decorators import step

@step
def get_constant():
    return {}
"""
KERNEL_SOURCE = """
from tdadask.core.jit.decorators import kernel
from step_module import get_constant

@kernel
def call_step():
    return get_constant()
"""
NESTED_SOURCE = """
import numpy as np
from tdadask.core.jit.decorators import kernel

@kernel
def count_items(size):
    return len(np.empty(size))

@kernel
def add_one(size):
    return count_items(size) + 1

@kernel
def add_two(size):
    return count_items(size) + 2
"""
BOXING_SOURCE = """
import numpy as np
from tdadask.core.jit.decorators import kernel, step

@kernel
def do_nothing():
    pass

@kernel
def allocate():
    return np.empty(3)

@kernel
def count_items():
    return len(allocate())

@step
def print_value(value):
    print(value)

@kernel
def log(value):
    print_value(value)
"""


def run_python(code, directory=None, **variables):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True).split()


@pytest.mark.slow
def test_cache_is_reused_until_imported_step_changes(tmp_path):
    (tmp_path / "kernel_module.py").write_text(KERNEL_SOURCE)
    code = "from kernel_module import call_step as f; print(f(), len(f.stats.cache_hits))"
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    outputs = []
    for constant in 1, 1, 2:
        (tmp_path / "step_module.py").write_text(STEP_SOURCE.format(constant))
        outputs.append(run_python(code, tmp_path, **variables))
    assert outputs == [["1", "0"], ["1", "1"], ["2", "0"]]


@pytest.mark.slow
def test_cached_kernels_share_a_nested_kernel_in_any_load_order(tmp_path):
    (tmp_path / "nested.py").write_text(NESTED_SOURCE)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    expected = {"count_items": "3", "add_one": "4", "add_two": "5"}
    cached = set()
    for names in ["add_one"], ["add_two", "count_items"], list(expected), list(expected)[::-1]:
        calls = (f"print({name}(3), len({name}.stats.cache_hits))" for name in names)
        output = run_python("; ".join(["from nested import *", *calls]), tmp_path, **variables)
        assert output[::2] == [expected[name] for name in names]
        assert output[1::2] == [str(int(name in cached)) for name in names]
        cached.update(names)


@pytest.mark.slow
def test_cached_wrapper_loads_after_its_body_was_compiled_for_a_caller(tmp_path):
    (tmp_path / "boxing.py").write_text(BOXING_SOURCE)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    # Numba numbers functions as it meets them, so both processes give `allocate` the same name.
    for first_call in "do_nothing()", "count_items()":
        code = f"from boxing import *; {first_call}; print(len(allocate()))"
        assert run_python(code, tmp_path, **variables) == ["3"]


@pytest.mark.slow
def test_step_can_print_in_fresh_and_cached_kernels(tmp_path):
    (tmp_path / "boxing.py").write_text(BOXING_SOURCE)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    for _ in range(2):
        assert run_python("from boxing import *; log(7)", tmp_path, **variables) == ["7"]


def test_nested_kernel_is_compiled_to_machine_code_once(monkeypatch):
    compiled_symbols = []
    compile_object_file = codegen._compile_object_file

    def record_symbols(generator, roots, callees, symbols):
        compiled_symbols.extend(
            name for module in roots + callees for name in module.exports if "get_seven" in name
        )
        return compile_object_file(generator, roots, callees, symbols)

    @kernel
    def get_seven():
        return 7

    monkeypatch.setattr(codegen, "_compile_object_file", record_symbols)
    assert kernel(lambda: get_seven() + 1)() == 8
    assert kernel(lambda: get_seven() + 2)() == 9
    assert len(compiled_symbols) == 1


def test_second_copy_of_an_object_file_is_skipped_with_its_environments():
    get_seven = kernel(lambda: 7)
    assert get_seven() == 7
    library = get_seven.overloads[()].library
    name, object_files = library.serialize_using_object_code()
    environment = SimpleNamespace(env_name="step_numbered_by_another_process")
    copies = [object_file._replace(environments=[environment]) for object_file in object_files]
    library.codegen.unserialize_library((name, copies))
    assert not library.codegen._engine.is_symbol_defined(environment.env_name)


def test_exception_passes_through_nested_kernels():
    @kernel
    def allocate(size):
        return np.empty(size)

    with pytest.raises(ValueError, match="negative dimensions"):
        kernel(lambda size: len(allocate(size)))(-1)


def test_user_code_compiles_normally_after_a_kernel_and_can_call_it():
    @kernel
    def count_zeros(size):
        return len(np.zeros(size))

    assert count_zeros(2) == 2
    user_function = numba.njit(lambda size: count_zeros(size) + len(np.zeros(size)))
    assert user_function(3) == 6
    assert "cpython" in user_function.inspect_llvm(user_function.signatures[0])


def test_failed_compilation_restores_global_state():
    with pytest.raises(NumbaError):
        kernel(lambda: np.empty("shape"))()
    assert gc.isenabled()
    assert type(cpu_target.target_context.codegen()) is JITCPUCodegen


def test_step_is_compiled_once_for_different_literals():
    @step
    def increment(value):
        return value + 1

    assert kernel(lambda: increment(1) + increment(2))() == 5
    assert len(increment.signatures) == 1


@pytest.mark.parametrize("arguments", [(np.uint32(3), -2), (1.5, np.nan), (np.float32(2), 7)])
def test_inline_extrema_equal_those_of_numba(arguments):
    def find_extrema(a, b):
        return min(a, b), max(a, b), min(b, a, 1), max((a, b))

    actual, expected = kernel(find_extrema)(*arguments), numba.njit(find_extrema)(*arguments)
    assert repr(actual) == repr(expected)


def test_kernel_can_define_a_closure():
    assert kernel(lambda size: sum([2 * item for item in range(size)]))(4) == 12


def test_step_cannot_allocate():
    @step
    def allocate():
        return np.empty(3)[0]

    with pytest.raises(NumbaError, match="NRT"):
        kernel(lambda: allocate())()


@pytest.mark.slow
def test_package_imports_with_jit_disabled():
    code = """
import importlib, pkgutil, tdadask
for module in pkgutil.walk_packages(tdadask.__path__, "tdadask."):
    if module.name != "tdadask.__main__":
        importlib.import_module(module.name)
print(tdadask.diagram_distance.__name__)
"""
    assert run_python(code, NUMBA_DISABLE_JIT="1") == ["diagram_distance"]


@pytest.mark.slow
def test_cached_kernel_loads_without_importing_numba_implementations(tmp_path):
    (tmp_path / "nested.py").write_text(NESTED_SOURCE)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    code = "from nested import *; import sys; print(add_one(3), 'numba.np.linalg' in sys.modules)"
    outputs = [run_python(code, tmp_path, **variables) for _ in range(2)]
    assert outputs == [["4", "True"], ["4", "False"]]
