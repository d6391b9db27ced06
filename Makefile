PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin

# Their requirements are not the service's, so they have an environment of their own.
TOOLS := $(VENV)/tools
KERNEL_TESTS := tests/solver tests/stats tests/readers tests/model \
	tests/service/test_groups.py tests/service/test_rolling.py

.PHONY: run test test-bounds clients manifests lint bench pins

run: $(VENV)/.installed
	$(BIN)/gramfit serve

test: $(VENV)/.installed-test
	$(BIN)/gramfit warm-up
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

# Compiled code does not check its indices, except here.
test-bounds: $(VENV)/.installed-test
	NUMBA_BOUNDSCHECK=1 GRAMFIT_CACHE_DIR=$(abspath $(VENV))/bounds-cache $(BIN)/pytest $(KERNEL_TESTS)

# Needs Node.js 26 and npm.
clients: $(VENV)/.installed-test $(TOOLS)/.installed
	$(BIN)/pytest tests/clients/generate_and_use.py

# The schemas come with the validator, so this needs no cluster. It only warns of an unknown kind.
manifests: $(TOOLS)/.installed
	$(TOOLS)/bin/kubernetes-validate --strict -k 1.30 -k 1.37 deploy/kubernetes.yaml 2>&1 \
		| awk '{ print } !/^INFO .* passed / { failed = 1 } END { exit failed || !NR }'

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

# The image's dependencies, and what Dask adds to them. Needs uv.
PIN := uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate \
	--upgrade --python-version $(PYTHON_VERSION) pyproject.toml
pins:
	$(PIN) -o requirements.txt
	$(PIN) --extra dask --constraints requirements.txt -o requirements-dask.txt \
		$$(sed -n 's/==.*//p' requirements.txt | sed 's/^/--no-emit-package /')

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

$(TOOLS)/.installed: requirements-tools.txt
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet -r $<
	touch $@
