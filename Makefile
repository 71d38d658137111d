PYTHON ?= python3
BIN := .venv/bin
# Tests are bound by compilation, so they run in processes of one BLAS thread each.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses=8 --dist=loadfile

.PHONY: demo test test-slow lint docs

demo: .venv/installed
	$(BIN)/shiftax

test: .venv/installed
	$(PYTEST) -m "not slow"

test-slow: .venv/installed
	$(PYTEST) -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
