# Every target sets up what it needs, given Rust, Python 3.10 or later and a C compiler.
PYTHON ?= python3
VENV := .venv/bin
RUST_SOURCES := Cargo.lock $(shell find broker-* -path '*/src/*' -type f -o -name Cargo.toml)
PYTHON_SOURCES := pyproject.toml $(shell find broker-py/python -name '*.py' -o -name '*.pyi')

.PHONY: demo test lint rust-tests python-tests generated bench seeds wheel

demo: wheel
	$(VENV)/python examples/orders.py

test: lint rust-tests python-tests

lint: .venv/tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	tools/generate --check

rust-tests:
	cargo test --locked --workspace --exclude broker-py --exclude broker-bench

python-tests: wheel
	$(VENV)/pytest -q

generated: .venv/tools
	tools/generate

# `make bench ONLY="throughput latency"` runs some sections, and `ONLY=throughput:posts` some rows of one.
bench: wheel
	cargo build --locked --release -p broker-bench
	$(VENV)/python -m bench $(ONLY)

SEEDS ?= 100000
seeds:
	DIALOGBROKER_SEEDS=$(SEEDS) cargo test --locked --release -p broker-core --test faults

wheel: .venv/wheel

.venv/wheel: .venv/tools $(RUST_SOURCES) $(PYTHON_SOURCES)
	rm -f dist/*.whl
	$(VENV)/maturin build --locked --release --quiet --out dist
	$(VENV)/pip install --quiet --force-reinstall --no-index dist/*.whl
	touch $@

.venv/tools: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(VENV)/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
