# Highway, nlohmann/json, CLI11 and stb are used as headers only, so a copy of those headers is all that
# an offline machine needs, and users of the library need none of them.

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

function(flowgpu_find_headers name header package)
  find_path(FLOWGPU_${name}_HEADERS ${header} HINTS ${FLOWGPU_DEPENDENCIES}/include)
  if(NOT FLOWGPU_${name}_HEADERS)
    message(FATAL_ERROR "${header} was not found. Install ${package}, or run `make setup`.")
  endif()
  set(flowgpu_header_folders ${flowgpu_header_folders} ${FLOWGPU_${name}_HEADERS} PARENT_SCOPE)
endfunction()

flowgpu_find_headers(HIGHWAY hwy/highway.h libhwy-dev)
flowgpu_find_headers(JSON nlohmann/json.hpp nlohmann-json3-dev)
if(FLOWGPU_PROGRAM)
  flowgpu_find_headers(CLI11 CLI/CLI.hpp libcli11-dev)
  flowgpu_find_headers(STB stb/stb_image_write.h libstb-dev)
endif()

set(flowgpu_has_cuda OFF)
if(FLOWGPU_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(flowgpu_has_cuda ON)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # 90 brings PTX, for later cards
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit 12.0 REQUIRED)
    # CMake 3.25 does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  endif()
endif()
message(STATUS "flowgpu: CUDA back end ${flowgpu_has_cuda}")

if(FLOWGPU_PROGRAM AND FLOWGPU_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()

# Inside another project, Fortran is built only if that project uses the language.
if(FLOWGPU_FORTRAN AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  endif()
endif()
