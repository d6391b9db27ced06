"""One table, written in each format."""

import io
import json
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import xlsxwriter
from pyarrow import parquet

from tests.support.workbooks import as_ods, as_xls, as_xlsb

_RNG = np.random.default_rng(4)
ROWS = 30
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
TABLE = {
    "day": [date(2026, 1, 5) + timedelta(int(gap)) for gap in _RNG.permutation(90)[:ROWS]],
    "price": _RNG.uniform(900, 3000, ROWS).round(2).tolist(),
    "share": _RNG.uniform(0, 1, ROWS).round(2).tolist(),
    "shop": ["Zürich", "Genève", "Bern"] * (ROWS // 3),
    "y": _RNG.normal(0, 9, ROWS).round(1).tolist(),
}
TABLE["share"][7] = None
FORMULA = "y ~ day + price + share + shop"


def rows_of(table):
    return [list(row) for row in zip(*table.values(), strict=True)]


def records_of(table):
    return [
        {k: v for k, v in zip(table, row, strict=True) if v is not None} for row in rows_of(table)
    ]


def as_csv(table, separator=",", **spellings):
    def spelled(name, value):
        return "" if value is None else spellings.get(name, str)(value)

    rows = [map(spelled, table, row, strict=False) for row in rows_of(table)]
    return "".join(separator.join(row) + "\n" for row in [table, *rows])


def as_ndjson(table):
    return "".join(json.dumps(record, default=str) + "\n" for record in records_of(table))


def as_arrow(table, kind="stream", rows=None, **options):
    table, sink = pa.table(table), io.BytesIO()
    new = pa.ipc.new_stream if kind == "stream" else pa.ipc.new_file
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue()


def as_parquet(table, **options):
    sink = io.BytesIO()
    parquet.write_table(pa.table(table), sink, **options)
    return sink.getvalue()


def as_workbook(corner=(0, 0), **sheets):
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink, {"default_date_format": "dd/mm/yyyy"}) as workbook:
        # Left to the clock, the time of writing would change the file's bytes and its length.
        workbook.set_properties({"created": datetime(2026, 1, 1)})
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(corner[0] + index, corner[1], row)
    return sink.getvalue()


WRITERS = {
    "application/json": lambda table: json.dumps(records_of(table), default=str).encode(),
    "text/csv": lambda table: as_csv(table).encode(),
    "text/tab-separated-values": lambda table: as_csv(table, "\t").encode(),
    "application/x-ndjson": lambda table: as_ndjson(table).encode(),
    "application/vnd.apache.arrow.stream": lambda table: as_arrow(table, rows=7),
    "application/vnd.apache.arrow.file": lambda table: as_arrow(table, "file", compression="zstd"),
    "application/vnd.apache.parquet": lambda table: as_parquet(table, row_group_size=11),
    XLSX: lambda table: as_workbook(data=[list(table), *rows_of(table)]),
    "application/vnd.ms-excel": lambda table: as_xls([list(table), *rows_of(table)]),
    "application/vnd.ms-excel.sheet.binary.macroenabled.12": lambda table: as_xlsb(
        [list(table), *rows_of(table)]
    ),
    "application/vnd.oasis.opendocument.spreadsheet": lambda table: as_ods(
        [list(table), *rows_of(table)]
    ),
}


def numbers_of(reply):
    """A reply less its messages, which speak of lines for a file and of rows otherwise."""
    return {**reply, "warnings": [warning["code"] for warning in reply["warnings"]]}
