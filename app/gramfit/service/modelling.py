"""From options and a table's columns to the specification of a model.

Names alone decide which columns have to be looked at, and their kinds decide the rest. Callers
repeat themselves, so both steps are remembered.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from gramfit.design.formula.algebra import parse_formula
from gramfit.design.formula.expression import ROW, columns_in
from gramfit.design.formula.factors import check_degree
from gramfit.design.formula.hints import needs_backticks, with_pi_as_a_column
from gramfit.design.formula.weights import weights_among
from gramfit.design.model_options import ModelOptions
from gramfit.design.specification import Specification, check_width, specification_of, terms_of
from gramfit.design.terms import numeric_columns_of
from gramfit.errors import GramfitError, Notice, listed, quoted, unknown_column
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits
from gramfit.schemas.option_table import TableOptions
from gramfit.service.dataset import Dataset, Reserved, reserved_columns
from gramfit.table import Kind

# Names stay in caches and replies, once for each power and product.
LONGEST_NAME = 1000
_OF_SOME_CALLS = frozenset({"counts", "start", "family"})

Names = tuple[str, ...]
# With a notice of any columns that were left out.
Specified = tuple[Specification, Sequence[Notice]]


def specification_for(options: TableOptions, data: Dataset, limits: Limits) -> Specified:
    """Return the model that the options spell on this table."""
    names, weights = tuple(data.table.names), options.weights
    # A plain tuple, since this is only the key to what has been worked out before.
    asked: tuple[Any, ...] = (
        options.formula,
        options.target,
        tuple(options.features or ()),
        options.intercept,
        options.degree,
        options.curve,
        weights is not None,
        options.time_unit,
        (),
    )
    if not _OF_SOME_CALLS.isdisjoint(options.model_fields_set):
        asked += _further_options(options)
    reserved = reserved_columns(options)
    for option, name in reserved:
        if option in ("weights", "counts"):
            data.table.expect(name, Kind.NUMBER)
    columns, specify = _by_names(asked, names, data.predictors, data.hidden, reserved, limits)
    return specify(tuple(data.table.kinds(columns)))


def _further_options(options: Any) -> tuple[Any, ...]:
    """The rest of the fields of `ModelOptions`."""
    levels = () if getattr(options, "family", None) == "binomial" else None
    return options.counts is not None, (), tuple(getattr(options, "start", None) or ()), levels


@remembered(lambda _, fields, names, *rest: 8 * len("".join(names)) + 200 * len(names))
def _by_names(
    fields: tuple[Any, ...],
    names: Names,
    predictors: Names | None,
    hidden: Names,
    reserved: Reserved,
    limits: Limits,
) -> tuple[Names, Callable[[tuple[Kind, ...]], Specified]]:
    """The columns whose kinds are needed, and the way from those to the model."""
    asked = ModelOptions(*fields)
    taken, weighing = _taken(asked, names, predictors, hidden, reserved, limits)
    candidates = None  # what the features are to be picked from, if they were not named
    if asked.formula is not None:
        draft, columns = _with_formula(asked, asked.formula, names, taken, limits)
    else:
        check_degree(asked.degree, limits, "degree")
        if asked.target not in names:
            error = unknown_column(asked.target, names, option="target")
            error.detail += " Name the column to explain with target, or give a formula."
            raise error
        features = asked.features
        if features:
            _check_features(features, asked.target, names, limits)
        else:
            candidates = _others(names, {asked.target, *taken}, limits)
            features = tuple(n for n in candidates if predictors is None or n in predictors)
        draft, columns = asked._replace(features=features), (*features, asked.target)
    _check_lengths(columns)
    all_numeric = candidates is not None and predictors is not None
    by_kinds = partial(_by_kinds, draft, columns, candidates, all_numeric, weighing, limits)
    return columns, partial(_specified, by_kinds)


def _taken(
    asked: ModelOptions,
    names: Names,
    predictors: Names | None,
    hidden: Names,
    reserved: Reserved,
    limits: Limits,
) -> tuple[set[str], Names]:
    """The columns that are no default features, and those of them that only go into a weight."""
    taken, ordering, weighing = set(hidden), set[str](), set[str]()
    for option, name in reserved:
        if option == "weights" and name not in names:
            weighing = set(columns_in(weights_among(name, names, limits)))
        elif name not in names:
            raise unknown_column(name, names, option=option)
        else:
            (ordering if option == "order_by" else taken).add(name)
    formula = None if asked.formula is None else parse_formula(asked.formula, limits)
    left = set(names) - taken - set(formula.outcomes if formula else [asked.target])
    # In a table of a time or a dose and a target alone, that is also what explains it.
    if predictors is not None or not left - ordering - weighing:
        return taken, ()
    by_default = formula.has_dot if formula else not asked.features
    unnamed = (left & weighing).difference(formula.positions if formula else ())
    return taken | ordering | weighing, tuple(sorted(unnamed)) * by_default


@remembered(lambda _, by_kinds, kinds: 200 * len(kinds))
def _specified(
    by_kinds: Callable[[tuple[Kind, ...]], Specified], kinds: tuple[Kind, ...]
) -> Specified:
    """Keyed by the function's identity, which is quicker to hash than all that it was made of."""
    return by_kinds(kinds)


def _with_formula(
    asked: ModelOptions, text: str, names: Names, taken: Collection[str], limits: Limits
) -> tuple[ModelOptions, Names]:
    text = with_pi_as_a_column(text, limits) if "pi" in names else text
    formula, known = parse_formula(text, limits), set(names)
    for name, position in formula.positions.items():
        if name in known and name in asked.parameters:
            detail = f"{quoted(name)} is both a column and a parameter in start. Rename one."
            raise GramfitError("invalid_option", detail, option="start", column=name)
        if name not in known and name not in asked.parameters:
            unknown = unknown_column(name, names, option="formula", position=position)
            unknown.detail += " If it is a parameter, add it to start." * bool(asked.parameters)
            raise needs_backticks(text, position, names) or unknown
    others = (
        _others(names, {*formula.outcomes, *formula.barred, *taken}, limits)
        if formula.has_dot
        else ()
    )
    _check_lengths(others)
    draft = asked._replace(formula=text, target=formula.outcomes[0], features=others)
    terms = terms_of(formula, draft).terms
    if formula.left.op != "column":
        draft = draft._replace(target_levels=None)
    columns = numeric_columns_of(terms, formula.left)
    return draft, tuple(name for name in columns if not (formula.numbered and name == ROW))


def _others(names: Names, taken: Collection[str], limits: Limits) -> Names:
    others = tuple(name for name in names if name not in taken)
    # Some may be text that is then left out, but not reading thousands of them is worth more.
    check_width(len(others) // 2, limits, f"The data has {len(others):,} columns")
    return others


def _check_lengths(names: Names) -> None:
    if len(longest := max(names, key=len, default="")) > LONGEST_NAME:
        detail = f"The name of column {quoted(longest)} has over {LONGEST_NAME:,} characters."
        raise GramfitError("invalid_data", f"{detail} Shorten it.", column=longest)


def _check_features(features: Names, target: str, names: Names, limits: Limits) -> None:
    check_width(len(features), limits, f"features names {len(features):,} columns")
    known, seen = set(names), {target}
    for name in features:
        if name not in known:
            raise unknown_column(name, names, option="features")
        if name in seen:
            problem = "the target, so it cannot be a feature" if name == target else "listed twice"
            detail = f"{quoted(name)} is {problem}. Remove it."
            raise GramfitError("invalid_option", detail, option="features", column=name)
        seen.add(name)


def _by_kinds(
    draft: ModelOptions,
    columns: Names,
    candidates: Names | None,
    all_numeric: bool,
    weighing: Names,
    limits: Limits,
    found: tuple[Kind, ...],
) -> Specified:
    kinds, features, notices = dict(zip(columns, found, strict=True)), draft.features, []
    if candidates is not None:
        if not all_numeric:
            features = tuple(name for name in features if kinds[name] in (Kind.NUMBER, Kind.DATE))
        notices = _left_out(candidates, features, draft.target, all_numeric)
    elif draft.formula is not None:
        # Under the dot, an empty column would leave no row to fit.
        named, useless = parse_formula(draft.formula, limits).positions, (Kind.EMPTY, Kind.OTHER)
        ignored = [name for name in features if kinds.get(name) in useless and name not in named]
        features = tuple(name for name in features if name not in ignored)
        message = f"Columns {listed(ignored)} were left out: they hold no numbers, dates or text."
        notices = [Notice("column_ignored", message)] if ignored else []
    for name in set(draft.features).difference(features):
        del kinds[name]
    if kinds.get(draft.target) is not Kind.TEXT:
        draft = draft._replace(target_levels=None)
    for name, kind in kinds.items():
        # Anything else where only numbers can be is refused when it is read, with its cell named.
        numeric = (
            all_numeric or draft.curve != "linear" or (name == draft.target and not draft.formula)
        )
        numeric &= name != draft.target or draft.target_levels is None
        if kind in (Kind.EMPTY, Kind.OTHER) or (numeric and kind is Kind.TEXT):
            kinds[name] = Kind.NUMBER
    if weighing:
        message = (
            f"Columns {listed(weighing)} were left out, since weights uses them. To fit one too, "
            "name it in features or a formula."
        )
        notices.append(Notice("column_ignored", message))
    options = draft._replace(features=features, kinds=tuple(kinds.items()))
    return specification_of(options, limits), notices


def _left_out(candidates: Names, features: Names, target: str, all_numeric: bool) -> list[Notice]:
    used = set(features)
    ignored = [name for name in candidates if name not in used]
    reason = "points have only x and y" if all_numeric else "they hold no numbers or dates"
    if not features:
        aside = f" ({listed(ignored)} left out: {reason})" if ignored else ""
        detail = (
            f"There is no column to explain {quoted(target)} with{aside}. Add one, or name it in "
            "features."
        )
        raise GramfitError("invalid_data", detail, option="features")
    message = (
        f"Columns {listed(ignored)} were left out: {reason}. To use one, name it in features or a "
        "formula."
    )
    return [Notice("column_ignored", message)] if ignored else []
