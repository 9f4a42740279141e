PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint docs lock

demo: .venv/installed
	$(BIN)/unrut demo

# Many tests wait for something, so there is a process more than there are cores. They start unrut's own processes, which
# would compile it again each time where Python writes no bytecode.
test: .venv/dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 6 --dist loadfile --no-loadscope-reorder

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python scripts/config_reference.py

# Pins what is installed. Torch's pin leaves the build open, so that a CPU-only one satisfies it.
lock:
	date -u '+# Locked on %F' > requirements.lock
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton)' | sed 's/+cpu$$//' >> requirements.lock

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("unrut needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

# The dashboard's tests drive Chromium, TextWorld builds its interpreter from C, and bubblewrap serves as a container.
.venv/dev: .venv/installed
	@$(foreach program,chromium gcc,$(call need,$(program),$(program));)
	@$(if $(filter Linux,$(shell uname)),$(call need,bwrap,bubblewrap))
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

# Takes a program, and the Debian package that has it.
need = command -v $(1) >/dev/null \
	|| { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq --no-install-recommends $(2) libc6-dev; } \
	|| { echo "The tests need $(1) on PATH. Install it, and run make again."; exit 1; }
