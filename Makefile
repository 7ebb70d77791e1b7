PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: demo dev test lint bench constraints

# Both read the catalog.yaml beside this file, whatever the shell names.
demo dev: export DATAFORM_CATALOG_CONFIG := $(CURDIR)/catalog.yaml
demo dev: export DAGSTER_HOME := $(CURDIR)

demo: .venv/installed
	$(BIN)/python -m dataform_catalog.orchestration.materialize
	@$(BIN)/python scripts/show_demo_catalog.py
	$(BIN)/dataform-catalog impact bigquery-public-data.thelook_ecommerce.users.email
	$(BIN)/dataform-catalog explore --output catalog.html

dev: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" dagster dev

test: .venv/installed-dev
	scripts/install-test-programs
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(PIP) --editable '.[bench]'
	$(BIN)/python -m dataform_catalog_tests.benchmarks.lineage
	$(BIN)/python -m dataform_catalog_tests.benchmarks.gate
	$(BIN)/python -m dataform_catalog_tests.benchmarks.sync
	$(BIN)/python -m dataform_catalog_tests.benchmarks.history
	$(BIN)/python -m dataform_catalog_tests.benchmarks.backfill
	$(BIN)/python -m dataform_catalog_tests.benchmarks.sensor

constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch .venv/installed $@
