"""Gives an SVG presentation attributes for its styles, which a strict policy would block."""

import re

_SHEET = re.compile(r"<defs>\s*<style.*?</style>\s*</defs>", re.DOTALL)
_SIZE = re.compile(r'width="([\d.]+)pt" height="([\d.]+)pt"')
# A text's own angle brackets are escaped, so this finds nothing within one.
_STYLE = re.compile(r'(<\w+(?: [\w:-]+="[^"]*")*?) style="([^"]*)"')


def portable(svg: str) -> str:
    """Return the picture with no style element or attribute, and with its size in CSS pixels."""
    svg = _SIZE.sub(_root, _SHEET.sub("", svg, count=1), count=1)
    return _STYLE.sub(_presented, svg)


def _root(size: re.Match[str]) -> str:
    width, height = (round(float(points) * 96 / 72) for points in size.groups())
    return f'width="{width}" height="{height}" stroke-linejoin="round"'


def _presented(tag: re.Match[str]) -> str:
    rules = (rule.split(":", 1) for rule in tag[2].split(";") if ":" in rule)
    values = {name.strip(): value.strip() for name, value in rules}
    if values.pop("white-space", None):
        values["xml:space"] = "preserve"
    return tag[1] + "".join(f' {name}="{value}"' for name, value in values.items())
