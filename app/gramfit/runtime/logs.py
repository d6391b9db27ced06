"""Log lines: one JSON object each, with nothing in it that a caller sent but a request's id."""

import logging
import traceback
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

import orjson


def line_of(level: str, message: str, **fields: Any) -> bytes:
    """Return one line of the log, as JSON."""
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    return orjson.dumps(line, option=orjson.OPT_UTC_Z)


class JsonFormatter(logging.Formatter):
    """Writes the libraries' records as the service's own lines."""

    def format(self, record: logging.LogRecord) -> str:
        """Return a record as one line of JSON."""
        fields: dict[str, Any] = {"process": record.process}
        if request_id := getattr(record, "request_id", None):
            fields["request_id"] = request_id
        if record.exc_info and (kind := record.exc_info[0]):
            # Not the exception's own text, which may quote a cell.
            frames = traceback.extract_tb(record.exc_info[2])
            fields["error"] = kind.__name__
            fields["stack"] = [f"{PurePath(f.filename).name}:{f.lineno} {f.name}" for f in frames]
        message = record.getMessage().strip().encode(errors="replace").decode()
        return line_of(record.levelname.lower(), message, **fields).decode()


def configuration(level: str) -> dict[str, Any]:
    """Other libraries stay silent: some quote the input that they complain of."""
    own = {"handlers": ["json"], "level": level.upper(), "propagate": False}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {
            "json": {"class": "logging.StreamHandler", "formatter": "json"},
            "none": {"class": "logging.NullHandler"},
        },
        "root": {"handlers": ["none"]},
        "loggers": {"uvicorn": own, "gramfit": own},
    }
