"""What a command says on standard error. A failure is one line there, and exit status 1."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import click

from gramfit.errors import printable

if TYPE_CHECKING:
    from gramfit.settings import Settings


def fail(message: str) -> NoReturn:
    """End the command with a message."""
    click.echo(f"gramfit: {printable(message)}", err=True)
    raise SystemExit(1)


def report_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    """Print the warnings of a reply whose table has gone to standard output."""
    for warning in warnings:
        click.echo(f"gramfit: warning: {printable(warning['message'])}", err=True)


def report_score(score: Mapping[str, Any] | None) -> None:
    """Print the score of predictions, if they have one."""
    if score is not None:
        figures = (
            f"{name} {'NA' if v is None else format(v, ',' if name == 'n' else '.6g')}"
            for name, v in score.items()
        )
        click.echo(f"gramfit: score: {', '.join(figures)}", err=True)


def settings_or_exit(**flags: Any) -> Settings:
    """Return the settings, in which a flag that was given wins over its variable."""
    import pydantic

    from gramfit.settings import Settings

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        fail(f"{'--' + name if name in given else 'GRAMFIT_' + name.upper()}: {first['msg']}.")
