"""Rows as the less common kinds of workbook. The same rows always give the same bytes."""

import io
import struct
import zipfile
from datetime import date
from xml.sax.saxutils import escape

import xlwt

_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return sink.getvalue()


def as_xls(rows):
    workbook, sink = xlwt.Workbook(), io.BytesIO()
    sheet, dated = workbook.add_sheet("data"), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                sheet.write(row, column, cell, *[dated] * isinstance(cell, date))
    workbook.save(sink)
    return sink.getvalue()


def as_ods(rows, spans=None):
    """`spans` says how many rows the cell at each (row, column) is merged over."""

    def cell(value, span):
        merged = f' table:number-rows-spanned="{span}"' if span else ""
        if value is None:
            return "<table:table-cell/>"
        if isinstance(value, str):
            text = f"<text:p>{escape(value)}</text:p>"
            return f'<table:table-cell office:value-type="string"{merged}>{text}</table:table-cell>'
        kind, field = ("date", "date-value") if isinstance(value, date) else ("float", "value")
        return f'<table:table-cell office:value-type="{kind}" office:{field}="{value}"{merged}/>'

    lines = "".join(
        "<table:table-row>"
        + "".join(cell(value, (spans or {}).get((row, at))) for at, value in enumerate(cells))
        + "</table:table-row>"
        for row, cells in enumerate(rows)
    )
    spaces = " ".join(f'xmlns:{name}="{_ODF}:{name}:1.0"' for name in ("office", "table", "text"))
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="data">{lines}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    return _zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{_ODF}:manifest:1.0"/>',
            "content.xml": content,
        }
    )


def _record(kind, content=b""):
    """Its type and its length have seven bits to a byte."""

    def varint(number):
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    return varint(kind) + varint(len(content)) + content


def _wide(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def as_xlsb(rows):
    """No library writes this format, so these are the fewest records that make a sheet."""
    sheet = _record(129) + _record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    sheet += _record(145)
    for row, cells in enumerate(rows):
        sheet += _record(0, struct.pack("<I", row) + bytes(13))
        for column, cell in enumerate(cells):
            place = struct.pack("<2I", column, 0)
            if isinstance(cell, str | date):
                sheet += _record(6, place + _wide(str(cell)))
            elif cell is not None:
                sheet += _record(5, place + struct.pack("<d", cell))
    sheets = _record(156, struct.pack("<2I", 0, 1) + _wide("rId1") + _wide("data"))
    link = (
        '<Relationships><Relationship Id="rId1" Type="{}/{}" Target="{}"/></Relationships>'.format
    )
    return _zipped(
        {
            "_rels/.rels": link(_RELATIONSHIPS, "officeDocument", "xl/workbook.bin"),
            "xl/workbook.bin": _record(131) + _record(143) + sheets + _record(144) + _record(132),
            "xl/_rels/workbook.bin.rels": link(
                _RELATIONSHIPS, "worksheet", "worksheets/sheet1.bin"
            ),
            "xl/worksheets/sheet1.bin": sheet + _record(146) + _record(130),
        }
    )
