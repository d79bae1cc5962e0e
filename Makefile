PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PACKAGES = mosquitto mosquitto-clients nats-server libaravis-0.8-0 iproute2 postgresql prometheus chromium systemd openssl git $(if $(shell command -v npm),,npm)
EMULATED ?= build
RELEASED = de7b4b4
NODE_PEERS = tests/support/tahu/node_modules tests/support/opcua/node_modules
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-vm test-arm lint pytest benchmark scoreboard docs packages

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
pytest: $(VENV)/.test $(NODE_PEERS)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist worksteal

# Outside CI, since they emulate whole machines. Each keeps its machine in $(EMULATED) for the next run.
test-vm: PACKAGES += qemu-system-x86 mmdebstrap e2fsprogs socat
test-vm: packages $(VENV)/.test
	[ -e $(EMULATED)/vm/disk ] || $(SUDO) env PYTHON=$(BIN)/python tests/emulated/image.sh $(EMULATED)/vm $(RELEASED)
	FLUXGLOW_EMULATED=$(abspath $(EMULATED)) $(BIN)/pytest -v tests/emulated/on_systemd.py

test-arm: PACKAGES += qemu-user mmdebstrap
test-arm: packages $(VENV)/.test
	[ -e $(EMULATED)/arm/root ] || tests/emulated/arm.sh $(EMULATED)/arm
	FLUXGLOW_EMULATED=$(abspath $(EMULATED)) $(BIN)/pytest -v tests/emulated/on_arm.py

benchmark: packages $(VENV)/.test $(VENV)/.benchmark
	$(BIN)/python -m benchmarks $(ONLY)

# ONLY takes the options of `python -m scoreboard --help`, such as ONLY="--sets cells --seeds 1".
scoreboard: $(VENV)/.training
	OMP_NUM_THREADS=1 $(BIN)/python -m scoreboard $(ONLY)

docs: $(VENV)/.test
	$(BIN)/python -m tests.support.generate_docs

packages:
	@missing=$$(for name in $(PACKAGES); do dpkg -s $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] || { echo Installing $$missing && $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing >/dev/null; }

%/node_modules: %/package.json
	npm install --silent --no-package-lock --no-audit --no-fund --prefix $(dir $@)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One marker file for each extra that has been installed.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
