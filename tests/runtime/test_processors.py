"""A portable cache serves every processor of a class."""

import os
import platform
import subprocess
import sys

import pytest

from gramfit.runtime.processors import PORTABLE, classes

PROGRAM = """
from gramfit.solver.simd import WIDTH
from gramfit.runtime.kernel_cache import compiled_mark
print(WIDTH, compiled_mark())
"""


def chosen(cache, name, features):
    variables = {"GRAMFIT_CACHE_DIR": cache, "NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    return subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | variables)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the classes are those of x86-64")
@pytest.mark.parametrize(
    ("kind", "other", "width"), [("x86-64-v3", "haswell", b"4"), ("x86-64-v4", "znver4", b"8")]
)
def test_another_processor_of_a_class_uses_its_kernels(tmp_path, kind, other, width):
    features = classes()[kind]["NUMBA_CPU_FEATURES"]
    baked = chosen(tmp_path, kind, features)
    assert baked.split()[0] == width
    assert chosen(tmp_path, other, f"{features},+aes") != baked
    (tmp_path / PORTABLE).touch()
    assert chosen(tmp_path, other, f"{features},+aes") == chosen(tmp_path, kind, "") == baked
