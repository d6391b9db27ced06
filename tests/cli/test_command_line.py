"""The gramfit command, as a process."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys

import pytest

from gramfit.cli.commands import command_for
from gramfit.cli.main import cli
from gramfit.service import calls
from tests.support.digits import assert_digits
from tests.support.server import GRAMFIT, ROOT, free_port, serving
from tests.support.tables import FORMULA, TABLE, as_csv, as_parquet

FLATS = "examples/flats.csv"


def gramfit(*arguments, given=b"", status=0):
    result = subprocess.run(
        [*GRAMFIT, *map(str, arguments)], input=given, capture_output=True, cwd=ROOT
    )
    assert result.returncode == status, result.stderr.decode()
    assert not (status and result.stdout)
    return (result.stderr if status else result.stdout).decode()


@pytest.mark.parametrize("call", calls.CALLS, ids=lambda call: call.name)
def test_every_call_is_a_command_and_every_option_a_flag(call):
    assert call.name in cli.list_commands(None)
    names = {parameter.name for parameter in command_for(call.name, "").params}
    # A model is a file, and a picture's format is its file's.
    assert names >= call.options.model_fields.keys() - {"model", "image"}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gramfit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    assert "rolling" in result.stdout
    assert not [
        name for name in ("numpy", "numba", "fastapi", "httpx") if f" {name}\n" in result.stderr
    ]


def test_the_summary_shows_names_as_text():
    table = "g,x,y\n" + "".join(
        f"{['a', '[bold]', chr(27) + '[2J'][i % 3]},{i},{i * i}\n" for i in range(9)
    )
    sections = [
        f"--include={name}" for name in ("anova", "diagnostics", "normal_equations", "residuals")
    ]
    shown = gramfit("fit", "-", "--formula", "y ~ g + x + I(2*x)", *sections, given=table.encode())
    for text in (
        "Pr(>|t|)",
        "g[[bold]]",
        "rank deficient (rank 4 of 5",
        "Warning (rank_deficient)",
        "Durbin-Watson",
    ):
        assert text in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("remote", [False, True])
def test_json_is_the_services_reply(server, tmp_path, remote):
    halves = [
        {name: cells[part] for name, cells in TABLE.items()} for part in (slice(9), slice(9, None))
    ]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(as_csv(halves[0]).encode()))
    (tmp_path / "b.parquet").write_bytes(as_parquet(halves[1]))
    flags = ["--json", "--formula", FORMULA, *["--url", server.url] * remote]
    headers = {"content-type": "text/csv"}
    wanted = server.client.post(
        "/v1/fit", params={"formula": FORMULA}, content=as_csv(TABLE), headers=headers
    ).json()
    piped = gramfit(
        "fit", "-", *flags, "--plot", tmp_path / "fit.png", given=as_csv(TABLE).encode()
    )
    assert json.loads(piped) == wanted
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    both = json.loads(gramfit("fit", tmp_path / "a.csv.gz", tmp_path / "b.parquet", *flags))
    assert_digits(*([row["estimate"] for row in r["coefficients"]] for r in (both, wanted)), 13)


def test_predict_writes_what_the_fit_would_give(tmp_path):
    at = ['--predict-at=[80, 10, "harbour"]', '--predict-at=[null, 3, "centre"]']
    reply = gramfit("fit", FLATS, "--formula", "log(rent) ~ .", "--include", "model", "--json", *at)
    (tmp_path / "model.json").write_text(reply)
    rows = b"district;age;area\nharbour;10;80\n;;\ncentre;3;\n"
    first, second = csv.DictReader(
        io.StringIO(gramfit("predict", tmp_path / "model.json", "-", given=rows))
    )
    wanted = {name: values[0] for name, values in json.loads(reply)["predictions"].items()}
    assert {name: json.loads(text) for name, text in first.items()} == {**wanted, "line": 2}
    assert (second["value"], second["line"]) == ("", "4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv"], "absent.csv: No such file"),
        (["fit", FLATS], "'area', 'age', 'district', 'rent'"),
        (["fit", FLATS, "--target", "rent", "--degree", "two"], "degree is not valid"),
        (["fit", FLATS, "--targte", "rent"], "--target"),
        (["fit", FLATS, "--url", f"127.0.0.1:{free_port()}"], "No answer from"),
        (["predict", FLATS, FLATS], "Give the model first"),
    ],
    ids=["file", "target", "value", "flag", "url", "model"],
)
def test_an_error_goes_to_standard_error_with_status_1(arguments, message):
    assert message in gramfit(*arguments, status=1)


def test_a_key_goes_with_the_url():
    with serving(GRAMFIT_API_KEYS="sesame") as server:
        command = ["fit", FLATS, "--target", "rent", "--url", server.url]
        assert "GRAMFIT_API_KEY" in gramfit(*command, status=1)
        assert "R-squared" in gramfit(*command, "--key", "sesame")


def test_a_long_read_shows_its_progress_on_a_terminal():
    ours, theirs = os.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen(
        [*GRAMFIT, "fit", "-"], cwd=ROOT, env={**os.environ, "TERM": "xterm"}, **pipes
    ) as process:
        os.close(theirs)
        process.stdin.write(b"x,y\n0,1\n1,3\n")
        process.stdin.flush()
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(ours, 1000)
        assert b"y = 1 + 2*x" in process.communicate(b"2,5\n")[0]
    os.close(ours)


def test_slips_get_one_line(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAMFIT_PORT", "unused")
    fit, model = ("fit", FLATS, "--target", "rent"), tmp_path / "model.json"
    model.write_text(gramfit(*fit, "--include", "model", "--json"))
    assert gramfit(*fit, "--url", server.url, "--key", "é") == gramfit(*fit)
    for arguments, words in (
        (("predict", model, "-"), "no rows"),
        ((*fit, "--scheduler", server.url.removeprefix("http://")), "--url"),
    ):
        [line] = gramfit(*arguments, given=b"area,age\n", status=1).splitlines()
        assert words in line
