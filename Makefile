PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PACKAGES = mosquitto mosquitto-clients nats-server chromium systemd openssl git
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint pytest benchmark packages

demo: $(VENV)/.demo
	$(BIN)/fluxglow demo $(if $(PARTS),--parts $(PARTS))

test:
	$(MAKE) -j2 packages $(VENV)/.test
	$(MAKE) -j2 --output-sync=line lint pytest

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Three workers on two cores, since the station's tests spend much of their time waiting.
pytest: $(VENV)/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist worksteal

benchmark: packages $(VENV)/.test $(VENV)/.benchmark
	$(BIN)/python -m benchmarks $(ONLY)

packages:
	@missing=$$(for name in $(PACKAGES); do dpkg -s $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] || { echo Installing $$missing && $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing >/dev/null; }

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One marker file for each extra that has been installed.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
