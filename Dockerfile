# Any Debian-like image with Python 3.11 to 3.13 as python3, and its venv module.
ARG BASE_IMAGE=python:3.13-slim-bookworm

# hadolint ignore=DL3006
FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 GRAMFIT_CACHE_DIR=/opt/gramfit/cache
WORKDIR /source
COPY requirements.txt ./
RUN python3 -m venv /opt/gramfit \
    && /opt/gramfit/bin/pip install --require-hashes -r requirements.txt
COPY pyproject.toml README.md ./
COPY app app
RUN /opt/gramfit/bin/pip install --no-deps . \
    && /opt/gramfit/bin/gramfit warm-up \
    && chmod -R a+rX /opt/gramfit/cache

# hadolint ignore=DL3006
FROM ${BASE_IMAGE}
COPY --from=build /opt/gramfit /opt/gramfit
ENV PATH=/opt/gramfit/bin:$PATH \
    GRAMFIT_CACHE_DIR=/opt/gramfit/cache \
    GRAMFIT_HOST=0.0.0.0 \
    GRAMFIT_PORT=8000
USER 10001:10001
EXPOSE 8000
# On another kind of processor than the build's, the kernels are compiled again at the start.
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s CMD ["python3", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['GRAMFIT_PORT'])); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["gramfit"]
CMD ["serve"]
