# Each target sets up what it needs in .venv. Only Python 3.14 or later and make must be there already.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt

.PHONY: demo test bench lint format install clean

demo: .venv/.installed
	@$(BIN)/fedvigil demo

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(TESTS)

# make bench DATA=FOLDER uses the public card fraud set; SECTIONS names some parts only.
bench: .venv/.installed-dev .venv-peers/.installed
	$(BIN)/python -m benchmarks.speed $(SECTIONS) --peers .venv-peers/bin/python $(if $(DATA),--data $(DATA))

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

install: .venv/.installed

clean:
	rm -rf .venv .venv-peers dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "fedvigil needs Python 3.14 or later: try make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing fedvigil into .venv; this takes a minute, once."
	@$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing fedvigil and its test tools into .venv; this takes a few minutes, once."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed

.venv-peers/.installed: benchmarks/speed/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
