"""The package away from its checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

from gramfit.runtime.kernel_cache import cache_folder
from tests.support.server import ROOT, serving


def test_the_wheel_serves_a_fit_the_page_and_a_plot_beside_a_package_named_app(tmp_path):
    target, nowhere = tmp_path / "packages", tmp_path / "file" / "home"
    nowhere.parent.touch()
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), target, "zip")
    assert {path.name.partition("-")[0] for path in target.iterdir()} == {"gramfit"}
    (target / "app").mkdir()
    (target / "app" / "__init__.py").write_text("raise SystemExit('another project was imported')")
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), nowhere)
    with serving(cwd=target, GRAMFIT_CACHE_DIR=Path(cache_folder()).parent, **homes) as server:
        assert (
            server.client.post("/v1/fit", json=[[0, 1], [1, 3]]).json()["equation"] == "y = 1 + 2*x"
        )
        assert "<svg" in server.client.post("/v1/plot", json=[[0, 1], [1, 3]]).text
        for path in ("/", "/playground/main.js", "/playground/style.css", "/docs"):
            assert server.client.get(path).status_code == 200
