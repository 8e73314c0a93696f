PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOCK := uv pip compile --quiet --universal --generate-hashes --python-version 3.11

.PHONY: demo test test-pure check format chaos bench generate lock

demo: $(VENV)/.installed
	@$(BIN)/usher demo $(ARGS)

test: $(VENV)/.installed
	$(BIN)/pytest -m "not long" -n 2 --dist loadfile $(ARGS)

test-pure: $(VENV)/.installed
	$(BIN)/pytest tests/pure $(ARGS)

chaos: $(VENV)/.installed
	$(BIN)/pytest -m long -s $(ARGS)

bench: $(VENV)/.installed
	$(BIN)/python -m bench $(ARGS)

# In this order: the chart carries the dashboards and alerts. Tests fail if what is committed differs.
generate: $(VENV)/.installed
	$(BIN)/python grafana/generate.py
	$(BIN)/python deploy/generate.py

check: $(VENV)/.installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	! grep -n '://' requirements*.txt deploy/*requirements.txt

format: $(VENV)/.installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Needs uv. requirements.txt goes into the image; requirements-dev.txt into the virtual environment.
lock:
	$(LOCK) pyproject.toml -o requirements.txt
	$(LOCK) pyproject.toml --all-extras -o requirements-dev.txt
	$(LOCK) deploy/build-requirements.in -c requirements-dev.txt -o deploy/build-requirements.txt

$(VENV)/.installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --disable-pip-version-check --require-hashes --no-deps -r requirements-dev.txt
	$(BIN)/python -m pip install --disable-pip-version-check --quiet --no-deps --no-build-isolation --editable .
	touch $@
