"""Fresh random tables, and each format's bytes for them."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson
import polars as pl

from benchmarks.harness import RANDOM
from gramfit.media import MEDIA_TYPES

Columns = dict[str, Any]


def numeric(rows: int, features: int) -> Columns:
    x = RANDOM.normal(5, 2, (features, rows))
    y = 3 + RANDOM.uniform(-1, 1, features) @ x + RANDOM.normal(size=rows)
    return {**{f"x{index}": values for index, values in enumerate(x)}, "y": y}


def labels(rows: int, levels: int, prefix: str) -> list[str]:
    return [f"{prefix}{code}" for code in RANDOM.permutation(np.arange(rows) % levels)]


def mixed(rows: int, levels: int = 5) -> Columns:
    return numeric(rows, 3) | {
        "g": labels(rows, levels, "level"),
        "site": labels(rows, max(rows // 200, 20), "site"),
        "w": RANDOM.uniform(1, 2, rows),
    }


def as_json(**document: Any) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def _written(method: str, **options: Any) -> Callable[[Columns], bytes]:
    def write(columns: Columns) -> bytes:
        sink = io.BytesIO()
        getattr(pl.DataFrame(columns), method)(sink, **options)
        return sink.getvalue()

    return write


WRITERS: dict[str, Callable[[Columns], bytes]] = {
    "json": lambda columns: as_json(columns=columns),
    "csv": _written("write_csv"),
    "ndjson": _written("write_ndjson"),
    "arrow stream": _written("write_ipc_stream"),
    "arrow file": _written("write_ipc"),
    "parquet": _written("write_parquet"),
    "xlsx": _written("write_excel"),
}
TYPE_OF = {found: name for name, found in reversed(MEDIA_TYPES.items())}
TYPE_OF["xlsx"] = TYPE_OF["workbook"]
