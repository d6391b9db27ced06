"""Replies as tables: predictions, windows and groups' coefficients, in CSV or Arrow."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from gramfit.runtime.job import reserve
from gramfit.schemas import reply

CSV, ARROW_STREAM = "text/csv", "application/vnd.apache.arrow.stream"
# Columns by name: arrays of numbers or flags, or lists of text. NaN and None are null.
Columns = Mapping[str, Any]

_IN_MEMORY = 48 * 2**20
_NUMBERS = tuple(reply.Coefficient.__annotations__)[1:]
# A spreadsheet would take such a cell for a formula, unless it is a number.
_LOOKS_LIKE_A_FORMULA = re.compile(r"[=@\t\r]|[-+](?![0-9.]+([eE][-+]?[0-9]+)?$)").match


def windows_table(document: Mapping[str, Any]) -> Columns:
    """Return a row for each window."""
    shape = (len(document["end_row"]), len(document["terms"]))
    table: dict[str, Any] = {"end_row": np.asarray(document["end_row"], np.int64)}
    if (ends := document.get("end")) is not None:
        table["end"] = (
            ends if len(ends) and isinstance(ends[0], str) else np.asarray(ends, np.float64)
        )
    table["rank"] = np.asarray(document["rank"], np.int64)
    table["r_squared"] = np.asarray(document["r_squared"], np.float64)
    for prefix, field in (("estimate", "estimates"), ("std_error", "std_errors")):
        values = np.asarray(document[field], np.float64).reshape(shape).T
        for term, column in zip(document["terms"], values, strict=True):
            table[_unused(f"{prefix}:{term}", table)] = column
    keys: dict[str, Any] = {}
    for name, labels in document.get("group", {}).items():
        keys[_unused(name, {**table, **keys})] = labels
    return keys | table


def targets_table(document: Mapping[str, Any]) -> Columns:
    """Return a row for each coefficient of each target, or one with the error of a target."""
    entries = document["targets"]
    return groups_table(
        {"groups": [{**each, "key": {"target": each["target"]}} for each in entries]}
    )


def groups_table(document: Mapping[str, Any]) -> Columns:
    """Return a row for each coefficient of each group, or one row for a group that has none."""
    rows = [
        (group, coefficient)
        for group in document["groups"]
        for coefficient in ("fit" in group and group["fit"]["coefficients"]) or [{}]
    ]
    fits = [group.get("fit") for group, _ in rows]
    own: dict[str, Any] = {
        "term": [coefficient.get("term") for _, coefficient in rows],
        **{name: np.array([c.get(name) for _, c in rows], np.float64) for name in _NUMBERS},
        **{
            name: np.array([fit and fit["statistics"].get(name) for fit in fits], np.float64)
            for name in ("n", "r_squared")
        },
        "warnings": [fit and (" ".join(codes_in(fit["warnings"])) or None) for fit in fits],
        "error": [group["error"]["detail"] if "error" in group else None for group, _ in rows],
    }
    table: dict[str, Any] = {}
    for name in rows[0][0]["key"]:
        table[_unused(name, {**own, **table})] = [group["key"][name] for group, _ in rows]
    return table | own


def codes_in(warnings: Iterable[reply.FitWarning]) -> list[str]:
    """Return the codes of some warnings, each once."""
    return list(dict.fromkeys(warning["code"] for warning in warnings))


def write_table(parts: Iterable[Columns], media_type: str, sink: IO[bytes]) -> None:
    """Write parts that have the same columns, one after another. There is at least one."""
    import pyarrow as pa
    from pyarrow import csv

    writer = None
    for part in parts:
        reserve("table part", 4 * sum(map(_bytes_of, part.values())))
        arrays = [_array(values, media_type == CSV) for values in part.values()]
        names = [_as_text(name) for name in part] if media_type == CSV else list(part)
        batch = pa.RecordBatch.from_arrays(arrays, names)
        if writer is None and media_type == CSV:
            sink.write(",".join(map(_in_quotes, names)).encode() + b"\n")
            writer = csv.CSVWriter(
                sink, batch.schema, write_options=csv.WriteOptions(include_header=False)
            )
        writer = writer or pa.ipc.new_stream(sink, batch.schema)
        writer.write_batch(batch)
    assert writer is not None
    writer.close()


def spooled_table(parts: Iterable[Columns], media_type: str) -> IO[bytes]:
    """Write a table to a file that moves to disk once it is long. The caller closes it."""
    sink = tempfile.SpooledTemporaryFile(_IN_MEMORY, prefix="gramfit-")  # noqa: SIM115
    try:
        write_table(_reserving(parts, sink), media_type, sink)
    except BaseException:
        sink.close()
        raise
    return sink


def _reserving(parts: Iterable[Columns], sink: IO[bytes]) -> Iterator[Columns]:
    for part in parts:
        reserve("table", min(sink.tell(), _IN_MEMORY))
        yield part


def _bytes_of(values: Any) -> int:
    """As text, which takes the most."""
    return 20 * len(values) + (
        sum(map(len, filter(None, values))) if isinstance(values, list) else 0
    )


def _array(values: Any, for_a_spreadsheet: bool) -> Any:
    import pyarrow as pa

    if isinstance(values, list):
        texts = [text and _as_text(text) for text in values] if for_a_spreadsheet else values
        return pa.array(texts, pa.string())
    is_sound = values.dtype.kind != "f" or np.isfinite(values).all()
    return pa.array(values, mask=None if is_sound else ~np.isfinite(values))


def _as_text(text: str) -> str:
    return f"'{text}" if _LOOKS_LIKE_A_FORMULA(text) else text


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if re.search('[",\r\n]', name) else name


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    while name in taken:
        name += "_"
    return name
