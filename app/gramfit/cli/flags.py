"""A call's options as flags, made from the same definitions as its request."""

from typing import Any, Literal, get_args, get_origin

import click

Pairs = list[tuple[str, str]]

# These are arguments of their commands, since they are files.
_ARGUMENTS = ("model", "models")


def flags_of(options: Any) -> list[click.Option]:
    """Return a flag for each field of a group of options.

    Any may be repeated, so that validation can refuse what a query string could not repeat either.
    """
    flags = []
    for name, field in options.model_fields.items():
        flag, choices = "--" + name.replace("_", "-"), _choices(field.annotation)
        text = " ".join(field.description.split())
        if not field.is_required() and field.default not in (None, (), True):
            text += f" By default, {field.default}."
        if field.annotation is bool:
            names = [f"{flag}/--no-{flag[2:]}"]
            flags.append(click.Option(names, multiple=True, default=(), help=text))
        elif name not in _ARGUMENTS:
            text += f" One of: {', '.join(choices)}." if choices else ""
            flags.append(click.Option([flag], multiple=True, metavar="VALUE", help=text))
    return flags


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [repr(choice) if len(choice) == 1 else choice for choice in get_args(annotation)]
    inner = () if get_origin(annotation) is dict else get_args(annotation)
    return [choice for part in inner for choice in _choices(part)]


def as_pairs(flags: dict[str, tuple[Any, ...]]) -> Pairs:
    """Return the flags that were given, as a query string has them."""
    return [
        (name, str(value).lower() if isinstance(value, bool) else value)
        for name, values in flags.items()
        for value in values
    ]


def once(*names: str, **settings: Any) -> click.Option:
    """Return a flag of the command's own, which takes one value and may not be repeated."""

    def only(context: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> str | None:
        if len(values) > 1:
            raise click.BadParameter("it takes one value. Give it once.")
        return values[0] if values else None

    return click.Option(list(names), multiple=True, callback=only, **settings)
