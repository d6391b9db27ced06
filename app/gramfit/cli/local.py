"""Commands that fit or predict in this process, or on a Dask cluster."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import numpy as np
import orjson

from gramfit.arrays import Ints
from gramfit.cli.failure import fail, settings_or_exit
from gramfit.cli.flags import Pairs
from gramfit.cli.inputs import is_regular, open_input, progress
from gramfit.errors import GramfitError
from gramfit.media import HEAD_BYTES
from gramfit.readers.formats import File, file_of
from gramfit.readers.json.document import decode
from gramfit.readers.streams import seekable
from gramfit.runtime.limits import Limits
from gramfit.schemas.calls import PredictFileOptions
from gramfit.schemas.validation import options_from_query, validate
from gramfit.service import calls, incremental
from gramfit.service.fitting import encode
from gramfit.table import Block

# Limits on size protect a shared service. Here they hold only if they are set.
_UNLIMITED = {"max_body_bytes": 2**32 - 1, "max_stream_bytes": 2**62, "max_reply_values": 2**62}


def _limits() -> Limits:
    settings = settings_or_exit(port=0)  # which is not used, so its variable need not be valid
    lifted = {
        name: most for name, most in _UNLIMITED.items() if name not in settings.model_fields_set
    }
    return settings.limits._replace(**lifted)


def _file(path: str, charset: str | None, cleanup: ExitStack, twice: bool = False) -> File:
    stream = open_input(path)
    head = stream.peek(HEAD_BYTES)[:HEAD_BYTES]
    if is_regular(stream) and path != "-":
        stream.close()
        return file_of(path, "", head, partial(open_input, path))._replace(charset=charset)
    kept = cleanup.enter_context(stream)
    if not twice:
        return file_of(path, "", head, lambda: nullcontext(kept))._replace(charset=charset)
    spool = seekable(kept, cleanup)

    def rewound() -> Any:
        spool.seek(0)
        return nullcontext(spool)

    return file_of(path, "", head, rewound)._replace(charset=charset)


def fit(
    paths: Sequence[str], charset: str | None, pairs: Pairs, plot: Pairs | None
) -> tuple[bytes, bytes]:
    """The reply, and the picture if one is asked for."""
    limits = _limits()
    with ExitStack() as cleanup, progress(paths):
        files = [_file(path, charset, cleanup, plot is not None) for path in paths]

        def answer(call: calls.Call, given: Pairs) -> Any:
            query = options_from_query(given, call.options or call.request)
            return calls.answer_files(call, files, query, limits)

        document = encode(answer(calls.FIT, pairs))
        return document, b"" if plot is None else answer(calls.PLOT, pairs + plot).content


def fit_on_cluster(
    paths: Sequence[str], charset: str | None, pairs: Pairs, scheduler: str
) -> bytes:
    try:
        from gramfit.service import cluster
    except ModuleNotFoundError:
        fail("--scheduler needs Dask. Install gramfit with its extra: pip install '.[dask]'.")
    try:
        return encode(cluster.fit(scheduler, paths, charset, pairs, _limits()))
    except cluster.ClusterError as error:
        fail(str(error))


def predict(model_path: str, path: str, charset: str | None, pairs: Pairs) -> None:
    limits = _limits()
    with open_input(model_path) as stream:
        try:
            model = decode(stream.read(), ())
        except GramfitError:
            fail(f"{model_path} is not JSON. Give the model first, and then the rows.")
    # The whole reply of a fit will do as well.
    if isinstance(model, dict) and "coefficients" in model:
        model = model.get("model") or fail(f"{model_path} has no model. Fit with --include model.")
    options = validate(
        PredictFileOptions, {"model": model}, options_from_query(pairs, PredictFileOptions)
    )
    warned: set[str] = set()
    output = sys.stdout.buffer
    with ExitStack() as cleanup, progress([path]):
        replies = incremental.predict_file(options, _file(path, charset, cleanup), limits, cleanup)
        index = None
        for index, (block, reply) in enumerate(replies):
            columns: dict[str, Any] = {**reply["predictions"]}
            # Blank rows get no prediction, so the position alone would not do.
            if "line" in block.place(0):
                columns["line"] = _lines(block)
            if not index:
                output.write(",".join(columns).encode() + b"\n")
            output.write(_csv_rows(columns))
            for warning in reply["warnings"]:
                if warning["code"] not in warned:
                    warned.add(warning["code"])
                    print(f"gramfit: warning: {warning['message']}", file=sys.stderr)
        if index is None:
            fail(f"{path} has no rows to predict at.")


def _lines(block: Block) -> Ints:
    first, last = block.place(0)["line"], block.place(block.size - 1)["line"]
    if last - first + 1 == block.size:
        return np.arange(first, last + 1)
    return np.array([block.place(row)["line"] for row in range(block.size)])


def _csv_rows(columns: dict[str, Any]) -> bytes:
    """By way of JSON, whose writer is many times faster at floats than the csv module."""
    spelled = (
        orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        .replace(b"null", b"")
        .split(b",")
        for values in columns.values()
    )
    return b"\n".join(map(b",".join, zip(*spelled, strict=True))) + b"\n"
