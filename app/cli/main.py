"""The `gramfit` command. Each command imports what it needs itself, so that --help is instant."""

import os
from typing import Annotated

import typer

from app import __version__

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


@cli.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port to listen on.", show_default="8000")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="The number of processes.", show_default="1")
    ] = None,
) -> None:
    """Run the service. A flag wins over its GRAMFIT_* variable."""
    import uvicorn

    from app.cli.failure import settings_or_exit

    settings = settings_or_exit(host=host, port=port, workers=workers)
    uvicorn.run(
        "app.api.factory:create_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        log_level=settings.log_level,
        # An access log would hold the query string, and with it the caller's data.
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
    )


@cli.command("warm-up")
def warm_up() -> None:
    """Compile the kernels into the cache now, rather than at the first start."""
    from app.service.warm_up import warm_up

    warm_up()
