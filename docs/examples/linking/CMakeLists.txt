# A project of its own that uses flowgpu: installed, or with -DFLOWGPU_GIT=URL, fetched and built.
cmake_minimum_required(VERSION 3.25)
project(uses_flowgpu LANGUAGES C CXX)
enable_testing()

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
endif()

if(FLOWGPU_GIT)
  include(FetchContent)
  FetchContent_Declare(flowgpu GIT_REPOSITORY ${FLOWGPU_GIT} GIT_TAG HEAD)
  FetchContent_MakeAvailable(flowgpu)
else()
  find_package(flowgpu 0.1 REQUIRED COMPONENTS static)
endif()

function(example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${name}>)
endfunction()

example(in_cpp ../quickstart.cpp flowgpu::flowgpu)
example(in_cpp_static ../quickstart.cpp flowgpu::flowgpu_static)
example(in_c main.c flowgpu::flowgpu m)
if(TARGET flowgpu::flowgpu_fortran AND CMAKE_Fortran_COMPILER)
  example(in_fortran main.f90 flowgpu::flowgpu_fortran)
endif()

check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 80)
  enable_language(CUDA)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake 3.25 lacks these two
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  example(on_a_stream stream.cu flowgpu::flowgpu)
  set_tests_properties(on_a_stream PROPERTIES SKIP_RETURN_CODE 77)

  # Train a flow, export it, and call it inside a kernel.
  find_program(flowgpu_program flowgpu)
  if(flowgpu_program)
    add_executable(train_peak ../importance_sampling.cpp)
    target_link_libraries(train_peak PRIVATE flowgpu::flowgpu)
    add_custom_command(OUTPUT peak.cuh DEPENDS train_peak
      COMMAND train_peak peak.safetensors
      COMMAND ${flowgpu_program} export peak.safetensors --methods sample --namespace peak --output peak.cuh)
    example(in_a_kernel integrate.cu)
    target_sources(in_a_kernel PRIVATE peak.cuh)
    target_include_directories(in_a_kernel PRIVATE ${PROJECT_BINARY_DIR})
    target_compile_options(in_a_kernel PRIVATE -std=c++20)
    set_tests_properties(in_a_kernel PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endif()

find_package(MPI COMPONENTS CXX)
if(MPI_CXX_FOUND)
  set(launcher ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2)
  example(on_ranks mpi.cpp flowgpu::flowgpu MPI::MPI_CXX)
endif()
