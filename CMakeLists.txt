cmake_minimum_required(VERSION 3.25)
project(flowgpu VERSION 0.1.0 DESCRIPTION "Normalizing flows in C++ and CUDA" LANGUAGES CXX)

option(FLOWGPU_CUDA "Build the CUDA back end if the toolkit is found" ON)
option(FLOWGPU_PROGRAM "Build the flowgpu program" ${PROJECT_IS_TOP_LEVEL})
option(FLOWGPU_MPI "Let the program run on several ranks if MPI is found" ON)
option(FLOWGPU_FORTRAN "Build the Fortran module if a compiler is found" ON)
option(FLOWGPU_TESTS "Build the tests" OFF)
option(FLOWGPU_EMULATOR "With the tests, also run them on emulated CUDA" ON)
set(FLOWGPU_DEPENDENCIES "" CACHE PATH "A folder that `make stage` filled, for machines that are offline")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

# What all of our own code is compiled with.
add_library(flowgpu_internal INTERFACE)
target_include_directories(flowgpu_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(flowgpu_internal SYSTEM INTERFACE ${flowgpu_header_folders})
target_compile_definitions(flowgpu_internal INTERFACE FLOWGPU_VERSION="${PROJECT_VERSION}")
target_compile_options(flowgpu_internal INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition>)

add_subdirectory(kernels)
add_subdirectory(src)
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(FLOWGPU_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(docs/examples)
endif()
