"""Every example in the README and docs/ runs, and prints what its page says.

A python block's output is the text block after it. A console block has its commands after `$ `.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import gramfit
from gramfit.cli.main import cli
from gramfit.errors import ErrorCode, WarningCode
from gramfit.media import MEDIA_TYPES
from gramfit.schemas.option_table import OPTIONS_OF
from gramfit.schemas.reply import FitReply
from gramfit.settings import Settings
from tests.support.digits import assert_same
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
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
def test_the_examples(server, page, tmp_path, monkeypatch, capsys, request):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    # A page that fails halfway must not leave its connections to another test's collection.
    request.addfinalizer(lambda: [names[name].close() for name in names.keys() & {"service", "db"}])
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


def test_the_table_of_options_by_call():
    section = (ROOT / "docs/api.md").read_text().partition("### Options by call")[2]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    header, _, *rows = (line.split("|")[1:-1] for line in table.splitlines())
    documented = {
        call.strip(): {
            name for row in rows if "✓" in row[at] for name in re.findall(r"\w+", row[0])
        }
        for at, call in enumerate(header[1:], 1)
    }
    documented["columns"] = documented["fit"]
    assert documented == {call: set(options.model_fields) for call, options in OPTIONS_OF.items()}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api.md", [*get_args(ErrorCode), *get_args(WarningCode), *FitReply.__annotations__]),
        ("tables.md", [name for name, kind in MEDIA_TYPES.items() if kind != "json"]),
        ("python.md", [name for name in gramfit.__all__ if not name.startswith("_")]),
        ("command-line.md", cli.list_commands(None)),
    ],
    ids=["api", "tables", "python", "command-line"],
)
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if not re.search(f"(?i)`{re.escape(name)}[`( ]", text)] == []


def test_the_release_is_in_the_changelog():
    assert f"\n## {gramfit.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_every_setting_is_documented():
    text = (ROOT / "docs/deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"GRAMFIT_{name.upper()}" not in text] == []
