PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: install demo test test-slow test-lowest lint docs

install: .venv/.product

.venv/.product: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) -e .
	touch $@

.venv/.tools: .venv/.product
	$(PIP) -e '.[test,lint]'
	touch $@

demo: .venv/.product
	$(BIN)/stayrank demo

test: .venv/.tools
	$(BIN)/python -m compileall -q stayrank flows schemas tasks
	$(BIN)/python -m pytest -n 2 --dist loadgroup

test-slow: .venv/.tools
	$(BIN)/python -m pytest -m slow

test-lowest: .venv/.tools
	$(PIP) uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct -e '.[test]'
	build/lowest/bin/python -m pytest -n 2 --dist loadgroup

docs: .venv/.product
	$(BIN)/python -m docs.generate

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
