find_package(Boost 1.70 CONFIG REQUIRED COMPONENTS context)

set_source_files_properties(${flowgpu_cuda_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++;-O2")
set(own_tests emulator_test.cpp faulty_card_test.cpp specialised_test.cpp)
set_source_files_properties(../kernels/ptx_test.cu PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++;-O0")  # tries the test itself
set_source_files_properties(${own_tests} PROPERTIES COMPILE_OPTIONS -O0)
add_library(flowgpu_emulation INTERFACE)
target_include_directories(flowgpu_emulation INTERFACE include)
target_compile_definitions(flowgpu_emulation INTERFACE FLOWGPU_TARGET=gpu FLOWGPU_EMULATED)
target_link_libraries(flowgpu_emulation INTERFACE flowgpu_internal OpenMP::OpenMP_CXX Boost::context)

set(tile_kernels ${flowgpu_cuda_sources})
list(FILTER tile_kernels INCLUDE REGEX "/(fused|solver).cu$")
list(REMOVE_ITEM flowgpu_cuda_sources ${tile_kernels})
add_library(flowgpu_emulator OBJECT blas.cpp block.cpp memory.cpp runtime.cpp toolchain.cpp ${flowgpu_cuda_sources})
target_link_libraries(flowgpu_emulator PUBLIC flowgpu_emulation ${CMAKE_DL_LIBS})
target_link_options(flowgpu_emulator PUBLIC -rdynamic)  # generated kernels call back into it
set_source_files_properties(toolchain.cpp PROPERTIES COMPILE_DEFINITIONS
  "FLOWGPU_HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";FLOWGPU_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_library(flowgpu_emulated_kernels OBJECT ${tile_kernels})
target_link_libraries(flowgpu_emulated_kernels PRIVATE flowgpu_emulation)
set(library_objects $<TARGET_OBJECTS:flowgpu_core> ${flowgpu_cpu_objects} $<TARGET_OBJECTS:flowgpu_generator>)

add_executable(flowgpu_emulated_tests ${own_tests} ../kernels/ptx_test.cu ${suite_objects} ${library_objects})
target_link_libraries(flowgpu_emulated_tests PRIVATE flowgpu_emulator flowgpu_emulated_kernels flowgpu_testing GTest::gtest_main)

# The program, with the emulator as its GPU.
add_executable(flowgpu_emulated ${library_objects})
target_link_libraries(flowgpu_emulated PRIVATE flowgpu_commands flowgpu_emulator flowgpu_emulated_kernels)

# Without its scalar replacement, GCC moves a Bundle in one access, as nvcc does.
add_library(flowgpu_traced_kernels OBJECT EXCLUDE_FROM_ALL ${tile_kernels})
target_link_libraries(flowgpu_traced_kernels PRIVATE flowgpu_emulation)
target_compile_options(flowgpu_traced_kernels PRIVATE
  -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 -fno-tree-sra -fno-tree-vectorize -fno-thread-jumps)
add_executable(flowgpu_traffic EXCLUDE_FROM_ALL traffic.cpp $<TARGET_OBJECTS:flowgpu_traced_kernels> ${library_objects})
target_link_libraries(flowgpu_traffic PRIVATE flowgpu_emulator)

target_compile_definitions(flowgpu_emulated_tests PRIVATE FLOWGPU_EMULATED_PROGRAM="$<TARGET_FILE:flowgpu_emulated>")
add_dependencies(flowgpu_emulated_tests flowgpu_emulated)

# The host's compiler takes a second for each specialised kernel, so most tests get the interpreter.
set(cache FLOWGPU_CACHE=${PROJECT_BINARY_DIR}/kernel-cache)
function(flowgpu_emulated_test name kernels filter)
  add_test(NAME ${name} COMMAND flowgpu_emulated_tests --gtest_filter=${filter} CONFIGURATIONS ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "FLOWGPU_KERNELS=${kernels};${cache}" COST 1000  # the longest start first
                       FAIL_REGULAR_EXPRESSION "PASSED  \\] 0 tests")
endfunction()
flowgpu_emulated_test(emulated_cuda_float32 interpreter *cuda_float32*-Full/*)
flowgpu_emulated_test(emulated_cuda_float64 interpreter *cuda_float64*)
flowgpu_emulated_test(emulator interpreter Emulat*)
flowgpu_emulated_test(emulated_specialised specialised
  *Reference.Values/nsf_residual_cuda_float32:*Reference.Values/naf_cuda_float32:*Reference.InMixedPrecision/coupling_rqs_cuda_float64:*Splines*Steep*cuda_float32:*Splines*Invert*cuda_float32)

# `make test-kernels`: every test that can have specialised kernels, with them.
flowgpu_emulated_test(kernels_random_flows specialised Full/* Kernels)
flowgpu_emulated_test(kernels_reference specialised
  *Reference*cuda_float32:*InMixedPrecision*cuda_float64:*Splines*cuda_float32:*Batches*cuda_float32-*cnf* Kernels)
flowgpu_emulated_test(kernels_suite auto *cuda_float32*-Full/*:Quick/*:*Reference*:*Splines*:*Batches* Kernels)

# The example of an exported header, whose kernel the emulator runs.
set(model ${CMAKE_CURRENT_BINARY_DIR}/peak.safetensors)
add_custom_command(OUTPUT peak.cuh VERBATIM DEPENDS example_importance_sampling flowgpu_program
  COMMAND example_importance_sampling ${model}
  COMMAND flowgpu_program export ${model} --methods sample --namespace peak --output peak.cuh)
add_executable(emulated_integrate integrate.cpp peak.cuh ${library_objects})
target_include_directories(emulated_integrate PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(emulated_integrate PRIVATE flowgpu_emulator flowgpu_emulated_kernels)
add_test(NAME emulated_integrate COMMAND emulated_integrate 8192)
