"""Fills a cold cache from other processes, since the compiler keeps 140 MB for good.

Two share the kernels of a plain fit, which is all that a server needs to be ready. One of them then
goes on to the rest. This module is also their program.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numba
import numpy as np

from gramfit.design.levels import designs_of, layout_of
from gramfit.design.model_options import ModelOptions
from gramfit.design.specification import specification_of
from gramfit.model.batch import assess
from gramfit.model.design_data import design_data
from gramfit.runtime import processors
from gramfit.runtime.kernel_cache import (
    FILLED,
    KernelCache,
    cache_folder,
    cache_root,
    compiled_mark,
)
from gramfit.runtime.limits import Limits
from gramfit.service import calls
from gramfit.service.dataset import Dataset
from gramfit.service.plan import plan_for
from gramfit.service.warm_up import warm_up
from gramfit.solver.basis import Basis
from gramfit.solver.factor import UNSHARED, Elimination
from gramfit.solver.moments import Columns, Moments, empty_batch
from gramfit.solver.solution import Coefficients, Solution, Squares, solve
from gramfit.stats.verdict import verdict_on
from gramfit.table import Kind

_NUMBERS = (("x", Kind.NUMBER), ("y", Kind.NUMBER))
# -P: a folder named gramfit in the working directory is not ours.
_PROGRAM = (sys.executable, "-P", "-m", __spec__.name)


def is_cold() -> bool:
    """Say whether the kernels have yet to be compiled for this processor."""
    return not os.path.exists(compiled_mark())


def compile_elsewhere() -> None:
    """Return once a plain fit's kernels are in the cache. FILLED is set when all of them are."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        parts = ("solver", "sums") if os.access(cache_folder(), os.W_OK) else ()
        compilers = [subprocess.Popen([*_PROGRAM, part], stdout=subprocess.PIPE) for part in parts]
    except OSError:
        return

    def finish() -> None:
        for compiler in compilers:
            compiler.wait()
        FILLED.set()

    FILLED.clear()
    threading.Thread(target=finish, daemon=True).start()
    for compiler in compilers:
        atexit.register(compiler.kill)
    for compiler in compilers:
        assert compiler.stdout is not None
        with compiler.stdout:
            compiler.stdout.readline()


def compile_for_every_class() -> None:
    """Fill the cache for each class of processor, including any that this machine could not run."""
    (cache_root() / processors.PORTABLE).unlink(missing_ok=True)
    own = processors.best_class(numba.core.codegen.get_host_cpu_features())
    if not own:
        warm_up()
        return
    # The signatures are known only by running, so those of this machine's class are handed on.
    command = [*_PROGRAM, "record"]
    signatures = subprocess.check_output(command, env=os.environ | own)
    for variables in processors.classes().values():
        if variables != own:
            subprocess.run(
                [*_PROGRAM, "replay"], input=signatures, env=os.environ | variables, check=True
            )
    (cache_root() / processors.PORTABLE).touch()


def _kernels() -> dict[tuple[str, str], Any]:
    modules = [module for name, module in sys.modules.items() if name.startswith("gramfit.")]
    return {
        (found.py_func.__module__, found.__name__): found
        for module in modules
        for found in vars(module).values()
        if isinstance(getattr(found, "_cache", None), KernelCache)
    }


def _compile_solver_part(function: Any, with_solution: bool) -> None:
    """Compile by the arguments' types, since real ones would take the other process's kernels."""
    f1, f2, f3 = (np.zeros((1,) * axes) for axes in (1, 2, 3))
    i1, i2, flags = np.zeros(1, np.int64), np.zeros((1, 1), np.int64), np.zeros(1, np.bool_)
    model = Columns(i2, i1, i2, flags, flags), Basis(i2, i2, i2, i1), Moments(f3, f2, f1)
    squares, factor = (
        Squares(0.0, 0.0, 0.0, True, True, True),
        Elimination(f3, f2, flags, f1, f1, f1),
    )
    solution = Solution(
        Coefficients(f2, f1), f2, f1, i1, i1, squares, factor, f3, f2, f2, f2, f1, 0.0
    )
    arguments = (solution, *model, True, True) if with_solution else (*model, f1, 0.0, UNSHARED)
    function.compile(tuple(map(numba.typeof, arguments)))


@contextmanager
def _one_at_a_time(part: str) -> Iterator[IO[bytes]]:
    """Each worker starts compilers of its own. All but the first then find the work done."""
    with open(cache_folder() / f"{part}.lock", "wb") as lock:
        with suppress(ImportError, OSError):
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock


def _main(part: str) -> None:
    if part == "record":
        warm_up()
        sys.stdout.buffer.write(
            pickle.dumps({name: found.signatures for name, found in _kernels().items()})
        )
    elif part == "replay":
        kernels = _kernels()
        for name, signatures in pickle.loads(sys.stdin.buffer.read()).items():
            for signature in signatures:
                kernels[name].compile(signature)
        compiled_mark().touch()
    elif part == "sums":
        with _one_at_a_time(part):
            _compile_solver_part(verdict_on, with_solution=True)
            summing = calls.FIT._replace(run=_sum_only)
            calls.answer_json(summing, b'{"x": [0, 1], "y": [1, 3]}', {}, Limits())
    else:
        with _one_at_a_time(part):
            _compile_solver_part(solve, with_solution=False)
            _compile_batch()
        print(flush=True)
        with _one_at_a_time("sums"):  # once the other has finished
            pass
        with _one_at_a_time("rest"):
            warm_up()


def _compile_batch() -> None:
    """The batch's kernel is made of both processes' work, and needs no rows to be compiled."""
    options = ModelOptions(None, "y", ("x",), True, 1, "linear", False, "day", _NUMBERS)
    spec = specification_of(options, Limits())
    layout = layout_of(spec, (), Limits())
    assess(designs_of(spec, (), layout)[0], empty_batch(layout.columns, False, 0), None)


def _sum_only(options: Any, dataset: Dataset, limits: Limits) -> None:
    plan = plan_for(options, dataset, limits)
    design_data(plan.spec, dataset.table, plan.rules, limits, None)


if __name__ == "__main__":
    _main(sys.argv[1])
