"""Every example in the README and docs/ runs, and prints what its page says.

A python block's output is the text block after it. A console block has its commands after `$ `.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gramfit.settings import Settings
from tests.support.digits import assert_same
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ADDRESS = "http://127.0.0.1:8000"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def output_of(lines, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["sh", "-ec", "\n".join(lines)]
    return subprocess.check_output(command, cwd=folder, env={**os.environ, "PATH": path}, text=True)


def assert_printed(got, wanted):
    if wanted.startswith("{\n"):
        assert_same(json.loads(got), json.loads(wanted))
    else:
        assert got.split() == wanted.split()


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if {"python", "console"} & dict(blocks(p)).keys()],
    ids=lambda p: p.name,
)
def test_the_examples(server, page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks(page):
        text = text.replace(ADDRESS, server.url)
        if language == "python":
            exec(text, names)
        elif language == "text":
            assert_printed(capsys.readouterr().out, text)
        elif language == "console":
            lines = text.splitlines()
            commands = [line[2:] for line in lines if line.startswith("$ ")]
            assert_printed(output_of(commands, tmp_path), "\n".join(lines[len(commands) :]))
    if "service" in names:
        names["service"].close()
    assert not capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_every_setting_is_documented():
    text = (ROOT / "docs/deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"GRAMFIT_{name.upper()}" not in text] == []
