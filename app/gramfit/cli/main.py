"""The `gramfit` command. Each command imports what it needs itself, so that --help is instant."""

import gc
import os

import click

from gramfit.cli.failure import settings_or_exit
from gramfit.cli.flags import once
from gramfit.runtime.resources import threads
from gramfit.version import __version__

# The commands that are calls of the service.
_CALLS = {
    "fit": "Fit one model to the rows of all the files.",
    "groups": "Fit a model to each group of rows, and write their coefficients as CSV.",
    "rolling": "Fit a model to each window of rows, and write them as CSV.",
    "targets": "Fit each of several targets, and write their coefficients as CSV.",
    "compare": "Compare formulas on the rows that all of them can use.",
    "plot": "Draw a fit to a .svg or .png file.",
    "columns": "Show how a table's columns are read.",
    "predict": "Write a prediction with its intervals for each row of a file, as CSV.",
    "update": "Add the rows of files to a saved model.",
    "merge": "Merge saved models of different rows.",
}


class _Commands(click.Group):
    """A call's command is made when it is chosen, since its options take long to import."""

    def list_commands(self, context: click.Context) -> list[str]:
        return [*_CALLS, *super().list_commands(context)]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in _CALLS:
            return click.Command(name, help=_CALLS[name], short_help=_CALLS[name])
        return super().get_command(context, name)

    def resolve_command(
        self, context: click.Context, arguments: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(context, arguments)
        if name in _CALLS:
            # Arrow's threads. The server sets its own.
            os.environ.setdefault("OMP_NUM_THREADS", str(threads()))
            from gramfit.cli.commands import command_for

            command = command_for(name, _CALLS[name])
        return name, command, rest


@click.group(cls=_Commands, context_settings={"max_content_width": 100})
@click.version_option(__version__, message="gramfit %(version)s")
def cli() -> None:
    """Regression, right to the last digits."""


@cli.command(
    params=[
        once("--host", help="The address to listen on. By default, 127.0.0.1."),
        once("--port", help="The port to listen on. By default, 8000."),
        once("--workers", help="The number of processes, or 0 for one per CPU. By default, 1."),
    ]
)
def serve(**flags: str | None) -> None:
    """Run the service. A flag wins over its GRAMFIT_* variable."""
    from gramfit.api.server.serving import serve

    serve(settings_or_exit(**flags))


@cli.command("warm-up")
@click.option("--portable", is_flag=True, help="For every class of processor, as an image needs.")
def warm_up(portable: bool) -> None:
    """Compile the kernels into the cache now, and not at the first start."""
    from gramfit.service.compiling import compile_for_every_class
    from gramfit.service.warm_up import warm_up

    (compile_for_every_class if portable else warm_up)()


def run() -> None:
    """Run the command line, and exit."""
    # Blocks are spread over the cores already, and idle BLAS threads spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # So that what Arrow frees can be used by anything else.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Collecting while the libraries load would only walk objects that live for good.
    gc.set_threshold(1_000_000)
    try:
        cli(prog_name="gramfit")
    except SystemExit as stop:
        # Every error is status 1, a wrong flag too.
        raise SystemExit(1 if stop.code == 2 else stop.code) from None
    finally:
        # Collecting Numba's objects one by one would add a fifth of a second to the exit.
        gc.freeze()
