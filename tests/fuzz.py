"""Coverage-guided fuzzing, by hand: `python -m tests.fuzz formula|readers SECONDS`. Needs atheris.

Anything but a reply or a refusal is a finding, and is saved in the working directory.
"""

import importlib
import inspect
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

APP = Path(__file__).parents[1] / "app"

# With bounds checked in the kernels, which must not go into the usual cache.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["GRAMFIT_CACHE_DIR"] = str(Path(tempfile.gettempdir(), "gramfit-fuzz"))


def instrument():
    """Kernels are not Python functions by now, and so are left as they are."""
    paths = [
        path
        for layer in ("design", "readers")
        for path in (APP / "gramfit" / layer).rglob("[a-z]*.py")
    ]
    for path in paths:
        module = importlib.import_module(".".join(path.relative_to(APP).with_suffix("").parts))
        classes = [found for found in vars(module).values() if inspect.isclass(found)]
        for owner in (module, *classes):
            for found in vars(owner).values():
                if inspect.isfunction(found) and found.__module__ == module.__name__:
                    atheris.instrument_func(found)


def formula_target():
    from tests.design.test_formulas import COLUMNS
    from tests.support.calls import fit

    def run(data):
        formula = data.decode(errors="ignore")
        fit(columns=COLUMNS, formula=formula, predict_at=COLUMNS, include=["model"])
        fit(columns=COLUMNS, formula=formula, include=["anova"])

    seeds = [
        "log(y) ~ a*g + poly(b, 2) - 1",
        "y ~ C(k, ref=9)/c + fourier(a, 7, 2) + I(a/b - pi)^2",
        "I(1/y) ~ (. - `unit price`)^2",
        "y ~ a | g + k^g | b ~ log(c) + C(k)",
    ]
    return run, [seed.encode() for seed in seeds]


def readers_target():
    from gramfit.readers import streams
    from tests.readers.test_csv import ORDINARY
    from tests.support.calls import fit_file
    from tests.support.tables import TABLE, WRITERS

    def run(data):
        streams.CHUNK_BYTES = 150 if len(data) % 2 else 2**22
        # A workbook is read by a library, in a process of its own.
        if not data.startswith((b"PK", b"\xd0\xcf")):
            fit_file(data, **({"formula": "y ~ day + C(shop)"} if len(data) % 3 else {}))

    small = {name: cells[:9] for name, cells in TABLE.items()}
    long_json = WRITERS["application/json"]({name: cells * 4 for name, cells in TABLE.items()})
    texts = [text if isinstance(text, bytes) else text.encode() for text in ORDINARY.values()]
    columns = b'{"x": [[1, null], [2, 3]], "y": [1, 2], "weights": ["1", 2]}'
    return run, [
        *(write(small) for write in WRITERS.values()),
        *(t[:400] for t in texts),
        long_json,
        columns,
    ]


def main(target, seconds):
    instrument()
    from gramfit.errors import GramfitError
    from gramfit.service.warm_up import warm_up

    warm_up()
    run, seeds = {"formula": formula_target, "readers": readers_target}[target]()

    def refused_or_fitted(data):
        with suppress(GramfitError):
            run(data)

    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds):
            Path(corpus, str(index)).write_bytes(seed)
        flags = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=3000"]
        atheris.Setup([sys.argv[0], corpus, *flags], refused_or_fitted)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
