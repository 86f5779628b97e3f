#!/usr/bin/env bash
# Loads a spline flow that Zuko saved, draws from it, evaluates the draws, and times both.
set -euo pipefail

flowgpu=$1
cases=$(dirname "$0")/../tests/reference/cases
model=("$cases/nsf_unconditional.json" --weights "$cases/nsf_unconditional.weights.safetensors")
draws=$(mktemp --suffix=.csv)
trap 'rm -f "$draws"' EXIT

"$flowgpu" info "${model[@]}"
printf '\nFive draws:\n'
"$flowgpu" sample "${model[@]}" --count 5 --output "$draws"
cat "$draws"
printf '\nTheir log densities:\n'
"$flowgpu" log-prob "${model[@]}" --input "$draws"
printf '\nSpeed on '
"$flowgpu" bench "${model[@]}" --rows 1 16384 --ops log_prob sample
