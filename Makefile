PYTHON ?= python3
BIN := .venv/bin
CUDA_SOURCES = $(shell find cudart_py kernels_cu \
	-name '*.cu' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.h')

# NVRTC must not be of a later major version than the driver. CUDA 13 needs driver 580.
DRIVER = $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | head -n 1 | cut -d. -f1)
NVRTC = $(shell [ "$(DRIVER)" -lt 580 ] 2>/dev/null && echo cu12 || echo cu13)
HOST = $(shell { command -v c++ || command -v g++ || command -v clang++; } >/dev/null || echo ,host)

# Python compiles the few modules that it imports, which is quicker than pip compiling them all.
INSTALL = $(BIN)/python -m pip install --quiet --no-compile --editable
PYTEST = $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal
# `make test MARKERS=` runs the slow tests too.
MARKERS = not slow

# The originals use unstable features, which this lets a stable compiler accept.
CARGO = RUSTC_BOOTSTRAP=1 cargo
# The circuit types that `make exporter` builds. See docs/exporter.md.
TYPES = default

.PHONY: install-all demo test test-slow soak fuzz bench bench-report vectors circuits upstream sanitize \
	compile-kernels compile-kernels-all lint format record-api reference check-wheel exporter \
	test-exporter plonky3 plonky3-baseline vectors-plonky3 peers

demo: .venv/installed
	$(BIN)/boojum-gpu prove --out build/demo
	$(BIN)/boojum-gpu verify build/demo/proof.json build/demo/vk.json

test: .venv/installed
	$(PYTEST) -m "$(MARKERS)"

test-slow: .venv/installed
	$(PYTEST) -m slow

soak: .venv/installed
	SOAK_SECONDS=300 $(BIN)/python -m pytest -s tests/test_soak.py

fuzz: .venv/installed
	for kind in proof key witness setup; do $(BIN)/python -m tools.fuzz_files $$kind || exit; done

bench: .venv/installed
	$(BIN)/python -m pytest benchmarks --benchmark-columns=median,min,max --benchmark-sort=name \
		--benchmark-json=.venv/bench.json

# Rewrites the tables and the charts of docs/performance.md from the last `make bench`.
bench-report: .venv/installed
	$(BIN)/python -m benchmarks.report .venv/bench.json

# These three need Rust 1.87, and the last the CUDA toolkit too. See docs/development.md.
vectors:
	cd tests/upstream && $(CARGO) run --release --bin vectors > vectors.new && mv vectors.new vectors.json

circuits:
	cd tests/upstream && $(CARGO) build --release --bin circuits

upstream:
	cd tests/upstream && $(CARGO) build --release --features gpu

# These three need Rust 1.95.
plonky3:
	cd tests/plonky3 && cargo build

plonky3-baseline:
	cd tests/plonky3 && RUSTFLAGS="-C target-cpu=native" cargo build --release --features parallel --bin hash_airs

vectors-plonky3: plonky3 .venv/installed
	cd tests/plonky3 && target/debug/vectors > vectors.new && mv vectors.new vectors.json
	$(BIN)/python -m tests.plonky3.recorded

# Needs cargo, and the CUDA 13 toolkit. See docs/development.md.
peers: .venv/installed
	$(BIN)/python -m benchmarks.peers.build

# These two need Rust 1.87.
exporter:
	cd exporter && $(CARGO) build --release --no-default-features --features "$(TYPES)"

test-exporter: exporter .venv/installed
	cd exporter && $(CARGO) test --release --no-default-features
	cd exporter && $(CARGO) run --release --no-default-features --example small ../build/small
	diff -r build/small tests/stored/exporter
	BOOJUM_EXPORT=$(CURDIR)/exporter/target/release/boojum-export $(PYTEST) tests/exporter

# Needs a GPU, and compute-sanitizer from the CUDA toolkit.
sanitize: .venv/installed
	tools/sanitize.sh $(BIN)/python

compile-kernels: .venv/installed .venv/oldest-nvrtc
	$(BIN)/python -m tools.compile_kernels
	$(BIN)/python -m tools.compile_kernels --oldest .venv/oldest-nvrtc

compile-kernels-all: .venv/installed
	$(BIN)/python -m tools.compile_kernels --all

lint: .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python -m tools.public_api check
	@$(BIN)/clang-format --dry-run --Werror $(CUDA_SOURCES)

format: .venv/linters
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CUDA_SOURCES)

record-api: .venv/installed
	$(BIN)/python -m tools.public_api record

reference: .venv/release-tools
	$(BIN)/python -m tools.public_api reference build/reference

check-wheel: .venv/release-tools .venv/linters
	tools/check_wheel.sh $(BIN)/python

# Installs at once what the three targets below install when they are first needed.
install-all:
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[test,lint,release,$(NVRTC)$(HOST)]"
	touch .venv/installed .venv/linters .venv/release-tools

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[test,$(NVRTC)$(HOST)]"
	touch $@

.venv/oldest-nvrtc: | .venv/installed
	$(BIN)/python -m pip install --quiet --target $@ "nvidia-cuda-nvrtc-cu12==12.8.*"

.venv/linters: .venv/installed
	$(INSTALL) ".[lint]"
	touch $@

.venv/release-tools: .venv/installed
	$(INSTALL) ".[release]"
	touch $@
