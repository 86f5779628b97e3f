#!/usr/bin/env bash
# Fills a folder with what `make gpu-check` needs on an offline machine: this machine's headers,
# GoogleTest's sources, and the wheels of the peers that are pure Python. It holds no binaries, so
# the two machines need not be alike. Usage: stage.sh FOLDER
set -euo pipefail

rm -rf "${1:?}/include" "$1/googletest" "$1/wheels"
mkdir -p "$1/include"
for header in hwy/highway.h nlohmann/json.hpp CLI/CLI.hpp stb/stb_image_write.h; do
    path=$(echo "#include <$header>" | c++ -std=c++20 -M -xc++ - | grep -o "[^ ]*/$header" | sed -n 1p)
    cp -rL "$(dirname "$path")" "$1/include/"
done
cp -rL "${GOOGLETEST_SOURCE:-/usr/src/googletest}" "$1/googletest"

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
python3 -m venv "$tools"
"$tools/bin/pip" download --quiet --no-deps --only-binary=:all: --platform any --dest "$1/wheels" \
    -r "$(dirname "$0")/../bench/gpu_check/wheels.txt"
echo "Staged $(du -sh "$1" | cut -f1) in $1. Copy the checkout with it, and run: make gpu-check"
