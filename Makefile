# Short cuts around CMake. Each target installs the packages that it lacks.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=
BENCH_OPTIONS ?=
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= definition safetensors npy text

.PHONY: all setup configure demo test test-kernels test-python sanitize fuzz peers bench sweep traffic instructions lint format stage gpu-check install clean

all: configure
	cmake --build $(BUILD) -j $(JOBS) --target flowgpu flowgpu_static flowgpu_program

setup:
	@cmake/setup.sh build

configure: setup
	cmake -S . -B $(BUILD) -G Ninja $(CMAKE_OPTIONS)

demo: all
	@bench/demo.sh $(BUILD)/flowgpu

$(BUILD)/tests.configured:
	@cmake/setup.sh build test
	cmake -S . -B $(BUILD) -G Ninja -DFLOWGPU_TESTS=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON $(CMAKE_OPTIONS)
	@touch $@

test: $(BUILD)/tests.configured
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

# All tests that can have specialised kernels, with them, on the emulator.
test-kernels: $(BUILD)/tests.configured
	cmake --build $(BUILD) -j $(JOBS) --target flowgpu_emulated_tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure -C Kernels -R '^kernels_'

# Builds a wheel without CUDA, and tests it. With PYTHON_PACKAGES=zuko, it tests from_zuko too.
test-python:
	@cmake/setup.sh build python
	python3 -m venv $(BUILD)/python
	$(BUILD)/python/bin/pip install --quiet pytest safetensors $(PYTHON_PACKAGES) . -C cmake.define.FLOWGPU_CUDA=OFF
	$(BUILD)/python/bin/pytest -q -p no:cacheprovider tests/bindings/python
	$(BUILD)/python/bin/python docs/examples/linking/main.py

$(BUILD)-sanitize/build.ninja:
	@cmake/setup.sh build test sanitize
	cmake -S . -B $(@D) -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_CXX_FLAGS='-O1 -g1' -DFLOWGPU_SANITIZE=ON -DFLOWGPU_TESTS=ON -DFLOWGPU_CUDA=OFF \
	    -DFLOWGPU_MPI=OFF -DFLOWGPU_FORTRAN=OFF

# The package test is left out, since it links the library into programs without the sanitizers.
sanitize: $(BUILD)-sanitize/build.ninja
	cmake --build $(<D) -j $(JOBS)
	ASAN_OPTIONS=allocator_may_return_null=1 LSAN_OPTIONS=suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0 \
	    ctest --test-dir $(<D) -j $(JOBS) --output-on-failure -E package

fuzz: $(BUILD)-sanitize/build.ninja
	cmake --build $(<D) -j $(JOBS) --target fuzzers
	tests/fuzz/run.sh $(<D) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

peers:
	@cmake/setup.sh build bench python
	cmake -S . -B $(BUILD) -G Ninja -DFLOWGPU_BENCHMARKS=ON $(CMAKE_OPTIONS)
	cmake --build $(BUILD) -j $(JOBS) --target flowgpu flowgpu_program flowgpu_microbenchmarks
	python3 -m venv $(BUILD)/peers
	$(BUILD)/peers/bin/pip install --quiet -r bench/requirements.txt

bench: peers
	$(BUILD)/peers/bin/python bench/run.py bench/workloads/*.json bench/presets/*.json \
	    --build $(BUILD) --output $(BUILD)/results $(BENCH_OPTIONS)

sweep: peers
	python3 bench/sweep.py $(BUILD)/sweep
	$(BUILD)/peers/bin/python bench/run.py $(BUILD)/sweep/*.json --build $(BUILD) \
	    --output $(BUILD)/sweep-results --rows 512 --dtypes float32 --ops log_prob sample train_step \
	    --peers flowgpu zuko flowjax --limit 20 $(BENCH_OPTIONS)

traffic: $(BUILD)/tests.configured
	cmake --build $(BUILD) -j $(JOBS) --target flowgpu_traffic
	FLOWGPU_KERNELS=interpreter $(BUILD)/tests/emulator/flowgpu_traffic $(filter-out bench/workloads/cnf_%,$(wildcard bench/workloads/*.json))

instructions: all
	@cmake/setup.sh python
	python3 -m venv $(BUILD)/disassembler
	$(BUILD)/disassembler/bin/pip install --quiet nvidia-cuda-nvdisasm
	python3 bench/instructions.py $(filter-out bench/workloads/cnf_%,$(wildcard bench/workloads/*.json)) $(BENCH_OPTIONS) \
	    --program $(BUILD)/flowgpu --nvdisasm "$$(find $(BUILD)/disassembler -type f -name nvdisasm)"

# One example includes a header that the program writes.
lint: $(BUILD)/tests.configured
	cmake --build $(BUILD) -j $(JOBS) --target emulated_integrate
	@.ci/lint $(BUILD)

format: $(BUILD)/tests.configured
	@.ci/lint $(BUILD) format

stage:
	@cmake/setup.sh build test python
	cmake/stage.sh deps

gpu-check: DEADLINE ?= 570
gpu-check: DEVICE ?= cuda
gpu-check: REPORT ?= gpu-report.md
gpu-check:
	PYTHONPATH=bench$${PYTHONPATH:+:$$PYTHONPATH} python3 -m gpu_check --deadline $(DEADLINE) \
	    --device $(DEVICE) --report $(REPORT) $(CHECK_OPTIONS)

install: all
	cmake --install $(BUILD)

clean:
	rm -rf build build-*
