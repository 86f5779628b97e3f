find_package(Boost 1.70 CONFIG REQUIRED COMPONENTS context)

set_source_files_properties(${flowgpu_cuda_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++;-O2")
set_source_files_properties(emulator_test.cpp faulty_card_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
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

add_executable(flowgpu_emulated_tests emulator_test.cpp faulty_card_test.cpp ${suite_objects} ${library_objects})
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

foreach(dtype float32 float64)
  add_test(NAME emulated_cuda_${dtype} COMMAND flowgpu_emulated_tests --gtest_filter=*cuda_${dtype}*)
  set_tests_properties(emulated_cuda_${dtype} PROPERTIES COST 1000)  # the longest start first
endforeach()
add_test(NAME emulator COMMAND flowgpu_emulated_tests --gtest_filter=Emulat*)
