PYTHON ?= python$(shell cat .python-version)
NODE_PYTHON ?= 3.12
BIN := .venv/bin

.PHONY: install lock demo test test-unit test-slow lint docs bench results gpu-check offline

install: .venv/installed

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

lock: install
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --upgrade --no-annotate --quiet \
	  --custom-compile-command 'make lock' --output-file constraints.txt

demo: install
	$(BIN)/mabsa sweep demo --out runs/demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --durations 10

test-unit: install
	OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1 $(BIN)/pytest --numprocesses 2 -m 'unit and not slow'

test-slow: install
	$(BIN)/pytest -m slow -s

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/generate_reference.py

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

results: install
	$(BIN)/python -m benchmarks.results $(RUNS)

# It installs nothing, so that it runs on a node without internet. `make offline` packs what such a node often lacks.
gpu-check:
	$(if $(wildcard $(BIN)/pip),$(BIN)/python,PYTHONPATH=.offline python3) -m benchmarks.gpu_check $(ONLY)

offline:
	$(PYTHON) -m pip install --quiet --upgrade --target .offline --only-binary :all: \
	  --python-version $(NODE_PYTHON) --platform manylinux2014_x86_64 pydantic ruamel.yaml
