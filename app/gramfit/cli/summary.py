"""A fit's reply as tables for a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gramfit.cli.failure import printable

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_VERDICTS = {"ok": "green", "ill_conditioned": "yellow", "rank_deficient": "red"}
_MOST_ROWS = 40


def _number(value: Any, digits: int = 6) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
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


def _coefficients(reply: dict[str, Any], confidence: float) -> Table:
    tail = 50 * (1 - confidence)
    headings = [
        "",
        "Estimate",
        "Std. error",
        "t value",
        "Pr(>|t|)",
        "",
        f"{tail:.6g}%",
        f"{100 - tail:.6g}%",
    ]
    rows = []
    for row in reply["coefficients"]:
        p = row["p_value"]
        stars = next((mark for level, mark in _STARS if p is not None and p < level), "")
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


def _statistics(found: dict[str, Any], errors: str) -> list[str]:
    shown = {name: _number(value) for name, value in found.items()}
    dropped = f" ({found['n_dropped']:,} dropped)" if found["n_dropped"] else ""
    return [
        f"Rows: {found['n']:,}{dropped}" + (f", standard errors: {errors}" if errors else ""),
        f"Residual standard error: {shown['residual_std_error']} on {shown['df_residual']} "
        "degrees of freedom",
        f"R-squared: {shown['r_squared']}, adjusted: {shown['adjusted_r_squared']}",
        f"F: {shown['f_statistic']}, p-value: {_p_value(found['f_p_value'])}",
        f"Log-likelihood: {shown['log_likelihood']}, AIC: {shown['aic']}, BIC: {shown['bic']}",
    ]


def _conditioning(found: dict[str, Any]) -> Text:
    numbers = (_number(found[f"{kind}condition_number"], 3) for kind in ("", "centered_"))
    return Text.assemble(
        "Conditioning: ",
        (found["status"].replace("_", " "), _VERDICTS[found["status"]]),
        f" (rank {found['rank']} of {found['columns']}, ",
        "condition number {}, centred {})".format(*numbers),
    )


def _sections(reply: dict[str, Any]) -> Iterable[Table | Text]:
    for name in ("predictions", "solutions", "residuals"):
        if columns := reply.get(name):
            rows = [(row, *cells) for row, cells in enumerate(zip(*columns.values(), strict=True))]
            yield _table(name.capitalize(), ["", *columns], rows[:_MOST_ROWS])
            if len(rows) > _MOST_ROWS:
                yield Text(f"… and {len(rows) - _MOST_ROWS:,} more rows. --json has them all.")
    if anova := reply.get("anova"):
        yield _table("Analysis of variance", list(anova[0]), [list(row.values()) for row in anova])
    if found := reply.get("diagnostics"):
        rows = [("Durbin-Watson", found["durbin_watson"], "")]
        rows += [
            (name, *found[key].values())
            for name, key in (("Breusch-Pagan", "breusch_pagan"), ("Jarque-Bera", "jarque_bera"))
        ]
        rows += [(f"VIF of {term}", value, "") for term, value in found["vif"].items()]
        yield _table("Diagnostics", ["", "statistic", "p_value"], rows)
    for name in ("covariance", "correlation", "normal_equations"):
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


def print_summary(reply: dict[str, Any], confidence: float, errors: str) -> None:
    # Wide, so that no number is ever cut to fit.
    console = Console(highlight=False, width=10_000)
    console.print(
        Text(printable(reply["formula"]), "bold"), Text(printable(reply["equation"])), "", sep="\n"
    )
    console.print(_coefficients(reply, confidence), "")
    console.print(Text("\n".join(_statistics(reply["statistics"], errors))))
    console.print(_conditioning(reply["conditioning"]))
    for section in _sections(reply):
        console.print("", section)
    for warning in reply["warnings"]:
        console.print(
            Text.assemble(
                "\n", (f"Warning ({warning['code']}): ", "yellow"), printable(warning["message"])
            )
        )
