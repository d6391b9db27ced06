"""The `gramfit` command. Each command imports what it needs itself, so that --help is instant."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gramfit import __version__
from gramfit.cli import flags
from gramfit.cli.failure import fail, settings_or_exit
from gramfit.errors import GramfitError

cli = typer.Typer(
    help="Linear regression, right to the last digits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gramfit {__version__}")
        raise typer.Exit


@cli.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    # Blocks are spread over the cores already, and idle BLAS threads spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # So that what Arrow frees can be used by anything else.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


@cli.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port to listen on.", show_default="8000")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(help="The number of processes; 0 for one per CPU.", show_default="1"),
    ] = None,
) -> None:
    """Run the service. A flag wins over its GRAMFIT_* variable."""
    from gramfit.cli.serving import serve

    serve(settings_or_exit(host=host, port=port, workers=workers))


@cli.command()
def fit(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="CSV, xlsx, JSON, NDJSON, Arrow or Parquet. - reads standard input.",
        ),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print the service's reply.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Draw the fit to a .svg or .png file.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="For --plot: fit, residuals, correlation or coefficients.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Stream the files to the service there.")] = None,
    key: Annotated[str | None, typer.Option(envvar="GRAMFIT_API_KEY", help="For --url.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Sum the files on this Dask cluster.")
    ] = None,
    formula: flags.Formula = None,
    target: flags.Target = None,
    features: flags.Features = None,
    intercept: flags.Intercept = None,
    degree: flags.Degree = None,
    curve: flags.Curve = None,
    weights: flags.Weights = None,
    ridge: flags.Ridge = None,
    missing: flags.Missing = None,
    time_unit: flags.TimeUnit = None,
    confidence: flags.Confidence = None,
    standard_errors: flags.StandardErrors = None,
    lags: flags.Lags = None,
    cluster: flags.Cluster = None,
    predict_at: flags.PredictAt = None,
    solve_for: flags.SolveFor = None,
    new_weights: flags.NewWeights = None,
    include: flags.Include = None,
    separator: flags.Separator = None,
    decimal: flags.Decimal = None,
    header_row: flags.HeaderRow = None,
    skip_footer: flags.SkipFooter = None,
    date_order: flags.DateOrder = None,
    sheet: flags.Sheet = None,
    charset: flags.Charset = None,
) -> None:
    """Fit one model to the rows of all the files."""
    pairs = _options(context, "files", "json", "plot", "kind", "url", "key", "scheduler")
    drawing = _drawing(plot, kind)
    if scheduler and (url or plot or "-" in files):
        fail("--scheduler reads files on the workers, so it cannot go with --url, --plot or -.")
    with _reported():
        if url:
            from gramfit.cli import remote

            reply, picture = remote.fit(url, key, files, charset, pairs, drawing)
        else:
            from gramfit.cli import local

            if scheduler:
                reply, picture = local.fit_on_cluster(files, charset, pairs, scheduler), b""
            else:
                reply, picture = local.fit(files, charset, pairs, drawing)
        if plot:
            plot.write_bytes(picture)
        if json:
            typer.echo(reply)
        else:
            from orjson import loads

            from gramfit.cli.summary import print_summary

            print_summary(loads(reply), float(confidence or 0.95), standard_errors or "")


@cli.command()
def predict(
    context: typer.Context,
    model: Annotated[
        str, typer.Argument(metavar="MODEL.json", help="From fit --json --include model.")
    ],
    file: Annotated[str, typer.Argument(help="The rows to predict at. - reads standard input.")],
    confidence: flags.Confidence = None,
    new_weights: flags.NewWeights = None,
    missing: flags.Missing = None,
    separator: flags.Separator = None,
    decimal: flags.Decimal = None,
    header_row: flags.HeaderRow = None,
    skip_footer: flags.SkipFooter = None,
    date_order: flags.DateOrder = None,
    sheet: flags.Sheet = None,
    charset: flags.Charset = None,
) -> None:
    """Write a prediction with its intervals for each row of a file, as CSV."""
    from gramfit.cli import local

    with _reported():
        local.predict(model, file, charset, _options(context, "model", "file"))


def _options(context: typer.Context, *others: str) -> flags.Pairs:
    return flags.as_pairs(
        {n: v for n, v in context.params.items() if n not in (*others, "charset")}
    )


def _drawing(plot: Path | None, kind: str | None) -> flags.Pairs | None:
    if plot is None:
        return fail("--kind needs --plot.") if kind else None
    if plot.suffix.lower() not in (".svg", ".png"):
        fail("--plot takes a file that ends in .svg or .png.")
    return flags.as_pairs({"image": plot.suffix.lower()[1:], "kind": kind})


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


def run() -> None:
    try:
        cli(prog_name="gramfit")
    except SystemExit as stop:
        # Every error is status 1, a wrong flag too.
        raise SystemExit(1 if stop.code == 2 else stop.code) from None
    finally:
        # Collecting Numba's objects one by one would add a fifth of a second to the exit.
        gc.freeze()


@cli.command("warm-up")
def warm_up() -> None:
    """Compile the kernels into the cache now, rather than at the first start."""
    from gramfit.service.warm_up import warm_up

    warm_up()
