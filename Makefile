PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
DEVELOPING := .venv/developing
LOWEST := .venv-lowest

.PHONY: demo test test-slow test-lowest lint bench

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

$(DEVELOPING): $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(LOWEST)/installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/constraints.txt --editable '.[test]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/seatrial demo

test: $(DEVELOPING)
	$(BIN)/pytest --numprocesses auto -m 'not slow'

test-slow: $(DEVELOPING)
	$(BIN)/pytest -m slow

# Every direct dependency at its lowest declared version. Compiled code stays apart from that of .venv.
test-lowest: export NUMBA_CACHE_DIR := $(abspath $(LOWEST))/compiled
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/seatrial --help > /dev/null
	$(LOWEST)/bin/pytest --numprocesses auto --disable-warnings -m 'not slow and not browser and not slurm' $(ARGS)

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ARGS='--size small compare'
bench: $(DEVELOPING)
	$(BIN)/python -m benchmarks $(ARGS)
