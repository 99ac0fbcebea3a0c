"""Vectors of float64 values in registers, written in LLVM's portable vector instructions.

Numba vectorizes no minimum, maximum or sum of floats without fastmath, and keeps no row in
registers if two arrays may overlap. Vectors have the arithmetic operators, and a scalar operand
broadcasts. Arrays must be C-ordered, and are indexed as if they were flat.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types

from tdadask.core.jit.numba_compat import declare_function, intrinsic

FloatVector = Any

WIDTH = 8
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    """The numba type of a vector."""

    def __init__(self, width: int) -> None:
        super().__init__(f"float64x{width}")
        self.width, self.llvm_type = width, ir.VectorType(ir.DoubleType(), width)


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


def _find_vector_type(*operand_types: Any) -> _VectorType | None:
    return next((t for t in operand_types if isinstance(t, _VectorType)), None)


def _lower_operation(
    emit: Callable[..., Any], context: Any, builder: Any, signature: Any, arguments: Any
) -> Any:
    """Call `emit` with the builder and the arguments, of which the scalars are broadcast."""
    vector_type = _find_vector_type(*signature.args, signature.return_type)
    operands = list(arguments)
    for index, operand_type in enumerate(signature.args):
        if operand_type != vector_type:
            scalar = context.cast(builder, operands[index], operand_type, types.float64)
            operands[index] = _broadcast(builder, scalar, vector_type)
    return emit(builder, *operands)


def _broadcast(builder: Any, value: Any, vector_type: Any) -> Any:
    first = builder.insert_element(vector_type.llvm_type(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector_type.width)(None))


def _type_operation(emit: Callable[..., Any], *operand_types: Any, result_type: Any = None) -> Any:
    """Return the signature and the generator of an intrinsic. The default result is a vector."""
    result_type = result_type or _find_vector_type(*operand_types)
    return result_type(*operand_types), partial(_lower_operation, emit)


def _define_operator(function: Any, emit: Callable[..., Any]) -> None:
    extending.type_callable(function)(lambda _: lambda left, right: _find_vector_type(left, right))
    for left, right in (_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType):
        extending.lower_builtin(function, left, right)(
            lambda *arguments: _lower_operation(emit, *arguments)
        )


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def define_broadcast(width: int) -> Any:
    """Return an intrinsic that puts a scalar in each of `width` lanes."""

    @intrinsic
    def broadcast(_typing: Any, value: Any) -> Any:
        return _type_operation(lambda _, vector: vector, value, result_type=_VectorType(width))

    return broadcast


def define_load(width: int) -> Any:
    """Return an intrinsic that loads the `index`-th group of `width` values of an array."""
    vector_type = _VectorType(width)

    @intrinsic
    def load(_typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            pointer = _get_pointer(context, builder, array, vector_type, *arguments)
            return builder.load(pointer, align=8)

        return vector_type(array, types.int64), generate

    return load


broadcast_lanes, load_lanes = define_broadcast(WIDTH), define_load(WIDTH)


@intrinsic
def store_lanes(_typing: Any, array: Any, index: Any, values: Any) -> Any:
    """Set the `index`-th group of as many values as the vector `values` has."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = _get_pointer(context, builder, array, values, *arguments[:2])
        builder.store(arguments[2], pointer, align=8)

    return types.none(array, types.int64, values), generate


def _get_pointer(
    context: Any, builder: Any, array_type: Any, vector_type: Any, array: Any, index: Any
) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector_type.llvm_type.as_pointer()), [index])


def _emit_call(name: str, builder: Any, *operands: Any, flags: tuple[str, ...] = ()) -> Any:
    vector_type = operands[0].type
    function_type = ir.FunctionType(vector_type, [vector_type] * len(operands))
    symbol = f"llvm.{name}.v{vector_type.count}f64"
    function = declare_function(builder.module, function_type, symbol)
    return builder.call(function, operands, fastmath=flags)


# A comparison and a select would become a slow masked store.
_emit_minimum = partial(_emit_call, "minnum", flags=("nnan", "nsz"))
_emit_maximum = partial(_emit_call, "maxnum", flags=("nnan", "nsz"))


def _emit_multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    product = builder.fmul(left, right, flags=["contract"])
    return builder.fadd(product, addend, flags=["contract"])


def _emit_greater_mask(builder: Any, left: Any, right: Any) -> Any:
    flags = builder.fcmp_ordered(">", left, right)
    return builder.zext(builder.bitcast(flags, ir.IntType(left.type.count)), _INT64)


@intrinsic
def minimum(_typing: Any, left: Any, right: Any) -> Any:
    """Return the smaller value in each lane. No value may be NaN."""
    return _type_operation(_emit_minimum, left, right)


@intrinsic
def maximum(_typing: Any, left: Any, right: Any) -> Any:
    """Return the larger value in each lane. No value may be NaN."""
    return _type_operation(_emit_maximum, left, right)


@intrinsic
def ceil_lanes(_typing: Any, values: Any) -> Any:
    """Round each lane up to an integer."""
    return _type_operation(partial(_emit_call, "ceil"), values)


@intrinsic
def multiply_add(_typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, fused if the processor can."""
    return _type_operation(_emit_multiply_add, left, right, addend)


@intrinsic
def select_greater(_typing: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where left > right, else `if_false`."""

    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return _type_operation(emit, left, right, if_true, if_false)


@intrinsic
def find_greater_lanes(_typing: Any, left: Any, right: Any) -> Any:
    """Return a word with a bit for each lane where left > right."""
    return _type_operation(_emit_greater_mask, left, right, result_type=types.int64)


@intrinsic
def add_outer(_typing: Any, left: Any, right: Any) -> Any:
    """Return the sums of all pairs of lanes, as `numpy.add.outer(left, right).ravel()` does."""
    width = left.width * right.width

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        masks = zip(*(divmod(lane, right.width) for lane in range(width)), strict=True)
        operands = (
            builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, width)(list(mask)))
            for vector, mask in zip(arguments, masks, strict=True)
        )
        return builder.fadd(*operands)

    return _VectorType(width)(left, right), generate


def _define_reduction(emit_step: Callable[..., Any]) -> Any:
    """Return an intrinsic that combines all lanes by halving, in a fixed order."""

    def emit(builder: Any, vector: Any) -> Any:
        while (width := vector.type.count // 2) > 0:
            indices = ir.VectorType(_INT32, width)
            low, high = (
                builder.shuffle_vector(vector, vector, indices(list(range(start, start + width))))
                for start in (0, width)
            )
            vector = emit_step(builder, low, high)
        return builder.extract_element(vector, _INT32(0))

    return intrinsic(lambda _, values: _type_operation(emit, values, result_type=types.float64))


reduce_sum = _define_reduction(ir.IRBuilder.fadd)
reduce_minimum = _define_reduction(_emit_minimum)
reduce_maximum = _define_reduction(_emit_maximum)


@intrinsic
def scatter_products(
    _typing: Any, array: Any, indices: Any, columns: Any, factors: Any, start: Any
) -> Any:
    """For each lane, add an outer product to the group `indices[lane]` of `array`.

    It is that of the lane's values in the groups `start` and `start + 1` of the array `factors`,
    with its values in the four `columns`.
    """
    vector_type = _VectorType(WIDTH)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        rows = [builder.extract_value(arguments[2], column) for column in range(4)]
        for bit in (1, 2):  # A butterfly network transposes each 4 x 4 half.
            low = [lane ^ bit | WIDTH if lane & bit else lane for lane in range(WIDTH)]
            high = [lane | WIDTH if lane & bit else lane | bit for lane in range(WIDTH)]
            for row in (row for row in range(4) if not row & bit):
                pair = rows[row], rows[row | bit]
                rows[row], rows[row | bit] = (
                    _shuffle(builder, *pair, mask) for mask in (low, high)
                )
        integers = builder.fptosi(arguments[1], ir.VectorType(_INT32, WIDTH))
        group = _get_pointer(context, builder, factors, vector_type, *arguments[3:])
        scalars = builder.bitcast(group, ir.DoubleType().as_pointer())
        for lane in range(WIDTH):
            row = rows[lane % 4]
            values = _shuffle(builder, row, row, [lane & 4 | index % 4 for index in range(WIDTH)])
            first, second = (
                _broadcast(
                    builder, builder.load(builder.gep(scalars, [_INT64(offset)])), vector_type
                )
                for offset in (lane, WIDTH + lane)
            )
            weights = _shuffle(builder, first, second, [0] * 4 + [WIDTH] * 4)
            index = builder.zext(builder.extract_element(integers, _INT32(lane)), _INT64)
            pointer = _get_pointer(context, builder, array, vector_type, arguments[0], index)
            total = _emit_multiply_add(builder, weights, values, builder.load(pointer, align=8))
            builder.store(total, pointer, align=8)

    return types.none(
        array, vector_type, types.UniTuple(vector_type, 4), factors, types.int64
    ), generate


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, WIDTH)(lanes))
