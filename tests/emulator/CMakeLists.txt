find_package(Boost 1.70 CONFIG REQUIRED COMPONENTS context)

set_source_files_properties(${flowgpu_cuda_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++;-O2")
set_source_files_properties(emulator_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_executable(flowgpu_emulated_tests
  blas.cpp block.cpp memory.cpp runtime.cpp emulator_test.cpp ${flowgpu_cuda_sources}
  $<TARGET_OBJECTS:flowgpu_suite> $<TARGET_OBJECTS:flowgpu_core> ${flowgpu_cpu_objects})
target_include_directories(flowgpu_emulated_tests BEFORE PRIVATE include)
target_compile_definitions(flowgpu_emulated_tests PRIVATE FLOWGPU_TARGET=gpu)
target_link_libraries(flowgpu_emulated_tests PRIVATE flowgpu_testing GTest::gtest_main Boost::context)

foreach(dtype float32 float64)
  add_test(NAME emulated_cuda_${dtype} COMMAND flowgpu_emulated_tests --gtest_filter=*cuda_${dtype}*)
endforeach()
add_test(NAME emulator COMMAND flowgpu_emulated_tests --gtest_filter=Emulat*)
