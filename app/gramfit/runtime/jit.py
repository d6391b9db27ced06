"""A decorator for each kind of function that Numba compiles."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba import extending

from gramfit.runtime.kernel_cache import KernelCache, cache_root
from gramfit.runtime.processors import choose_class

# A named tuple as a plain one, whose type Numba finds in half the time. Only small fits notice.
Fields = tuple[Any, ...]


choose_class(cache_root())


def _compiled[Function: Callable[..., Any]](
    function: Function, entry_point: bool, counted: bool, **options: Any
) -> Function:
    dispatcher: Any = numba.njit(  # type: ignore[call-overload]
        function,
        nogil=entry_point,
        error_model="numpy",
        no_cpython_wrapper=not entry_point,
        no_cfunc_wrapper=True,
        _nrt=counted,
        **{"fastmath": False, "forceinline": False, **options},
    )
    if entry_point:
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    return _compiled(function, entry_point=True, counted=True)


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls, and that makes or is returned arrays."""
    return _compiled(function, entry_point=False, counted=True)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only borrows arrays, and so need not count references to them.

    That counting is atomic, and would be half the time of a small solve.
    """
    return _compiled(function, entry_point=False, counted=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into its caller's inner loop, where a call would outweigh the work."""
    return _compiled(function, entry_point=False, counted=False, forceinline=True)


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper whose sums, minima and maxima may run in any order, to vectorise.

    Never for double-double arithmetic, which reordering destroys.
    """
    return _compiled(
        function, entry_point=False, counted=False, fastmath={"reassoc", "nnan", "nsz"}
    )


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function for compiled code by the LLVM instructions that it stands for."""
    compiled: Callable[..., Any] = extending.intrinsic(typer)
    return compiled


@intrinsic
def borrowed(_: Any, arrays: Any) -> Any:
    """Tuples of arrays whose references go uncounted. Only for a kernel's own arguments, which its
    caller keeps alive, and never to be returned.
    """

    def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for index, inner in enumerate(getattr(kind, "types", ())):
            part = without_owner(context, builder, inner, builder.extract_value(value, index))
            value = builder.insert_value(value, part, index)
        return value

    return arrays(arrays), lambda context, builder, _, args: without_owner(
        context, builder, arrays, args[0]
    )
