"""Products of small matrices. BLAS repacks its operands on each call, which at this size takes twice as long as the
product itself, and Numba's loops cannot hold a tile of the result in registers. Explicit vectors can."""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..model.arrays import Array
from .kernels import kernel

COLUMNS = 64  # a result's width is a multiple of this
TILE_ROWS, TILE_COLUMNS = 4, COLUMNS if binding.get_host_cpu_features().get("avx512f") else 16  # half the registers


@intrinsic
def _add_tile(_: Any, out: Any, left: Any, right: Any, row: Any, column: Any, turn: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, (top, first, shift) = ir.VectorType(ir.FloatType(), TILE_COLUMNS), arguments[3:]
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        ]
        height, depth = cgutils.unpack_tuple(builder, arrays[1].shape)

        def place(array: int, i: Any, j: Any, kind: Any = vector) -> Any:
            pointer = cgutils.get_item_pointer(context, builder, signature.args[array], arrays[array], [i, j])
            return builder.bitcast(pointer, kind.as_pointer())

        rows = [builder.add(top, top.type(n)) for n in range(TILE_ROWS)]
        sources = [builder.urem(builder.add(each, shift), height) for each in rows]
        sums = [cgutils.alloca_once_value(builder, builder.load(place(0, each, first), align=4)) for each in rows]
        everywhere = ir.VectorType(ir.IntType(32), TILE_COLUMNS)(None)
        with cgutils.for_range(builder, depth) as loop:
            weights = builder.load(place(2, loop.index, first), align=4)
            for source, total in zip(sources, sums, strict=True):
                value = builder.load(place(1, source, loop.index, ir.FloatType()))
                value = builder.insert_element(vector(None), value, ir.IntType(32)(0))
                product = builder.fmul(builder.shuffle_vector(value, value, everywhere), weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for each, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), place(0, each, first), align=4)

    matrices = [each.copy(dtype=types.float32, ndim=2, layout="C") for each in (out, left, right)]
    return types.void(*matrices, types.intp, types.intp, types.intp), generate


@kernel
def add_product(out: Array, left: Array, right: Array, turn: int) -> None:
    """`out += roll(left, -turn, axis=0) @ right`, for C-ordered float32. Rows of `right` beyond those are not read."""
    for row in range(0, out.shape[0], TILE_ROWS):
        for column in range(0, out.shape[1], TILE_COLUMNS):
            _add_tile(out, left, right, row, column, turn)  # type: ignore[call-arg]  # Numba supplies the first
