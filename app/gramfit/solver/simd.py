"""Fused multiply-add, and a SIMD vector of float64 for Numba.

LLVM will not vectorise a sum whose order matters, so the Gram kernel spells its vectors out.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

from gramfit.runtime.jit import intrinsic

# Those that Numba compiles for, and keys its cache on.
_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
WIDTH = 8 if "+avx512f" in (_FEATURES) else 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_end_type: Any) -> None:
        super().__init__(manager, front_end_type, _VECTOR)  # type: ignore[no-untyped-call]


_LANES = _Lanes()


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a*b + c with one rounding, for three floats or three vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        name = f"llvm.fma.v{WIDTH}f64" if kind == _VECTOR else "llvm.fma.f64"
        shape = ir.FunctionType(kind, [kind] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)

    return a(a, a, a), emit


@intrinsic
def plus(_: Any, a: Any, b: Any) -> Any:
    """Add two vectors, lane by lane."""
    return a(a, a), lambda context, builder, signature, arguments: builder.fadd(*arguments)


@intrinsic
def minus(_: Any, a: Any, b: Any) -> Any:
    """Subtract the second vector from the first, lane by lane."""
    return a(a, a), lambda context, builder, signature, arguments: builder.fsub(*arguments)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """Broadcast one float to every lane of a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _LANES(types.float64), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of a vector's lanes, added pairwise in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, half = arguments[0], WIDTH // 2
        while half:
            order = ir.VectorType(ir.IntType(32), WIDTH)([(i + half) % WIDTH for i in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, order))
            half //= 2
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_LANES), emit


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Load the vector `offset` elements into a contiguous array. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())
        return builder.load(address, align=8)

    return _LANES(array, types.intp), emit
