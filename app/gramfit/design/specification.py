"""The specification of a model: what is fitted, apart from any data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gramfit.design.binding import bound, kinds_of
from gramfit.design.formula.algebra import Expanded, Formula, expanded, parse_formula
from gramfit.design.formula.bars import Effect
from gramfit.design.formula.derivatives import data_in
from gramfit.design.formula.expression import (
    ROW,
    Expression,
    column,
    columns_in,
    formula_name,
    nodes,
    written,
)
from gramfit.design.formula.factors import check_degree
from gramfit.design.formula.inversion import is_invertible
from gramfit.design.model_options import ModelOptions
from gramfit.design.nonlinear import CURVES, function_of, function_of_one, linearised_terms
from gramfit.design.terms import (
    Factor,
    Monomial,
    Part,
    Term,
    bare_column,
    coded_terms,
    numeric_columns_of,
    numeric_factor,
    power_part,
    predictors_of,
    terms_bytes,
)
from gramfit.errors import GramfitError, listed
from gramfit.runtime.caches import remembered
from gramfit.runtime.limits import Limits
from gramfit.table import Kind


@dataclass(frozen=True, eq=False)
class Specification:
    """A model's terms and variables.

    It is hashed by identity, which makes it a cheap key for what is derived from it.
    """

    options: ModelOptions
    formula: str
    left: Expression  # as it was written
    offset: Expression | None
    target: Expression  # what least squares fits: the left side less the offset
    intercept: bool
    terms: tuple[Term, ...]
    inputs: tuple[str, ...]  # the predictor columns
    outcomes: tuple[str, ...]  # the left side's columns
    numeric_inputs: tuple[str, ...]
    numeric: tuple[str, ...]  # those, and then any other of `outcomes` that is read as numbers
    labelled: tuple[str, ...]  # the columns that are read as labels
    dates: frozenset[str]
    categories: tuple[Factor, ...]
    # Each of `numeric`, then whatever is computed from them, with its index.
    variables: Mapping[Expression, int]
    invertible: bool  # predictions can be mapped back from the left side to its one column
    numbered: bool = False  # it uses row()
    learnt: tuple[Expression, ...] = ()  # the calls whose constants have come from the data
    lessons: tuple[Expression, ...] = ()  # those that are next. It cannot be fitted until none is
    function: Expression | None = None  # the right side, if it is nonlinear
    estimates: tuple[float, ...] = ()  # of its parameters, once it has been fitted
    effects: tuple[Effect, ...] = ()  # to be absorbed
    instrumented: int = 0  # how many of the last terms are
    instruments: tuple[Term, ...] = ()  # other than the terms themselves

    @property
    def absorbed(self) -> list[str]:
        """Return the columns of the effects."""
        return [*dict.fromkeys(name for effect in self.effects for name in effect)]

    @property
    def summed_terms(self) -> tuple[Term, ...]:
        """Return every term whose products are summed."""
        return self.terms + self.instruments

    @cached_property
    def first_stage(self) -> Specification:
        """Return the model that has the instruments in place of the instrumented terms."""
        terms = self.terms[: -self.instrumented] + self.instruments
        return replace(self, terms=terms, instrumented=0, instruments=())

    @property
    def has_weights(self) -> bool:
        """Say whether the sums are weighted, as counts also make them."""
        return self.options.weighted or self.options.counted

    @property
    def parameters(self) -> tuple[str, ...]:
        """Return the names of a nonlinear model's parameters, which are its terms."""
        return tuple(term.name for term in self.terms) if self.function else ()

    @property
    def columns(self) -> list[str]:
        """Return the table's columns that a fitted row must have."""
        instruments = predictors_of([term.factors for term in self.instruments])
        names = dict.fromkeys([*self.inputs, *instruments, *self.outcomes])
        return [name for name in names if not (self.numbered and name == ROW)]

    def monomial(self, parts: Sequence[Part]) -> Monomial:
        """Return the product of some design columns, as indices of variables."""
        powers = (power for part in parts for power in part.powers)
        return tuple(sorted(self.variables[base] for base, power in powers for _ in range(power)))


@remembered(lambda spec, *_: 2 * terms_bytes([term.factors for term in spec.terms]))
def specification_of(options: ModelOptions, limits: Limits) -> Specification:
    """Return the model that the options spell."""
    if options.formula is None:
        return _from_features(options, limits)
    formula = parse_formula(options.formula, limits)
    spec = specified(options, options.formula.strip(), formula.left, terms_of(formula, options))
    return replace(spec, numbered=True) if formula.numbered else spec


def terms_of(formula: Formula, options: ModelOptions) -> Expanded:
    """Return a formula's terms, which for a nonlinear one are its slopes."""
    if not options.parameters:
        return expanded(formula, options.features, options.time_unit)
    if formula.barred:
        detail = "A nonlinear fit has no absorbed effects or instruments. Drop start or the |."
        raise GramfitError("invalid_option", detail, option="start")
    function = function_of(formula.right, options.parameters)
    return Expanded(False, linearised_terms(function, formula.left, options.parameters))


def check_width(columns: int, limits: Limits, what: str) -> None:
    """Refuse a model of too many columns."""
    if columns > limits.max_columns:
        remedy = "Choose fewer with features, or lower the degree."
        raise limits.exceeded("max_columns", what, remedy)


def term_names(spec: Specification) -> list[str]:
    """Name each term. Those that would share a name, as x and C(x) would, go by their spelling."""

    def spelled(factor: Factor) -> str:
        name = bare_column(factor) if factor.parts else factor.column
        if name is None or factor.function:
            return factor.name
        return f"C({formula_name(name)})" if factor.declared else formula_name(name)

    counts = Counter(term.name for term in spec.terms)
    return [
        term.name if counts[term.name] == 1 else ":".join(map(spelled, term.factors))
        for term in spec.terms
    ]


def _from_features(options: ModelOptions, limits: Limits) -> Specification:
    """The model that `target`, `features`, `intercept`, `degree` and `curve` spell."""
    check_degree(options.degree, limits, "degree")
    kinds, curve = dict(options.kinds), options.curve
    degrees = {name: 1 if kinds[name] is Kind.TEXT else options.degree for name in options.features}
    width = options.intercept + sum(degrees.values())
    check_width(width, limits, f"The model needs {width:,} columns")
    if curve != "linear" and len(degrees) != 1:
        detail = (
            f"A curve has one feature, and there are {listed(list(degrees))}. Choose one with "
            "features."
        )
        raise GramfitError("invalid_option", detail, option="curve")
    target = column(options.target)
    if curve in CURVES:
        text, parameters = CURVES[curve]
        function = function_of_one(text, parameters, options.features[0])
        slopes = linearised_terms(function, Expression("number"), parameters)
        formula = f"{written(target)} ~ {written(function)}"
        return specified(options, formula, target, Expanded(False, slopes))
    if curve in ("exponential", "power"):
        target = Expression("log", (target,))
    terms, spelled = [], [] if options.intercept else ["0"]
    for name, degree in degrees.items():
        base = column(name)
        if curve in ("power", "logarithmic"):
            base = Expression("log", (base,))
        for power in range(1, degree + 1):
            terms.append((numeric_factor(power_part(base, power)),))
            spelled.append(written(base) + (f"^{power}" if power > 1 else ""))
    formula = f"{written(target)} ~ {' + '.join(spelled)}"
    return specified(options, formula, target, Expanded(options.intercept, terms))


def specified(
    options: ModelOptions, formula: str, left: Expression, right: Expanded
) -> Specification:
    """Return the model of some terms, among which there may be offsets."""
    kinds, intercept = kinds_of(options), right.intercept
    left, everything, learnt, lessons = bound(options, left, right.terms)
    terms = [term for term in everything if not term[0].offset]
    own = len(terms) - right.instruments
    first_stage = terms[: own - right.instrumented] + terms[own:] if right.instruments else []
    absorbed = [name for effect in right.effects for name in effect]
    offsets = [term[0].parts[0].powers[0][0] for term in everything if term[0].offset]
    target, offset = left, None
    if offsets:
        offset = (
            Expression("sum", tuple(offsets), "+" * len(offsets)) if offsets[1:] else offsets[0]
        )
        target = Expression("sum", (left, offset), "+-")
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    categories = [factor for factor in factors if not factor.parts]
    bases = [base for factor in factors for part in factor.parts for base, _ in part.powers]
    bases += [target] if offset is None else [left, offset, target]
    function = offset.args[0] if offset is not None and offset.op == "curve" else None
    bases[:0] = data_in(function) if function else ()
    leaves = {(node.op, node.text): None for base in bases for node in nodes(base)}
    compared = [name for op, name in leaves if op == "label"]
    numeric = [
        name
        for name in numeric_columns_of(everything, left)
        if name not in compared or ("column", name) in leaves
    ]
    inputs = dict.fromkeys(
        [*predictors_of(everything[: len(everything) - right.instruments]), *absorbed]
    )
    if right.instruments:
        numeric.sort(key=lambda name: name not in inputs)
    variables = dict.fromkeys([*map(column, numeric), *bases])
    return Specification(
        options=options,
        formula=formula,
        left=left,
        offset=offset,
        target=target,
        intercept=intercept,
        terms=coded_terms(terms[:own], intercept),
        inputs=tuple(inputs),
        outcomes=tuple(columns_in(left)),
        numeric_inputs=tuple(name for name in numeric if name in inputs),
        numeric=tuple(numeric),
        labelled=tuple(
            dict.fromkeys([*(f.column for f in categories if not f.dated), *compared, *absorbed])
        ),
        dates=frozenset(name for name in numeric if kinds[name] is Kind.DATE),
        categories=tuple(categories),
        variables={expression: index for index, expression in enumerate(variables)},
        invertible=is_invertible(left),
        learnt=learnt,
        lessons=lessons,
        function=function,
        effects=right.effects,
        instrumented=right.instrumented,
        instruments=coded_terms(first_stage, intercept)[own - right.instrumented :],
    )
