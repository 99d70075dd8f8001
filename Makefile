PYTHON ?= python3
BIN := .venv/bin
# Tests start many processes, each of which would compile every library again.
unexport PYTHONDONTWRITEBYTECODE
# The state, audit and API tests, which `make test` runs on SQLite.
ON_POSTGRESQL := tests/approvals tests/console --ignore tests/approvals/policy \
	$(addprefix tests/e2e/test_,promise.py sockets.py evidence.py bad_input.py)
# All but google-adk, which needs a newer Authlib than the tests' sign-in provider can use.
LOCKED_EXTRAS := agent-framework autogen-legacy azure deepagents kubernetes langchain mcp openai \
	openai-agents postgresql pydantic-ai redis s3
# Kept out of .venv, which the tests use.
POLICY_BENCH_NEEDS := $(addprefix --with ,bandit pandas matplotlib scipy scikit-learn)

.PHONY: setup demo check test test-slow test-frameworks test-compose test-cluster bench lint browser lock

setup: .venv/.installed
	@$(BIN)/mayrun image build --if-missing

demo: setup
	@$(BIN)/mayrun demo $(ARGS)

# These tests start no console and no container. With no engine in reach, one that
# tries fails here, and not only on a machine without Docker.
check: lint
	DOCKER_HOST=unix://$(CURDIR)/.venv/no-docker.sock \
		$(BIN)/pytest --numprocesses 2 tests/approvals tests/client tests/test_docs.py $(ARGS)

test:
	@# Together, since each mostly waits for a download or keeps one core busy.
	@$(MAKE) --no-print-directory --jobs 3 setup browser lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-slow: setup browser
	@sh tests/install-services.sh
	$(BIN)/python -m tests.rig.on_postgresql --numprocesses 3 --dist loadfile $(ON_POSTGRESQL)
	$(BIN)/python -m tests.sandbox.gvisor \
		$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -m slow

test-frameworks: setup
	TEST_OWN_ENVIRONMENTS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "" tests/frameworks $(ARGS)

test-cluster: $(if $(TEST_CLUSTER_KUBECONFIG),.venv/.installed,setup)
	@$(BIN)/python -m tests.cluster $(BIN)/pytest -m cluster tests/cluster $(ARGS)

test-compose: setup
	@sh tests/install-services.sh
	$(BIN)/pytest -m compose tests/company

bench: setup browser
	@sh tests/install-bubblewrap.sh
	$(BIN)/python -m benchmarks.speed --chart docs/images/speed.png
	$(BIN)/python -m benchmarks.speed --gvisor
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.queue
	$(BIN)/python -m benchmarks.endurance
	$(BIN)/python -m benchmarks.memory
	$(BIN)/uv run --no-project --python $(BIN)/python $(POLICY_BENCH_NEEDS) python -m benchmarks.policy
	$(BIN)/uv run --no-project --python $(BIN)/python --with pandas python -m benchmarks.masking
	$(BIN)/python -m benchmarks.audit
	$(BIN)/python -m benchmarks.origins

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

browser: .venv/.installed
	@sh tests/install-browser.sh

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml $(addprefix --extra ,$(LOCKED_EXTRAS)) --group dev --output-file requirements.lock

.venv/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mayrun needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	@echo "Installing Mayrun and its tools into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint requirements.lock uv
	@$(BIN)/uv pip install --python $(BIN)/python --requirement requirements.lock --editable .
	@touch $@
