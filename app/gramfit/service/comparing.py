"""Several formulas side by side, each fitted on the rows that all of them can use."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from gramfit.design.costs import reserve_sums
from gramfit.design.formula.algebra import parse_formula
from gramfit.design.formula.expression import written
from gramfit.design.specification import Specification
from gramfit.errors import GramfitError, Notice, listed, quoted
from gramfit.model.design_data import DesignData, design_data
from gramfit.model.fit import Fit
from gramfit.model.nesting import added_f, is_nested
from gramfit.model.spool import Replayed
from gramfit.readers.source import ColumnsNamed
from gramfit.reporting.fit_reply import report
from gramfit.reporting.sections import validation_notices
from gramfit.reporting.warnings import dropped_notice, warnings_of
from gramfit.runtime.limits import Limits
from gramfit.schemas.call_replies import ComparedModel, CompareReply
from gramfit.schemas.estimator_table import refuse_bars
from gramfit.schemas.option_table import CompareOptions, FitOptions
from gramfit.schemas.options import conflict
from gramfit.service.dataset import Dataset, named_by_options
from gramfit.service.fitting import fitted, prepared
from gramfit.service.modelling import specification_for
from gramfit.service.plan import Plan, plan_of
from gramfit.stats.inference import f_p_value

# These are about the coefficients, which a comparison does not show.
_NOT_SHOWN = ("large_offset", "ill_conditioned")


@contextmanager
def _in_formula(index: int) -> Iterator[None]:
    try:
        yield
    except GramfitError as error:
        if error.place.get("option") == "formula":
            error.detail = f"In entry {index} of formulas: {error.detail}"
            error.at(option="formulas")
        raise


def columns_to_compare(options: CompareOptions, limits: Limits) -> ColumnsNamed:
    """Return what the request says of its table's columns, or refuse different left sides."""
    named, parsed = named_by_options(options, limits), []
    for index, text in enumerate(options.formulas):
        with _in_formula(index):
            parsed.append(parse_formula(text, limits))
        named += parsed[-1].positions
        if parsed[-1].left != parsed[0].left:
            first, other = (quoted(written(formula.left)) for formula in (parsed[0], parsed[-1]))
            detail = (
                f"Entries 0 and {index} of formulas explain {first} and {other}, so their "
                "likelihoods and errors cannot be compared. Give them the same left side."
            )
            raise conflict("formulas", detail)
    return ColumnsNamed(parsed[0].outcomes, frozenset(named), any(f.has_dot for f in parsed))


def compare(options: CompareOptions, dataset: Dataset, limits: Limits) -> CompareReply:
    """Answer /v1/compare."""
    plans, models, notices = _plans(options, dataset, limits), [], list[Notice]()
    before, not_nested, totals, work = None, [], set(), 0
    with ExitStack() as cleanup:
        # Even a table in memory would be converted again for each model.
        table = cleanup.enter_context(closing(Replayed(dataset.table)))

        def summed(spec: Specification) -> DesignData:
            return design_data(spec, table, plans[0].rules._replace(folds=None), limits, None)

        for index, plan in enumerate(plans):
            with _in_formula(index):
                plan, data = prepared(plan._replace(needs_rows=False), table, limits, cleanup)
                size = len(data.sums.layout.keys)
                reserve_sums(size, solves=2)  # the fit before is still held
                work += size**2 * (3 * size + data.tally.rows // 4)
                limits.check_work(work, "Compare fewer formulas.")
                fit, model = _compared(plan, data, index, notices)
                if before is not None:
                    nested = is_nested(before, fit, summed)
                    not_nested += [index] * (not nested)
                    model["f"] = f = added_f(before, fit) if nested else math.nan
                    added = len(fit.solution.kept) - len(before.solution.kept)
                    model["p_value"] = f_p_value(f, added, fit.df_residual)
            before = fit
            totals.add((plan.spec.offset, fit.solution.squares.spans_constant))
            models.append(model)
    if not_nested:
        message = (
            f"f and p_value are null in entries {listed(not_nested)}, where the model before is "
            "not nested. Compare those by aic, bic or cv_rmse, or list the smaller model first."
        )
        notices.append(Notice("undefined", message))
    if len(totals) > 1:
        message = (
            "The models' R² are shares of different totals, since they differ in their offsets or "
            "in having a constant. Compare them by aic, bic or cv_rmse."
        )
        notices.append(Notice("not_comparable", message))
    dropped = [dropped_notice(data.tally)] if data.tally.dropped else []
    ignored = [notice for plan in plans for notice in plan.notices]
    return {"models": models, "warnings": warnings_of([*ignored, *dropped, *notices])}


def _plans(options: CompareOptions, dataset: Dataset, limits: Limits) -> list[Plan]:
    """Each reads the columns of them all, so that all have the same rows."""
    given: dict[str, Any] = {
        n: getattr(options, n) for n in options.model_fields_set - {"formulas"}
    }
    plans = []
    for index, formula in enumerate(options.formulas):
        own = FitOptions.model_construct(**given, formula=formula, include=("cross_validation",))
        with _in_formula(index):
            spec, notices = specification_for(own, dataset, limits)
            refuse_bars(spec, "Write each effect as a term with C(), or fit each model by itself.")
            plans.append(plan_of(spec, notices, own, dataset.table.names, limits))
    specs = [plan.spec for plan in plans]
    numbers = dict.fromkeys(name for spec in specs for name in spec.numeric if name in spec.columns)
    labels = dict.fromkeys(name for spec in specs for name in spec.labelled)
    rules = plans[0].rules._replace(shared_numbers=tuple(numbers), shared_labels=tuple(labels))
    return [plan._replace(rules=rules) for plan in plans]


def _compared(
    plan: Plan, data: DesignData, index: int, notices: list[Notice]
) -> tuple[Fit, ComparedModel]:
    result, own = fitted(plan, data), list[Notice]()
    assert result.validation is not None
    statistics = report(result, plan.confidence, own)["statistics"]
    notices += [
        Notice(code, f"In model {index}: {message}")
        for code, message in (*own, *validation_notices(result.validation))
        # The overall F is not shown either.
        if code not in _NOT_SHOWN and not message.startswith("F is null")
    ]
    return result.fit, {
        "formula": plan.spec.formula,
        "n": result.fit.moments.rows,
        "rank": len(result.fit.solution.kept),
        "r_squared": statistics["r_squared"],
        "adjusted_r_squared": statistics["adjusted_r_squared"],
        "aic": statistics["aic"],
        "bic": statistics["bic"],
        "cv_rmse": result.validation.rmse,
    }
