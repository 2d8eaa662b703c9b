# Each target makes the environment that it needs, and again when the requirements change.
PYTHON ?= python3
.DEFAULT_GOAL = demo

EXTRAS_demo =
EXTRAS_test = [obspy,opensees,test,lint]
EXTRAS_benchmark = [opensees,benchmark]
PYTEST = .venv-test/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
PINS = --constraint constraints.txt
# The peers cannot take the pinned NumPy.
.venv-benchmark/installed: PINS =

.PHONY: demo test test-all lint benchmark reference figure
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	.venv-demo/bin/python examples/paper_buildings.py

test: .venv-test/installed
	$(PYTEST) -m "not slow"

# With the tests marked slow, and the manual's slow blocks of code.
test-all: .venv-test/installed
	SLOW_DOCS=1 $(PYTEST)

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

benchmark: .venv-benchmark/installed
	.venv-benchmark/bin/python -m benchmarks

reference: .venv-test/installed
	.venv-test/bin/python -m scripts.write_reference

figure: .venv-test/installed
	.venv-test/bin/python -m scripts.draw_readme_figure

.venv-%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --no-compile $(PINS) --editable '.$(EXTRAS_$*)'
	touch $@
