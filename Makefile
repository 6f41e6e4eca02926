# Each target installs what it needs. See docs/toolchain.md.
STACK ?= local
SEED ?= 1
ROUNDS ?= 30
RUNS ?= 3
PYTHON = .venv/bin/python
PYTEST = KUBEWRIGHT_OFFLINE=1 PATH="$$PWD/.venv/bin:$$PATH" $(PYTHON) -m pytest

.PHONY: setup up down lab lab-down lint test test-quick test-code test-contract test-cloud soak chaos bench venv

setup: venv
	@$(PYTHON) -m toolchain setup

up: venv
	@$(PYTHON) -m toolchain up '$(STACK)'

down: venv
	@$(PYTHON) -m toolchain down '$(STACK)'

lab: venv
	@$(PYTHON) -m tests.lab up

lab-down: venv
	@$(PYTHON) -m tests.lab down

lint: venv
	@$(PYTHON) -m toolchain lint

test: test-quick
	$(PYTEST) tests/e2e -m "not soak" --durations=15

test-quick: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup_tests
	@$(MAKE) --no-print-directory --jobs=2 test-code test-contract

test-code:
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain lint
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain test_go
	$(PYTEST) --quiet tests/unit tests/graph

test-contract:
	$(PYTEST) --quiet tests/contract

# On your own cloud, at your cost. The tests read CLOUD, IMAGE, FLAVOR and the rest from the environment.
test-cloud: setup
	KUBEWRIGHT_TEST_CLOUD=1 PATH="$$PWD/.venv/bin:$$PATH" $(PYTHON) -m pytest tests/own_cloud --capture=no --verbose

soak: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup_tests
	$(PYTEST) tests/e2e --capture=no --verbose

chaos: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m tests.chaos --seed $(SEED) --rounds $(ROUNDS)

bench: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup
	$(PYTHON) -m benchmarks --runs $(RUNS) $(if $(PARTS),--parts $(PARTS))

venv:
	@sh toolchain/venv.sh
