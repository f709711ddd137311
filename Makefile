PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed
DEVELOPING := .venv/developing

# Or each command, and each that a test starts, would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

$(DEVELOPING): $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/seatrial demo

test: $(DEVELOPING)
	$(BIN)/pytest --numprocesses auto -m 'not slow'

test-slow: $(DEVELOPING)
	$(BIN)/pytest -m slow

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ARGS='--size small compare'
bench: $(DEVELOPING)
	$(BIN)/python -m benchmarks $(ARGS)
