"""How a command fails: a line on standard error, and exit status 1."""

from typing import TYPE_CHECKING, Any, NoReturn

import typer

if TYPE_CHECKING:
    from gramfit.settings import Settings


def printable(text: str) -> str:
    """With control characters escaped, since a terminal would obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def fail(message: str) -> NoReturn:
    typer.echo(f"gramfit: {printable(message)}", err=True)
    raise typer.Exit(1)


def settings_or_exit(**flags: Any) -> "Settings":
    import pydantic

    from gramfit.settings import Settings

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        fail(f"{'--' + name if name in given else 'GRAMFIT_' + name.upper()}: {first['msg']}.")
