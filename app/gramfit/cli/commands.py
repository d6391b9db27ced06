"""A command for each of the service's calls."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import click
import orjson

from gramfit.cli.failure import fail, report_warnings
from gramfit.cli.flags import Pairs, as_pairs, flags_of, once
from gramfit.cli.inputs import open_input, progress
from gramfit.cli.local import Local, fit_on_cluster
from gramfit.errors import GramfitError
from gramfit.reporting import tables
from gramfit.schemas.option_table import PlotOptions, not_drawn
from gramfit.service import calls
from gramfit.service.calls import Call

_TABLES = {
    "groups": tables.groups_table,
    "rolling": tables.windows_table,
    "targets": tables.targets_table,
}


class Runner(Protocol):
    """Where the calls run: in this process, or in a service."""

    def answer(self, call: Call, pairs: Pairs) -> bytes:
        """Return a call's reply for the files: JSON, or a picture."""

    def write_predictions(self, pairs: Pairs) -> None:
        """Write the files' predictions as CSV, and anything else about them to standard error."""


def command_for(name: str, text: str) -> click.Command:
    """Return the command of the call of that name."""
    call = next(call for call in calls.CALLS if call.name == name)
    files = click.Argument(["files"], nargs=-1, required=not call.table_optional, metavar="FILE...")
    model = click.Argument(
        ["models"], nargs=-1 if name == "merge" else 1, required=True, metavar="MODEL.json"
    )
    own: list[click.Parameter] = [model] if name in ("predict", "update", "merge") else []
    if call.columns is not None:
        own += [
            files,
            once("--charset", metavar="NAME", help="A text file's encoding, if it is unusual."),
        ]
        text += " A FILE may be of any format, gzipped or not, and - is standard input."
    if name == "plot":
        own.append(
            once("--output", "plot", required=True, metavar="OUT", help="A .svg or .png file.")
        )
    else:
        own.append(click.Option(["--json"], is_flag=True, help="Print the service's reply."))
    if name == "fit":
        own += [
            once("--plot", metavar="OUT", help="Also draw the fit to a .svg or .png file."),
            once(
                "--kind",
                "picture",
                metavar="KIND",
                help="For --plot: fit, residuals, correlation or coefficients.",
            ),
            once("--scheduler", metavar="ADDRESS", help="Sum the files on this Dask cluster."),
        ]
    own += [
        once("--url", metavar="URL", help="Stream the files to the service there."),
        click.Option(["--key"], envvar="GRAMFIT_API_KEY", metavar="KEY", help="For --url."),
    ]
    flags = [flag for flag in flags_of(call.options) if flag.name != "image"]
    return click.Command(name, callback=partial(_run, call), params=[*own, *flags], help=text)


def _run(
    call: Call,
    url: str | None,
    key: str | None,
    files: Sequence[str] = (),
    models: str | Sequence[str] | None = None,
    charset: str | None = None,
    json: bool = False,
    plot: str | None = None,
    picture: str | None = None,
    scheduler: str | None = None,
    **flags: tuple[Any, ...],
) -> None:
    pairs = as_pairs(flags) + ([] if models is None else [_saved(models)])
    drawing = _drawing(pairs, plot, picture) if call is calls.FIT or plot else None
    if scheduler and (url or plot or "-" in files):
        fail("--scheduler reads files on the workers, so it cannot go with --url, --plot or -.")
    with _reported(), ExitStack() as cleanup:
        cleanup.enter_context(progress(files))
        runner = _runner(url, key, files, charset, drawing is not None, cleanup)
        if call is calls.PLOT:
            Path(plot or "").write_bytes(runner.answer(call, [*pairs, _image(plot or "")]))
            return
        if call is calls.PREDICT and files and not json:
            runner.write_predictions(pairs)
            return
        reply = (
            fit_on_cluster(files, charset, pairs, scheduler)
            if scheduler
            else runner.answer(call, pairs)
        )
        if drawing is not None:
            Path(plot or "").write_bytes(runner.answer(calls.PLOT, drawing))
    with _reported():
        _print(call, reply, json)


def _runner(
    url: str | None,
    key: str | None,
    files: Sequence[str],
    charset: str | None,
    twice: bool,
    cleanup: ExitStack,
) -> Runner:
    if url is None:
        return Local(files, charset, twice, cleanup)
    from gramfit.cli.remote import Remote

    return Remote(url, key, files, charset, twice, cleanup)


def _print(call: Call, reply: bytes, json: bool) -> None:
    if json:
        click.echo(reply)
        return
    document = orjson.loads(reply)
    if call.name in _TABLES and not _has_more_than_coefficients(document):
        tables.write_table([_TABLES[call.name](document)], tables.CSV, sys.stdout.buffer)
        report_warnings(document.get("warnings", ()))
    else:
        from gramfit.reporting.terminal import print_summary

        print_summary(document)


def _has_more_than_coefficients(document: dict[str, Any]) -> bool:
    from gramfit.reporting.terminal import SECTIONS

    entries = document.get("groups") or document.get("targets", ())
    return any(not SECTIONS.isdisjoint(entry.get("fit", ())) for entry in entries)


def _saved(paths: str | Sequence[str]) -> tuple[str, str]:
    """The option that holds the models in some files: one, one for each group, or several."""
    found = [_models_in(path) for path in ([paths] if isinstance(paths, str) else paths)]
    value = found[0] if isinstance(paths, str) else found
    return "models" if isinstance(value, list) else "model", orjson.dumps(value).decode()


def _models_in(path: str) -> Any:
    """The whole reply of a fit, or of groups, will do as well as its model."""
    with open_input(path) as stream:
        try:
            document = orjson.loads(stream.read().removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError:
            fail(f"{path} is not JSON. Give the model first, and then the rows.")
    try:
        if "groups" in document:
            fitted = (group for group in document["groups"] if "fit" in group)
            return [{"key": group["key"], "model": group["fit"]["model"]} for group in fitted]
        return document["model"] if "coefficients" in document else document
    except KeyError, TypeError:
        fail(f"{path} has no model. Fit with --include model.")


def _image(path: str) -> tuple[str, str]:
    if (suffix := Path(path).suffix.lower()) not in (".svg", ".png"):
        fail("A picture goes to a file that ends in .svg or .png.")
    return "image", suffix[1:]


def _drawing(pairs: Pairs, plot: str | None, kind: str | None) -> Pairs | None:
    """The options of a fit's picture, which are those of the fit that show in it."""
    if plot is None:
        return fail("--kind needs --plot.") if kind else None
    shown = PlotOptions.model_fields.keys() - not_drawn(kind or "fit")
    if "predict_at" not in dict(pairs) and "solve_for" in dict(pairs):
        shown.discard("new_weights")
    return [*(pair for pair in pairs if pair[0] in shown), _image(plot), ("kind", kind or "fit")]


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except GramfitError as error:
        fail(error.detail)
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
