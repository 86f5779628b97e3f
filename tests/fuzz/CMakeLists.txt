# Coverage guides the fuzzers through src/, but not through the kernels, which it would slow down.
target_compile_options(flowgpu_core PRIVATE -fsanitize=fuzzer-no-link)
add_library(flowgpu_fuzz_targets OBJECT EXCLUDE_FROM_ALL targets.cpp)
target_link_libraries(flowgpu_fuzz_targets PUBLIC flowgpu_internal flowgpu_static)

add_custom_target(fuzzers)
foreach(target definition safetensors npy text)
  add_executable(fuzz_${target} EXCLUDE_FROM_ALL main.cpp)
  target_compile_definitions(fuzz_${target} PRIVATE FLOWGPU_FUZZ_TARGET=${target})
  target_link_libraries(fuzz_${target} PRIVATE flowgpu_fuzz_targets)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${target})
endforeach()
