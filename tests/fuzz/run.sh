#!/usr/bin/env bash
# Runs fuzz targets, each for so many seconds. An input that breaks one lands in inputs/, where the
# test suite replays it. Usage: run.sh BUILD_FOLDER SECONDS TARGET...
set -euo pipefail

here=$(dirname "$0")
build=$1
seconds=$2
shift 2

for target in "$@"; do
    corpus=$build/corpus/$target
    mkdir -p "$corpus"
    case $target in
        definition) cp "$here"/../reference/cases/*.json "$corpus" ;;
        safetensors) cp "$here"/../io/{samples,format1}/*.safetensors "$corpus" ;;
        npy) cp "$here"/../io/samples/*.npy "$corpus" ;;
    esac
    "$build/tests/fuzz/fuzz_$target" "$corpus" "$here/inputs/$target" -dict="$here/words.dict" \
        -max_total_time="$seconds" -timeout=20 -artifact_prefix="$here/inputs/$target/"
done
