"""Clients generated from a running server's schema, with each generator's default settings.

`make clients` runs this. Its name keeps it out of `make test`, which needs no Node.js.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = Path(sys.prefix, "tools/bin")


def run(*command, cwd):
    path = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_python(server, tmp_path):
    run("openapi-python-client", "generate", "--url", f"{server.url}/openapi.json", cwd=tmp_path)
    shutil.copy(HERE / "use_client.py", tmp_path / "gramfit-client")
    run(TOOLS / "python", "use_client.py", server.url, cwd=tmp_path / "gramfit-client")


def test_typescript(server, tmp_path):
    for name in ("package.json", "package-lock.json", "use_client.ts"):
        shutil.copy(HERE / name, tmp_path)
    tools = tmp_path / "node_modules/.bin"
    run("npm", "ci", "--ignore-scripts", cwd=tmp_path)
    schema = f"{server.url}/openapi.json"
    run(tools / "openapi-typescript", schema, "--output", "gramfit.d.ts", cwd=tmp_path)
    run(
        tools / "tsc", "--strict", "--noEmit", "--module", "nodenext", "use_client.ts", cwd=tmp_path
    )
    run("node", "use_client.ts", server.url, cwd=tmp_path)
