"""Small matrix products held in vector registers, for use inside numba kernels.

A perceptron's matrices fit in cache, where BLAS spends a good part of its time repacking them,
and BLAS does not promise that a galaxy's result is the same wherever it stands in a batch. Here
each vector lane is one galaxy, and all lanes meet the same operations in the same order. The
vectors are LLVM's portable ones, which it maps to AVX2, AVX-512 or NEON.

Matrices are float32, given by address and strides in bytes, and nothing here checks bounds.
A tile that overhangs a matrix repeats the last row, so no layer needs padding.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
# A tile's twelve running sums and their operands fill AVX2's sixteen registers.
TILE_HEIGHT, TILE_WIDTH = 4, 3
TILE_GALAXIES = TILE_WIDTH * LANES

_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_INDEX = ir.IntType(64)
_LANE = ir.IntType(32)

# numba's type hints count `typing` among the arguments that a kernel passes.
_intrinsic: Callable[[Callable], Callable[..., Any]] = intrinsic

_Operand = tuple[ir.Value, ir.Value, ir.Type]
"""A sequence of floats or of vectors: its address, its step in bytes and its type."""


@_intrinsic
def product_tile(
    typing: Any, a: Any, a_row: Any, a_step: Any, b: Any, c: Any, stride: Any, rows: Any, depth: Any
) -> tuple:
    """c[i, g] = sum over k < depth of a[i, k] b[k, g], for i < min(rows, 4) and a tile of g.

    `a` has strides (a_row, a_step); the rows of `b` and `c` are `stride` apart.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        a, a_row, a_step, b, c, stride, rows, depth = arguments
        offsets = [_INDEX(4 * LANES * j) for j in range(TILE_WIDTH)]
        left = [(row, a_step, _FLOAT) for row in _starts(builder, a, a_row, rows, TILE_HEIGHT)]
        right = [(builder.add(b, offset), stride, _VECTOR) for offset in offsets]
        sums = iter(_sum_products(builder, depth, left, right))
        for row in _starts(builder, c, stride, rows, TILE_HEIGHT):
            for offset in offsets:
                builder.store(next(sums), _pointer(builder, row, offset, _VECTOR), align=4)

    return types.void(*[types.int64] * 8), emit


@_intrinsic
def dot_tile(
    typing: Any, a: Any, b: Any, stride: Any, c: Any, c_row: Any, rows: Any, columns: Any
) -> tuple:
    """c[i, j] += sum over all g of a[i, g] b[j, g], for i < min(rows, 4) and j < min(columns, 3).

    The rows of `a` and `b` are `stride` long, and those of `c` are `c_row` apart.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        a, b, stride, c, c_row, rows, columns = arguments
        step = _INDEX(4 * LANES)
        left = [(row, step, _VECTOR) for row in _starts(builder, a, stride, rows, TILE_HEIGHT)]
        right = [(row, step, _VECTOR) for row in _starts(builder, b, stride, columns, TILE_WIDTH)]
        sums = _sum_lanes(builder, _sum_products(builder, builder.udiv(stride, step), left, right))
        cells = [
            builder.inttoptr(cell, _FLOAT.as_pointer())
            for row in _starts(builder, c, c_row, rows, TILE_HEIGHT)
            for cell in _starts(builder, row, _INDEX(4), columns, TILE_WIDTH)
        ]
        # All loads come before any store, so that a repeated cell gains its sum only once.
        updated = [builder.fadd(builder.load(cell), x) for cell, x in zip(cells, sums, strict=True)]
        for cell, value in zip(cells, updated, strict=True):
            builder.store(value, cell)

    return types.void(*[types.int64] * 7), emit


def _pointer(builder: ir.IRBuilder, address: ir.Value, offset: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.inttoptr(builder.add(address, offset), kind.as_pointer())


def _starts(
    builder: ir.IRBuilder, first: ir.Value, stride: ir.Value, existing: ir.Value, count: int
) -> list[ir.Value]:
    """`count` addresses `stride` apart, which stop advancing after the `existing` ones."""
    starts = [first]
    for index in range(1, count):
        exists = builder.icmp_signed(">", existing, _INDEX(index))
        starts.append(builder.select(exists, builder.add(starts[-1], stride), starts[-1]))
    return starts


def _shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(_LANE, len(lanes))(lanes))


def _sum_products(
    builder: ir.IRBuilder, depth: ir.Value, left: list[_Operand], right: list[_Operand]
) -> list[ir.Value]:
    """For each left and each right, the lane-wise sum over k < depth of left[k] right[k]."""

    def load(operand: _Operand, index: ir.Value) -> ir.Value:
        address, step, kind = operand
        value = builder.load(_pointer(builder, address, builder.mul(index, step), kind), align=4)
        if kind == _VECTOR:
            return value
        in_first_lane = builder.insert_element(_VECTOR(None), value, _LANE(0))
        return _shuffle(builder, in_first_lane, in_first_lane, [0] * LANES)

    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
    )
    sums = [[cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in right] for _ in left]
    with cgutils.for_range(builder, depth) as loop:
        vectors = [load(operand, loop.index) for operand in right]
        for operand, row in zip(left, sums, strict=True):
            factor = load(operand, loop.index)
            for vector, total in zip(vectors, row, strict=True):
                updated = builder.call(multiply_add, [factor, vector, builder.load(total)])
                builder.store(updated, total)
    return [builder.load(total) for row in sums for total in row]


def _sum_lanes(builder: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    """Each vector's sum. Four vectors share the work, adding neighbouring lanes twice over."""
    quartets = range(0, LANES, 4)
    even = [quartet + side + k for quartet in quartets for side in (0, LANES) for k in (0, 2)]
    odd = [lane + 1 for lane in even]

    def fold(a: ir.Value, b: ir.Value) -> ir.Value:
        return builder.fadd(_shuffle(builder, a, b, even), _shuffle(builder, a, b, odd))

    sums = []
    for i in range(0, len(vectors), 4):
        folded = fold(fold(*vectors[i : i + 2]), fold(*vectors[i + 2 : i + 4]))
        parts = [_shuffle(builder, folded, folded, list(range(q, q + 4))) for q in quartets]
        four = reduce(builder.fadd, parts)
        sums += [builder.extract_element(four, _LANE(k)) for k in range(4)]
    return sums


@_intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> tuple:
    """a b + c in float32: one instruction where the CPU has it, and then in every loop alike."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        kind = ir.FunctionType(_FLOAT, [_FLOAT] * 3)
        function = builder.module.declare_intrinsic("llvm.fmuladd", [_FLOAT], kind)
        return builder.call(function, arguments)

    return types.float32(*[types.float32] * 3), emit
