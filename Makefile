PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-ndif lint bench

install: .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/steer run quickstart -o runs/quickstart

test: install
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

test-ndif: install
	tests/ndif/run

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/peers -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.speed
