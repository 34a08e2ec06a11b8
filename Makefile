PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test setup lint docs peers

run: .venv/has-baselines  ## Train the baselines, print their ranking and draw their errors
	$(BIN)/gym-walls run

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

setup: .venv/has-dev

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy gym_walls baselines
	$(BIN)/lint-imports

docs: .venv/has-docs  ## Build the manual into site/. A broken link or anchor fails
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

peers:  ## The packages that benchmarks.speed times beside ours
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -r benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-ope
	.venv-ope/bin/pip install --constraint constraints.txt -r benchmarks/peers/ope-requirements.txt --editable .

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-dev: PROVIDES = baselines docs

.venv/has-%: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[$*]'
	touch $@ $(PROVIDES:%=.venv/has-%)
