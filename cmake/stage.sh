#!/usr/bin/env bash
# Copies this machine's headers and GoogleTest's sources into a folder that an offline machine can
# build from. It holds no binaries, so the two machines need not be alike. Usage: stage.sh FOLDER
set -euo pipefail

rm -rf "${1:?}/include" "$1/googletest"
mkdir -p "$1/include"
for header in hwy/highway.h nlohmann/json.hpp CLI/CLI.hpp stb/stb_image_write.h; do
    path=$(echo "#include <$header>" | c++ -std=c++20 -M -xc++ - | grep -o "[^ ]*/$header" | sed -n 1p)
    cp -rL "$(dirname "$path")" "$1/include/"
done
cp -rL "${GOOGLETEST_SOURCE:-/usr/src/googletest}" "$1/googletest"
echo "Staged $(du -sh "$1" | cut -f1) in $1. Copy the checkout with it, and run: make gpu-check"
