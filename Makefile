# Every target sets up .venv for itself. Any Python 3.8 or newer can start the set-up.
PYTHON ?= $(shell command -v python3 || command -v python)
BOOTSTRAP = $(if $(PYTHON),"$(PYTHON)",$(error No Python was found. Install Python 3.14)) \
	scripts/bootstrap.py
BIN = .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint course bench setup
.NOTPARALLEL:

demo:
	@$(BOOTSTRAP)
	$(BIN)/pointpost compare normal --n 30 --out reports/demo-compare --force
	$(BIN)/pointpost converge bernoulli --out reports/demo-converge --force

test: export OPENBLAS_NUM_THREADS = 1
test: setup
	$(BIN)/pytest -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

course:
	@$(BOOTSTRAP)
	$(BIN)/pointpost course --out reports

bench:
	@$(BOOTSTRAP) bench
	$(BIN)/python -m benchmarks

setup:
	@$(BOOTSTRAP) dev
