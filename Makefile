PYTHON ?= python3
PEERS_PYTHON ?= python3.12
BIN := .venv/bin

.PHONY: run test lint wheel peers

run: .venv/installed
	$(BIN)/tailhedge run

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyrefly check
	$(BIN)/lint-imports

wheel:
	PYTHON=$(PYTHON) tools/check_install.sh

# For the benchmarks. pfhedge needs an older NumPy and Python, so the peers get their own environment.
peers:
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers/requirements.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
