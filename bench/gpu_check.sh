#!/usr/bin/env bash
# Builds, tests and times the CUDA back end on a machine without a network, and writes one report.
# Every step has a time limit, and a failed step does not stop the later ones.
# Usage: gpu_check.sh STAGED_DEPENDENCIES BUILD_FOLDER REPORT
set -uo pipefail

dependencies=$(realpath "$1")
build=$2
report=$3
failed=0
summary=""

step() {  # NAME SECONDS COMMAND...
    local name=$1 limit=$2 start=$SECONDS result=passed
    shift 2
    printf '\n== %s\n' "$name" | tee -a "$report"
    timeout "$limit" "$@" >>"$report" 2>&1 || { result="FAILED (status $?)"; failed=1; }
    summary+="$name: $result, $((SECONDS - start)) s"$'\n'
}

finish() {
    printf '\n== Summary\n%s' "$summary" | tee -a "$report"
    echo "The report is in $report"
    exit $failed
}

[ -d "$dependencies/include" ] || { echo "Run 'make stage' first, on a machine with a network." >&2; exit 2; }
{ date -u; git describe --always --dirty; nvcc --version; nvidia-smi; } >"$report" 2>&1

# Only this card's architecture, which halves the time of the build.
architecture=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/\.//p')
step configure 60 cmake -S . -B "$build" -DFLOWGPU_TESTS=ON -DFLOWGPU_EMULATOR=OFF \
    -DFLOWGPU_DEPENDENCIES="$dependencies" -DCMAKE_CUDA_ARCHITECTURES="${architecture:-90}"
step build "${BUILD_SECONDS:-900}" cmake --build "$build" -j "$(nproc)" --target flowgpu_tests
[ $failed -eq 0 ] || finish

flowgpu=$build/flowgpu
tests=$build/tests/flowgpu_tests
step device 30 "$flowgpu" devices --device cuda
[ $failed -eq 0 ] || finish

step "PTX against the emulator's twins" 20 "$tests" --gtest_filter='Ptx*'
step tests 120 "$tests" --gtest_filter='*cuda*' --gtest_brief=1
for tool in memcheck racecheck synccheck; do
    if command -v compute-sanitizer >/dev/null; then
        step "$tool" 40 compute-sanitizer --tool "$tool" --error-exitcode 1 "$tests" --gtest_brief=1 \
            --gtest_filter='*Reference*/nsf_residual_cuda*:*Reference*/coupling_rqs_cuda*'
    else
        summary+="$tool: not run, compute-sanitizer is not installed"$'\n'
    fi
done
for mode in "--dtype float32" "--tf32" "--dtype float64"; do
    # shellcheck disable=SC2086
    step "benchmarks, $mode" 50 "$flowgpu" bench bench/workloads/*.json --device cuda $mode \
        --rows 512 262144 --seconds 0.1
done
finish
