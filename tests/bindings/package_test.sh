#!/usr/bin/env bash
# Builds and runs docs/examples/linking outside the checkout.
# Usage: package_test.sh install|archive BUILD_FOLDER, or package_test.sh fetch [CMAKE_OPTION...]
set -euo pipefail

source=$(realpath "$(dirname "$0")/../..")
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cp -r "$source/docs/examples" "$outside/"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl=self,vader
export OMP_NUM_THREADS=1

prefix=$outside/prefix
options=(-DCMAKE_PREFIX_PATH="$prefix")
case $1 in
    install) cmake --install "$2" --prefix "$prefix" ;;
    archive)
        (cd "$2" && cpack -B "$outside/package")
        mkdir "$prefix" && tar -xf "$outside"/package/*.tar.gz -C "$prefix" --strip-components=1 ;;
    fetch) options=(-DFLOWGPU_GIT="file://$source" -DCMAKE_BUILD_TYPE=Release "${@:2}") ;;
esac

cmake -S "$outside/examples/linking" -B "$outside/build" -G Ninja "${options[@]}"
cmake --build "$outside/build" -j "$(nproc)"
ctest --test-dir "$outside/build" --output-on-failure
[ "$1" != fetch ] || exit 0

library=$(find "$prefix" -name libflowgpu.so)
export PKG_CONFIG_PATH=${library%/*}/pkgconfig
# shellcheck disable=SC2046
cc "$outside/examples/linking/main.c" $(pkg-config --cflags --libs flowgpu) -lm -o "$outside/by_pkg_config"
LD_LIBRARY_PATH=${library%/*} "$outside/by_pkg_config"

internal='flowgpu::(kernels|detail|compiler|nn|flows|io|transforms|train|ode|bindings|distributions)::'
if nm -DC --defined-only "$library" | cut -d' ' -f3- | grep -vE '^((typeinfo|typeinfo name|vtable) for )?flowgpu(_|::)' ||
    nm -DC --defined-only "$library" | cut -d' ' -f3- | grep -E "^$internal"; then
    echo "These symbols are exported, but are not public." >&2
    exit 1
fi
"$prefix/bin/flowgpu" --version
