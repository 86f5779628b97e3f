#!/usr/bin/env bash
# Installs whichever packages of the named groups are missing. Usage: setup.sh GROUP...
set -euo pipefail

clang_runtimes="libclang-rt-22-dev:/usr/lib/llvm-22/lib/clang/22/lib/linux
                libomp-22-dev:/usr/lib/llvm-22/lib/libomp.so"
# Each entry is a Debian package, and the program or header that shows it is already there.
declare -A groups=(
    [build]="g++:c++ cmake:cmake ninja-build:ninja libhwy-dev:hwy/highway.h
             nlohmann-json3-dev:nlohmann/json.hpp libcli11-dev:CLI/CLI.hpp
             libstb-dev:stb/stb_image_write.h"
    [test]="libgtest-dev:gtest/gtest.h libboost-context-dev:libboost_context.so
            gfortran:gfortran libopenmpi-dev:mpicxx openmpi-bin:mpirun pkg-config:pkg-config"
    [lint]="clang-format-22:clang-format-22 clang-tidy-22:clang-tidy-22 $clang_runtimes"
    [sanitize]="clang-22:clang++-22 $clang_runtimes"
    [bench]="libbenchmark-dev:benchmark/benchmark.h"
    [python]="python3-venv:module:ensurepip python3-dev:python3-config"
)

present() {
    case $1 in
        module:*) python3 -c "import ${1#*:}" ;;
        /*) [ -e "$1" ] ;;
        *.so) [ -e "$(c++ -print-file-name="$1")" ] ;;
        */*) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | c++ -E -xc++ - ;;
        *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

missing=()
for group in "$@"; do
    for entry in ${groups[$group]}; do
        present "${entry#*:}" || missing+=("${entry%%:*}")
    done
done
[ ${#missing[@]} -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Please install your system's equivalents of these Debian packages: ${missing[*]}" >&2
    exit 1
fi
as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
