PYTHON ?= python3.11
BIN := .venv/bin
READY := .venv/.ready
COMPILE := uv pip compile pyproject.toml --quiet --universal --no-header --no-annotate --python-version 3.11

.PHONY: demo test test-slow lint bench ui setup lock

demo: $(READY)
	$(BIN)/shiftcal run

test: $(READY)
	$(BIN)/pytest

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/pip install --quiet --no-deps -r benchmarks/requirements.lock
	$(BIN)/python benchmarks/run.py $(if $(GPU),--gpu)
	$(BIN)/python benchmarks/commands.py

ui: $(READY)
	$(BIN)/mlflow ui

setup: $(READY)

# MLflow has no settings file, so a .pth file turns its telemetry off for every program in this environment.
$(READY): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-deps -r requirements.lock
	$(BIN)/pip install --no-deps --no-build-isolation -e .
	echo 'import os; os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")' \
		> "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/no-telemetry.pth"
	touch $@

# Needs uv.
lock:
	$(COMPILE) --extra dev -o requirements.lock
	$(COMPILE) --extra bench -c requirements.lock -o benchmarks/requirements.lock
