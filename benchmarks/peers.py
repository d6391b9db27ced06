"""What a team would write instead, as FastAPI routes that take the same bodies as gramfit.

Each reply has `check`: a number that gramfit's reply must agree with.
"""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
import pandas as pd
import polars as pl
import polars_ds as pds
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from statsmodels.regression.rolling import RollingOLS

app = FastAPI()

_READERS: dict[str, Any] = {
    "csv": pl.read_csv,
    "x-ndjson": pl.read_ndjson,
    "stream": pl.read_ipc_stream,
    "file": pl.read_ipc,
    "parquet": pl.read_parquet,
    "sheet": pl.read_excel,
}
Cell = float | str | None


class Body(BaseModel):
    columns: dict[str, list[Cell]] | None = None
    rows: list[dict[str, Cell]] | None = None
    formula: str = ""
    standard_errors: str = "nonrobust"
    cluster: str | None = None
    lags: int | None = None
    weights: str | None = None
    include: list[str] = []
    predict_at: dict[str, list[Cell]] | None = None
    group_by: str = ""
    window: int = 0

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns or self.rows)


def _sent(**document: Any) -> Response:
    return Response(
        orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
    )


def _array(values: Any) -> np.ndarray:
    return np.ascontiguousarray(values)


def _inference(result: Any) -> dict[str, Any]:
    table = [
        result.params,
        result.bse,
        result.tvalues,
        result.pvalues,
        *np.asarray(result.conf_int()).T,
    ]
    overall = [result.rsquared, result.fvalue, result.f_pvalue, result.aic, result.condition_number]
    return {"table": _array(table), "overall": _array(overall)}


def _design(frame: pd.DataFrame) -> np.ndarray:
    return sm.add_constant(frame.filter(regex="^x").to_numpy(), has_constant="add")


@app.post("/statsmodels/fit")
def statsmodels_fit(body: Body) -> Response:
    frame = body.frame().dropna()
    if body.formula:
        model = smf.wls(body.formula, frame, weights=frame[body.weights] if body.weights else 1.0)
    else:
        model = sm.OLS(frame["y"].to_numpy(), _design(frame))
    keywords = {"groups": frame[body.cluster].factorize()[0]} if body.cluster else {}
    keywords |= {"maxlags": body.lags} if body.lags else {}
    result = model.fit(cov_type=body.standard_errors, cov_kwds=keywords, use_t=True)
    extras = {}
    if "residuals" in body.include:
        # In closed form: statsmodels' own externally studentized residuals refit once per row.
        leverage = (model.wexog * model.pinv_wexog.T).sum(axis=1)
        inner = result.wresid / np.sqrt(result.scale * (1 - leverage))
        outer = inner * np.sqrt((result.df_resid - 1) / (result.df_resid - inner**2))
        cooks = inner**2 * leverage / (1 - leverage) / len(result.params)
        extras["residuals"] = _array([result.fittedvalues, result.resid, leverage, cooks, outer])
    if body.predict_at:
        extras["predictions"] = _array(
            result.get_prediction(pd.DataFrame(body.predict_at)).summary_frame().T
        )
    return _sent(check=np.asarray(result.bse)[0], **_inference(result), **extras)


def _each_group(body: Body, groups: Iterable[tuple[Any, Any, Any]]) -> Response:
    fits = []
    for key, y, design in groups:
        result = sm.OLS(y, design).fit()
        fits.append({"key": key, **_inference(result)})
        if body.predict_at:
            at = np.column_stack([[1.0], *body.predict_at.values()])
            fits[-1]["predictions"] = _array(result.get_prediction(at).conf_int(obs=True))
    return _sent(check=fits[0]["table"][1, 0], groups=fits)


@app.post("/statsmodels/groups")
def statsmodels_groups(body: Body) -> Response:
    """The usual loop, over a data frame's groups."""
    frame = sm.add_constant(body.frame())
    terms = ["const", *frame.filter(regex="^x")]
    groups = frame.groupby(body.group_by, sort=False)
    return _each_group(body, ((key, rows["y"], rows[terms]) for key, rows in groups))


@app.post("/numpy/groups")
def array_groups(body: Body) -> Response:
    """The same loop, tuned to hand statsmodels nothing but arrays."""
    frame = body.frame()
    design, y = _design(frame), frame["y"].to_numpy()
    groups = frame.groupby(body.group_by, sort=False).indices
    return _each_group(body, ((key, y[rows], design[rows]) for key, rows in groups.items()))


@app.post("/statsmodels/rolling")
def statsmodels_rolling(body: Body) -> Response:
    frame = body.frame()
    result = RollingOLS(frame["y"].to_numpy(), _design(frame), body.window).fit()
    parts = {name: _array(getattr(result, name)) for name in ("params", "bse", "rsquared")}
    return _sent(check=parts["bse"][-1, 0], **parts)


async def _polars_frame(request: Request) -> tuple[pl.DataFrame, dict[str, Any]]:
    body, kind = (
        await request.body(),
        request.headers["content-type"].replace("/", ".").split(".")[-1],
    )
    if kind != "json":
        return _READERS[kind](io.BytesIO(body)), {}
    document = orjson.loads(body)
    return pl.DataFrame(document.get("columns") or document["rows"]), document


def _report(frame: pl.DataFrame) -> pl.Expr:
    features = [name for name in frame.columns if name.startswith("x")]
    return pds.lin_reg_report(*features, target="y", add_bias=True, null_policy="skip").alias("fit")


@app.post("/polars-ds/fit")
async def polars_fit(request: Request) -> Response:
    frame, _ = await _polars_frame(request)
    table = frame.select(_report(frame)).unnest("fit")
    return _sent(check=table["std_err"][-1], table=table.to_dict(as_series=False))


@app.post("/polars-ds/groups")
async def polars_groups(request: Request) -> Response:
    frame, document = await _polars_frame(request)
    by = document.get("group_by") or request.query_params["group_by"]
    fits = frame.group_by(by, maintain_order=True).agg(_report(frame)).to_dicts()
    return _sent(check=fits[0]["fit"][-1]["std_err"], groups=fits)


@app.post("/numpy/fit")
async def numpy_fit(request: Request) -> Response:
    columns = orjson.loads(await request.body())["columns"]
    y = np.array(columns.pop("y"))
    design = np.array([np.ones(len(y)), *columns.values()]).T
    return _sent(check=None, estimates=np.linalg.lstsq(design, y)[0])


@app.post("/receive/{call}")
async def receive(request: Request) -> Response:
    await request.body()
    return _sent(check=None)
