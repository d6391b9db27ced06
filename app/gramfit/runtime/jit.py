"""Compiles kernels with Numba, and keeps the machine code between starts."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.core import caching, registry

Function = TypeVar("Function", bound=Callable[..., Any])
# A named tuple as a plain one, whose type Numba finds in half the time. Only small fits notice.
Fields = tuple[Any, ...]


@cache
def cache_folder() -> str:
    """A folder named after the source of every kernel.

    Numba only notices changes to a kernel's own file, not to the helpers compiled into it.
    """
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(
        b"".join(text for text in sources if b"numba" in text or b"gramfit.runtime.jit" in text)
    )
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("GRAMFIT_CACHE_DIR") or os.path.join(home, "gramfit")
    return os.path.join(root, digest.hexdigest()[:16])


def compiled_mark() -> Path:
    """A file that says that the cache holds every kernel, for this processor and these versions."""
    target = (
        registry.cpu_target.target_context.codegen().magic_tuple(),
        numba.__version__,
        sys.version,
    )
    return Path(cache_folder(), hashlib.sha256(repr(target).encode()).hexdigest()[:16] + ".done")


class _Locator(caching.InTreeCacheLocator):
    """Unlike Numba's own, accepts a folder that is read-only."""

    def get_cache_path(self) -> str:
        return cache_folder()

    def get_source_stamp(self) -> str:
        # Not the file's time, which an image's layers do not keep exactly.
        return os.path.basename(cache_folder())

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> "_Locator":
        return cls(py_func, py_file)


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class _Cache(caching.Cache):
    _impl_class = _Storage  # type: ignore[assignment]

    def _guard_against_spurious_io_errors(self) -> Any:
        # With nowhere to keep machine code, the service compiles at each start and still works.
        return suppress(OSError)


def _compiled(function: Function, entry_point: bool, counted: bool, **options: Any) -> Function:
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
        dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    return _compiled(function, entry_point=True, counted=True)


def allocating(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that makes or is returned arrays."""
    return _compiled(function, entry_point=False, counted=True)


def helper(function: Function) -> Function:
    """The same for one that only borrows arrays, and so need not count references to them.

    That counting is atomic, and would be half the time of a small solve.
    """
    return _compiled(function, entry_point=False, counted=False)


def inlined(function: Function) -> Function:
    """A helper for an inner loop, where a call would cost more than the work."""
    return _compiled(function, entry_point=False, counted=False, forceinline=True)


def reduction(function: Function) -> Function:
    """A helper whose sums, minima and maxima may run in any order, so that they vectorise.

    Never for double-double arithmetic, which reordering destroys.
    """
    return _compiled(
        function, entry_point=False, counted=False, fastmath={"reassoc", "nnan", "nsz"}
    )


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """A function that compiled code calls, given as the LLVM instructions that it stands for."""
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
