"""Classes of processor, so that kernels compiled on one machine serve any other of its class."""

import os
import platform
from pathlib import Path

_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
# For each architecture, LLVM's name of each class and the features that it needs, the best first.
_CLASSES: dict[str, dict[str, tuple[str, ...]]] = {
    "x86_64": {"x86-64-v4": _V4, "x86-64-v3": _V3},
    "aarch64": {"generic": ()},
}
# In a cache's root, this says that it has been filled for every class.
PORTABLE = "portable"


def classes() -> dict[str, dict[str, str]]:
    """Return each class of this architecture, with the variables that make Numba compile for it."""
    return {
        name: {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ",".join(f"+{f}" for f in features)}
        for name, features in _CLASSES.get(platform.machine(), {}).items()
    }


def best_class(features: str) -> dict[str, str]:
    """Return the variables of the best class that some features allow, or none if no class does."""
    present = {"", *features.split(",")}
    fitting = (
        v for v in classes().values() if present.issuperset(v["NUMBA_CPU_FEATURES"].split(","))
    )
    return next(fitting, {})


def choose_class(root: Path) -> None:
    """Have Numba compile for a class, if the cache in `root` is portable.

    That is the one named in NUMBA_CPU_NAME, or else the best that the processor can run. This must
    come before the first kernel is made.
    """
    if not os.path.exists(root / PORTABLE):
        return
    from numba.core import codegen, config

    features = os.environ.get("NUMBA_CPU_FEATURES") or codegen.get_host_cpu_features()
    os.environ.update(classes().get(os.environ.get("NUMBA_CPU_NAME", "")) or best_class(features))
    config.reload_config()
