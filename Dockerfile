# The default target is the service. `--target dask` adds Dask to it.
# The base is any Debian-like image with Python 3.14 as python3, and its venv module.
ARG BASE_IMAGE=python:3.14-slim-trixie

# hadolint ignore=DL3006
FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_PYTHON=/opt/gramfit/bin/python \
    GRAMFIT_CACHE_DIR=/opt/gramfit/cache
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends binutils \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv --without-pip /opt/gramfit \
    && env -u PIP_PYTHON python3 -m venv /opt/installer
WORKDIR /source
COPY requirements.txt ./
# Tests, headers, Arrow's network clients and symbol tables are a quarter of what the libraries install.
# hadolint ignore=DL3003
RUN /opt/installer/bin/pip install --no-compile --require-hashes -r requirements.txt \
    && cd /opt/gramfit/lib/python3*/site-packages \
    && find . -type d -name tests -prune -exec rm -r {} + \
    && rm -r pyarrow/include pyarrow/src pyarrow/*flight* \
        pyarrow/libarrow_s3* pyarrow/libarrow_gcs* pyarrow/libarrow_azure* \
    && find llvmlite pyarrow uvloop fontTools simdjson csimdjson* -type f -name '*.so*' \
        -exec strip --strip-unneeded {} + \
    && /opt/gramfit/bin/python -m compileall -q -j 0 . \
    && /opt/gramfit/bin/python -c \
        "import matplotlib.figure, pyarrow.compute, pyarrow.csv, pyarrow.parquet, simdjson, uvloop"
COPY pyproject.toml README.md ./
COPY app app
RUN /opt/installer/bin/pip install --no-deps . \
    && /opt/gramfit/bin/gramfit warm-up --portable \
    && chmod -R a+rX /opt/gramfit/cache

FROM build AS build-dask
COPY requirements-dask.txt ./
RUN /opt/installer/bin/pip install --no-deps --require-hashes -r requirements-dask.txt

# hadolint ignore=DL3006
FROM ${BASE_IMAGE} AS runtime
# Python's own images come without bytecode, which a read-only service would compile at each start.
RUN python3 -c "import compileall, re, sysconfig; \
compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, rx=re.compile('/(site-packages|idlelib|tests?)/'))"
# No GRAMFIT_PORT here, since it would win over a platform's PORT.
ENV PATH=/opt/gramfit/bin:$PATH \
    GRAMFIT_CACHE_DIR=/opt/gramfit/cache \
    GRAMFIT_HOST=0.0.0.0
USER 10001:10001
EXPOSE 8000
# A processor that is of no known class compiles the kernels at each start.
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s CMD ["python3", "-c", \
    "import http.client as h, os; p = next(p for p in (os.getenv('GRAMFIT_PORT', ''), os.getenv('PORT', ''), '8000') if p.isdigit()); c = h.HTTPConnection('127.0.0.1', int(p)); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["gramfit"]
CMD ["serve"]

FROM runtime AS dask
COPY --from=build-dask /opt/gramfit /opt/gramfit

FROM runtime AS service
COPY --from=build /opt/gramfit /opt/gramfit
