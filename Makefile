PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-ndif lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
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
