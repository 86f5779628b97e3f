# Short cuts around CMake. Each target installs the packages that it lacks.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=

.PHONY: all setup configure demo test test-python lint format stage gpu-check install clean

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

# Builds a wheel without CUDA, and tests it. With PYTHON_PACKAGES=zuko, it tests from_zuko too.
test-python:
	@cmake/setup.sh build python
	python3 -m venv $(BUILD)/python
	$(BUILD)/python/bin/pip install --quiet pytest safetensors $(PYTHON_PACKAGES) . -C cmake.define.FLOWGPU_CUDA=OFF
	$(BUILD)/python/bin/pytest -q -p no:cacheprovider tests/bindings/python
	$(BUILD)/python/bin/python docs/examples/linking/main.py

lint: $(BUILD)/tests.configured
	@.ci/lint $(BUILD)

format: $(BUILD)/tests.configured
	@.ci/lint $(BUILD) format

stage:
	@cmake/setup.sh build test
	cmake/stage.sh deps

gpu-check:
	bench/gpu_check.sh deps build-gpu gpu-report.txt

install: all
	cmake --install $(BUILD)

clean:
	rm -rf build build-*
