"""How a command fails: a line on standard error, and exit status 1."""

from typing import Any, NoReturn

import pydantic
import typer

from app.settings import Settings


def fail(message: str) -> NoReturn:
    typer.echo(f"gramfit: {message}", err=True)
    raise typer.Exit(1)


def settings_or_exit(**flags: Any) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        fail(f"{'--' + name if name in given else 'GRAMFIT_' + name.upper()}: {first['msg']}.")
