"""A reply as tables for a terminal."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import orjson
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gramfit.errors import printable
from gramfit.reporting.encoding import encode
from gramfit.reporting.tables import windows_table

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_VERDICTS = {"ok": "green", "ill_conditioned": "yellow", "rank_deficient": "red"}
_MOST_ROWS = 40
_BY_ROW = ("predictions", "solutions", "residuals")
_MATRICES = ("covariance", "correlation", "normal_equations")
# The sections that are a record, or a list of them.
_TITLES = {
    "score": "Score",
    "first_stage": "First stage",
    "anova": "Analysis of variance",
    "tests": "Tests",
    "means": "Adjusted means",
    "differences": "Differences of means",
    "cross_validation": "Cross-validation",
    "lack_of_fit": "Lack of fit",
    "models": "Models",
}
# What a fit's reply may have beyond its coefficients and statistics.
SECTIONS = frozenset({*_BY_ROW, *_MATRICES, *_TITLES, "diagnostics", "model"})
# The line to print if a reply has each of these statistics.
_STATISTICS = {
    "residual_std_error": (
        "Residual standard error: {residual_std_error} on {df_residual} degrees of freedom"
    ),
    "r_squared": "R-squared: {r_squared}{adjusted}",
    "within_r_squared": "Within R-squared: {within_r_squared}",
    "f_statistic": "F: {f_statistic}, p-value: {f_p_value}",
    "deviance": "Deviance: {deviance} on {df_residual} degrees of freedom, null: {null_deviance}",
    "dispersion": "Dispersion: {dispersion}",
    "scale": "Scale: {scale} on {df_residual} degrees of freedom",
    "quantile": "Quantile: {quantile}, loss: {loss}",
    "aic": "Log-likelihood: {log_likelihood}, AIC: {aic}, BIC: {bic}",
    "iterations": "Iterations: {iterations}",
}
# Wide, so that no number is ever cut to fit.
_WIDTH = 10_000


def _number(value: Any, digits: int = 6) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return " ".join(map(_number, value))
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "NA" if value is None else printable(str(value))


def _p_value(value: float | None) -> str:
    return "<1e-300" if value is not None and value < 1e-300 else _number(value, 3)


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    table = Table(
        title=title or None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for index, heading in enumerate(headings):
        justify: Any = "right" if index and heading else "left"
        table.add_column(Text(printable(heading)), justify=justify)
    for row in rows:
        # As Text, so that a name such as region[bold] is not taken for markup.
        table.add_row(*(Text(_number(cell)) for cell in row))
    return table


def _records(title: str, records: Sequence[Mapping[str, Any]]) -> Table:
    """A field that a record lacks is left blank, unlike a null."""
    fields = list(dict.fromkeys(field for record in records for field in record))
    return _table(title, fields, ([record.get(f, "") for f in fields] for record in records))


def _coefficients(reply: dict[str, Any]) -> Table:
    tail = 50 * (1 - reply["inference"]["confidence"])
    letter = "z" if "family" in reply and reply["inference"]["df"] is None else "t"
    headings = [
        "",
        "Estimate",
        "Std. error",
        f"{letter} value",
        f"Pr(>|{letter}|)",
        "",
        f"{tail:.6g}%",
        f"{100 - tail:.6g}%",
    ]
    rows = []
    for row in reply["coefficients"]:
        p = row["p_value"]
        stars = next((mark for level, mark in _STARS if p is not None and p < level), "")
        if row["estimate"] is not None and row["term"] in reply["conditioning"]["not_identified"]:
            stars = "not identified"
        tests = [_number(row["t_value"], 4), _p_value(p), stars]
        rows.append(
            [
                row["term"],
                row["estimate"],
                row["std_error"],
                *tests,
                row["ci_lower"],
                row["ci_upper"],
            ]
        )
    return _table("", headings, rows)


def _statistics(reply: dict[str, Any]) -> list[str]:
    found, kind = reply["statistics"], reply["inference"]["standard_errors"]
    clusters = " and ".join(f"{count:,}" for count in reply["inference"]["clusters"])
    absorbed = ", ".join(f"{name} ({n:,} levels)" for name, n in reply.get("absorbed", {}).items())
    errors = "" if kind in ("classical", None) else kind + (clusters and f" ({clusters} clusters)")
    baselines = ", ".join(f"{name} = {level}" for name, level in reply.get("baselines", {}).items())
    shown = {name: _number(value) for name, value in found.items()}
    shown["f_p_value"] = _p_value(found.get("f_p_value"))
    shown["adjusted"] = (
        f", adjusted: {shown['adjusted_r_squared']}" if "f_statistic" in found else ""
    )
    dropped = f" ({found['n_dropped']:,} dropped)" if found["n_dropped"] else ""
    return [
        f"Rows: {found['n']:,}{dropped}" + (f", standard errors: {errors}" if errors else ""),
        *([printable(f"Baselines: {baselines}")] if baselines else []),
        *([printable(f"Absorbed: {absorbed}")] if absorbed else []),
        *([_penalty(reply["penalty"])] if "penalty" in reply else []),
        *([printable(_family(reply["family"]))] if "family" in reply else []),
        *(line.format_map(shown) for name, line in _STATISTICS.items() if name in found),
    ]


def _penalty(found: dict[str, Any]) -> str:
    path = found["path"]
    at = path["penalty"].index(found["value"])
    error = (
        f", cross-validated error: {_number(path['cv_error'][at])}" if "cv_error" in path else ""
    )
    return f"Penalty: {_number(found['value'])}, terms kept: {path['nonzero'][at]:,}{error}"


def _family(found: dict[str, str]) -> str:
    event = f", event: {found['event']}" if "event" in found else ""
    return f"Family: {found['name']}, link: {found['link']}{event}"


def _conditioning(found: dict[str, Any]) -> Text:
    numbers = (_number(found[f"{kind}condition_number"], 3) for kind in ("", "centered_"))
    return Text.assemble(
        "Conditioning: ",
        (found["status"].replace("_", " "), _VERDICTS[found["status"]]),
        f" (rank {found['rank']} of {found['columns']}, ",
        "condition number {}, centred {})".format(*numbers),
    )


def _sections(reply: dict[str, Any]) -> Iterable[Table | Text]:
    for name in _BY_ROW:
        if columns := reply.get(name):
            yield from _first_rows(name.capitalize(), columns)
    for name, title in _TITLES.items():
        if found := reply.get(name):
            yield _records(title, found if isinstance(found, list) else [found])
    if learnt := reply.get("learnt"):
        yield _records("Learnt from the data", [{"": call, **own} for call, own in learnt.items()])
    if found := reply.get("diagnostics"):
        rows: list[Sequence[Any]] = [("Durbin-Watson", found["durbin_watson"], "")]
        rows += [
            (name, *found[key].values())
            for name, key in (("Breusch-Pagan", "breusch_pagan"), ("Jarque-Bera", "jarque_bera"))
        ]
        rows += [(f"VIF of {term}", value, "") for term, value in found["vif"].items()]
        wide = (term for term in found["gvif"] if term not in found["vif"])
        rows += [(f"GVIF of {term}", found["gvif"][term], "") for term in wide]
        yield _table("Diagnostics", ["", "statistic", "p_value"], rows)
    for name in _MATRICES:
        if found := reply.get(name):
            names, matrix, *right = found.values()
            rows = [
                (term, *row, *side) for term, row, *side in zip(names, matrix, *right, strict=True)
            ]
            yield _table(
                name.replace("_", " ").capitalize(), ["", *names, *["X'y"] * len(right)], rows
            )
    if "model" in reply:
        yield Text("To save the model document, add --json.")


def _first_rows(title: str, columns: Mapping[str, Sequence[Any]]) -> Iterator[Table | Text]:
    count = len(next(iter(columns.values())))
    first = zip(range(_MOST_ROWS), *columns.values(), strict=False)
    yield _table(title, ["", *columns], first)
    if count > _MOST_ROWS:
        yield Text(f"… and {count - _MOST_ROWS:,} more rows. --json has them all.")


def _parts(reply: dict[str, Any]) -> Iterator[Any]:
    """What to print, with a blank line between each and the next."""
    for group in reply.get("groups") or reply.get("targets", ()):
        labels = group.get("key") or {"target": group["target"]}
        key = ", ".join(f"{name} = {_number(label)}" for name, label in labels.items())
        yield Text(printable(key), "bold underline")
        yield from (
            _parts(group["fit"]) if "fit" in group else [Text(printable(group["error"]["detail"]))]
        )
    if "coefficients" in reply:
        formula, equation = (printable(reply[name]) for name in ("formula", "equation"))
        yield Text.assemble((formula, "bold"), "\n", equation)
        yield _coefficients(reply)
        yield Text.assemble(
            "\n".join(_statistics(reply)), "\n", _conditioning(reply["conditioning"])
        )
    if "end_row" in reply:
        windows = {name: np.array(column).tolist() for name, column in windows_table(reply).items()}
        yield from _first_rows("Windows", windows)
    if columns := reply.get("columns"):
        yield _records("", columns)
    yield from _sections(reply)
    for warning in reply.get("warnings", ()):
        yield Text.assemble(
            (f"Warning ({warning['code']}): ", "yellow"), printable(warning["message"])
        )


def print_summary(reply: dict[str, Any], file: IO[str] | None = None) -> None:
    """Print a reply that has been through JSON, in colour if it goes to a terminal."""
    plain: dict[str, Any] = {"color_system": None, "force_jupyter": False} if file else {}
    console = Console(highlight=False, width=_WIDTH, file=file, **plain)
    for index, part in enumerate(_parts(reply)):
        if index:
            console.print()
        console.print(part)


def summary_text(reply: Mapping[str, Any]) -> str:
    """Return what `print_summary` would print, for a reply that may hold arrays."""
    text = io.StringIO()
    print_summary(orjson.loads(encode(reply)), text)
    return text.getvalue()
