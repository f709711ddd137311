PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed
DEVELOPING := .venv/developing
# Each worker takes one stretch of the tests, so that few fixtures are made twice.
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal

# Or each command, and each that a test starts, would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(INSTALLED): PACKAGE := .
$(DEVELOPING): PACKAGE := .[dev]

# pip would make the bytecode on one core, and of the libraries' own tests too.
$(INSTALLED) $(DEVELOPING): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '$(PACKAGE)'
	$(BIN)/python -m compileall -qq -j 0 -x '/(tests|mypy|mypyc)/' .venv/lib src || true
	touch $@

demo: $(INSTALLED)
	$(BIN)/seatrial demo

test: $(DEVELOPING)
	$(PYTEST) -m 'not slow'

test-slow: $(DEVELOPING)
	$(PYTEST) -m slow

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ARGS='--size small compare'
bench: $(DEVELOPING)
	$(BIN)/python -m benchmarks $(ARGS)
