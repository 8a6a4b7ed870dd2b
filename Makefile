# Every target builds the environments that it needs under .envs/; tools/environments.py holds their pins.
PYTHON ?= python3
BUILD = $(PYTHON) tools/environments.py
BIN = .envs/dev/bin
PYTHONS = python3.7 python3.8 python3.9 python3.10 python3.11 python3.12 python3.13 python3.14 free-threaded
FAILING = parquet openvino java nvrtc writers hdf5 qt qt-headless layers subnormals providers window projection pybind abi preload
LOADING = tables desktop old-sqlite mixed jobs signatures openvino2024 mkl-service grpc
SLOWED = messages neighbours simulations slopes reference-blas service
SUITES = suites3.8 suites3.11 suites3.13

.PHONY: demo test mechanisms cases windows arm guest bench reports lint dev

# Scan TVM, OpenCV, MKL and scikit-learn. The scan exits with 1 when it finds the fault that it is here to show.
demo: dev
	@$(BUILD) demo
	$(BIN)/interference-doctor scan --python .envs/demo $(ARGS) || test $$? -eq 1

test: dev
	@$(BUILD) --optional demo ml more mxnet old conda $(PYTHONS)
	$(BIN)/pytest -m "not slow and not timed and not emulated" --numprocesses 2 $(ARGS)
	$(BIN)/pytest -m "not slow and timed" $(ARGS)

# One real case of each mechanism.
mechanisms: dev
	@$(BUILD) --optional demo ml more mxnet gevent highs clash hdf5 qt java abi old-sqlite openvino2024 slopes python3.11
	$(BIN)/pytest -m mechanism $(ARGS)

# The known faults, on the real libraries at the versions that show them, and the other slow tests.
cases: dev
	@$(BUILD) --optional demo ml more mxnet gevent highs clash apps sessions nested old conda $(PYTHONS) $(FAILING) $(LOADING) $(SLOWED) macos-wheels
	$(BIN)/pytest -m "slow and not timed and not emulated" --numprocesses 2 $(ARGS)
	$(BIN)/pytest -m "slow and timed" $(ARGS)

# The doctor under a Windows Python, in Wine. To leave out the slow cases: make windows SLOW=
SLOW = windows-openmp
windows: dev
	@$(PYTHON) -m tools.emulated windows windows-qt $(SLOW)
	$(BIN)/pytest tests/platforms/test_any_system.py tests/platforms/test_windows.py $(if $(SLOW),,-m "not slow") $(ARGS)

# The doctor under an Arm Python, in QEMU.
arm: dev
	@$(PYTHON) -m tools.emulated arm arm-tls
	$(BIN)/pytest tests/platforms/test_arm.py $(ARGS)

# Records the doctor on 16 emulated CPUs with cgroup v2, into tests/platforms/guest/, and checks those records.
guest: dev
	$(BIN)/python -m tools.guest $(ARGS)
	$(BIN)/pytest tests/platforms/test_guest.py

# Rewrites the figures in docs/benchmarks.md. To run some sections only: make bench ARGS="speed intervals"
bench: dev
	@$(BUILD) demo ml more mxnet gevent highs clash apps sessions nested python3.11 python3.13 $(FAILING) $(SUITES)
	$(BIN)/python -m tools.bench $(ARGS)

# Rewrites reports/.
reports: dev
	@$(BUILD) demo ml
	$(BIN)/python tools/make_reports.py $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The tests start the doctor a thousand times, so its bytecode is made once.
dev:
	@$(BUILD) dev
	@$(BIN)/python -m compileall -q interferencedoctor
