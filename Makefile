PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint test-slow test-containers test-cluster

demo: $(VENV)/.base ## The whole 115-generation job, with the live clock 50 times as fast
	$(BIN)/palpilot run --speed 50

test: $(VENV)/.dev
	$(BIN)/python -m compileall -q agent arena learner palpilot protocol
	$(BIN)/palpilot duel expert sel --trials 2 >/dev/null # compile once, for all the tests
	$(BIN)/pytest -n auto --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: $(VENV)/.dev
	$(BIN)/pytest -n auto --dist worksteal -m slow

test-containers: $(VENV)/.dev ## Needs a Docker engine and Compose v2
	$(BIN)/pytest -m containers tests/containers

test-cluster: $(VENV)/.dev $(VENV)/.ray ## Starts a local Ray cluster
	$(BIN)/pytest -m cluster

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
