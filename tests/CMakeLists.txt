if(EXISTS ${FLOWGPU_DEPENDENCIES}/googletest/CMakeLists.txt)
  set(INSTALL_GTEST OFF)
  set(BUILD_GMOCK OFF)
  add_subdirectory(${FLOWGPU_DEPENDENCIES}/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()

add_library(flowgpu_testing INTERFACE)
target_link_libraries(flowgpu_testing INTERFACE flowgpu_internal GTest::gtest OpenMP::OpenMP_CXX)
target_compile_definitions(flowgpu_testing INTERFACE
  FLOWGPU_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FLOWGPU_PROGRAM="$<TARGET_FILE:flowgpu_program>"
  FLOWGPU_MPIEXEC="$<$<BOOL:${MPI_CXX_FOUND}>:${MPIEXEC_EXECUTABLE}>")

# One suite, linked twice: with the real back ends, and with CUDA on the emulator.
file(GLOB_RECURSE suite_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER suite_sources EXCLUDE REGEX "/emulator/[^/]*$|/fuzz/main.cpp$")
list(APPEND suite_sources ${PROJECT_SOURCE_DIR}/src/cli/agreement.cpp)  # for planting faults in it
set(of_readers "/tests/(io/|fuzz/|support/|flows/definition)[^/]*$")
function(flowgpu_suite_part name mode)
  list(FILTER suite_sources ${mode} REGEX ${of_readers})
  add_library(${name} OBJECT ${suite_sources})
  target_link_libraries(${name} PRIVATE flowgpu_testing)
  target_compile_options(${name} PRIVATE -O0)
endfunction()
flowgpu_suite_part(flowgpu_reader_suite INCLUDE)
flowgpu_suite_part(flowgpu_suite EXCLUDE)
set(suite_objects $<TARGET_OBJECTS:flowgpu_reader_suite> $<TARGET_OBJECTS:flowgpu_suite>)

add_executable(flowgpu_tests ${suite_objects})
target_link_libraries(flowgpu_tests PRIVATE flowgpu_testing flowgpu_static GTest::gtest_main)
add_dependencies(flowgpu_tests flowgpu_program)
if(flowgpu_has_cuda)
  target_sources(flowgpu_tests PRIVATE kernels/ptx_test.cu)
  target_compile_options(flowgpu_tests PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
endif()

add_test(NAME cpu COMMAND flowgpu_tests --gtest_filter=-*cuda*)
add_test(NAME gpu COMMAND flowgpu_tests --gtest_filter=*cuda*)
set_tests_properties(gpu PROPERTIES ENVIRONMENT FLOWGPU_CACHE=${PROJECT_BINARY_DIR}/kernel-cache SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 tests")
# The run above takes the best instruction set. These repeat the kernels' tests on the others.
foreach(isa baseline avx2)
  add_test(NAME cpu_${isa} COMMAND flowgpu_tests --gtest_filter=*cpu_float*)
  set_tests_properties(cpu_${isa} PROPERTIES ENVIRONMENT FLOWGPU_ISA=${isa} SKIP_REGULAR_EXPRESSION "this CPU offers only")
endforeach()

if(FLOWGPU_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz)
elseif(NOT FLOWGPU_SANITIZE)
  # The quick part of `make sanitize`: these copies of the readers take the place of the library's.
  file(GLOB reader_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/io/*.cpp)
  add_executable(flowgpu_reader_tests ${reader_sources} $<TARGET_OBJECTS:flowgpu_reader_suite>)
  target_compile_options(flowgpu_reader_tests PRIVATE -O0 ${sanitizers})
  target_link_options(flowgpu_reader_tests PRIVATE ${sanitizers})
  target_link_libraries(flowgpu_reader_tests PRIVATE flowgpu_testing flowgpu_static GTest::gtest_main)
  add_test(NAME sanitized_readers COMMAND flowgpu_reader_tests --gtest_filter=-FormatOne*:FormatTwo*)
  set_tests_properties(sanitized_readers PROPERTIES FAIL_REGULAR_EXPRESSION "PASSED  \\] 0 tests")
endif()

if(FLOWGPU_EMULATOR)
  add_subdirectory(emulator)
endif()
