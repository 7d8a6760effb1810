"""A weighted sum of a matrix's rows, for which LLVM's own vectoriser would keep the sums in memory."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from tagstream.model.tables.arrays import Floats, Ints


def add_rows(sums: Floats, matrix: Floats, rows: Ints, weights: Floats, width: int) -> None:
    """Add `weights[row] * matrix[row]` to `sums`, for each of `rows`. In a kernel, `width` must be a constant."""
    sums[:width] += weights[rows] @ matrix[rows, :width]


@overload(add_rows, prefer_literal=True, inline="always", strict=False)
def _compile_add_rows(sums: Any, matrix: Any, rows: Any, weights: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    return lambda sums, matrix, rows, weights, width: _add_rows(sums, matrix, rows, weights, width)  # type: ignore[call-arg]


@intrinsic(prefer_literal=True)
def _add_rows(_: Any, sums: Any, matrix: Any, rows: Any, weights: Any, width: Any) -> Any:
    vector = ir.VectorType(ir.FloatType(), width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, matrix, rows, weights = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[:4], arguments, strict=False)
        )
        columns, target = builder.extract_value(matrix.shape, 1), builder.bitcast(sums.data, vector.as_pointer())
        total = cgutils.alloca_once_value(builder, builder.load(target, align=4))
        with cgutils.for_range(builder, rows.nitems) as loop:
            row = builder.sext(builder.load(builder.gep(rows.data, [loop.index])), columns.type)
            weight = builder.load(builder.gep(weights.data, [row]))
            first = builder.insert_element(ir.Constant(vector, None), weight, ir.IntType(32)(0))
            repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))
            values = builder.bitcast(builder.gep(matrix.data, [builder.mul(row, columns)]), vector.as_pointer())
            product = builder.fmul(repeated, builder.load(values, align=4), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), target, align=4)

    return types.void(sums, matrix, rows, weights, width), generate
