# Each target installs what it needs. See docs/toolchain.md.
STACK ?= local
SEED ?= 1
ROUNDS ?= 30
RUNS ?= 3
PYTHON = .venv/bin/python
TESTING = KUBEWRIGHT_OFFLINE=1 PATH="$$PWD/.venv/bin:$$PATH" $(PYTHON)
PYTEST = $(TESTING) -m pytest
# These even out the two jobs of `make test`.
WITH_THE_CODE = tests/contract/test_stored_releases.py
WITH_THE_LAB = tests/e2e/test_changes.py tests/e2e/test_cloud_checks.py $(wildcard tests/e2e/test_openstack*.py)

.PHONY: setup up down lab lab-down lint test test-quick test-setup test-code test-contract test-machines test-lab test-cloud test-vm test-upgrades test-adopt test-adopt-stacked test-adopt-kubespray conformance soak chaos bench venv

setup: venv
	@$(PYTHON) -m toolchain setup

up: venv
	@$(PYTHON) -m toolchain up '$(STACK)'

down: venv
	@$(PYTHON) -m toolchain down '$(STACK)'

lab: venv
	@$(PYTHON) -m tests.lab up $(if $(PROFILE),--profile '$(PROFILE)')

lab-down: venv
	@$(PYTHON) -m tests.lab down

lint: venv
	@$(PYTHON) -m toolchain lint

# Two jobs of about the same length, since one cluster leaves two cores idle for a third of the time.
test: test-setup
	@$(MAKE) --no-print-directory --jobs=2 test-machines test-lab

test-quick: test-setup
	@$(MAKE) --no-print-directory --jobs=2 test-code test-contract

test-setup: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup_tests

test-machines: test-code
	$(PYTEST) tests/e2e $(addprefix --ignore=,$(WITH_THE_LAB)) -m "not soak" --durations=10

test-lab: test-contract
	$(PYTEST) $(WITH_THE_LAB) -m "not soak" --durations=10

test-code:
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain lint
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain test_go
	$(PYTEST) --quiet tests/unit tests/graph
	$(PYTEST) --quiet $(WITH_THE_CODE)

test-contract:
	$(PYTEST) --quiet tests/contract --ignore=$(WITH_THE_CODE)

# On your own cloud, at your cost. The tests read CLOUD, IMAGE, FLAVOR and the rest from the environment.
test-cloud: setup
	KUBEWRIGHT_TEST_CLOUD=1 PATH="$$PWD/.venv/bin:$$PATH" $(PYTHON) -m pytest tests/own_cloud --capture=no --verbose

# tests/soak.py names the shards. With no SHARD, all run in turn.
soak: test-setup
	$(TESTING) -m tests.soak $(SHARD)

# On virtual machines. Each module of tests/vm is a shard.
test-vm: test-setup
	$(TESTING) -m tests.vm $(SHARD)

# It builds three releases of Kubernetes first.
test-upgrades: test-setup
	$(PYTEST) tests/upgrades --capture=no --verbose

# On clusters that upstream's kubeadm builds, with a job for each layout of etcd.
test-adopt: test-setup
	@$(MAKE) --no-print-directory --jobs=2 --output-sync --keep-going test-adopt-stacked test-adopt-kubespray

test-adopt-stacked test-adopt-kubespray:
	$(PYTEST) tests/adopt --capture=no --verbose -k $(@:test-adopt-%=%)

# On a new local cluster, or on the one that the kubeconfig in ON names.
conformance: test-setup
	$(PYTHON) -m tests.conformance $(if $(ON),--kubeconfig '$(ON)') $(if $(FOCUS),--focus '$(FOCUS)')

chaos: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m tests.chaos --seed $(SEED) --rounds $(ROUNDS) $(if $(RECONCILER),--reconciler)

bench: venv
	KUBEWRIGHT_OFFLINE=1 $(PYTHON) -m toolchain setup
	$(PYTHON) -m benchmarks --runs $(RUNS) $(if $(PARTS),--parts $(PARTS))

venv:
	@sh toolchain/venv.sh
