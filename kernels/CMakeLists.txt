# A row's bits must not depend on which copy of a loop computed them, so the compiler may not fuse
# multiplies and adds on its own: the code calls fma where it wants one.
set(kernel_options $<IF:$<BOOL:${FLOWGPU_SANITIZE}>,-O1,-O3> -ffp-contract=off -fno-math-errno -fno-trapping-math -Wno-psabi)

add_library(flowgpu_cpu OBJECT cpu/backend.cpp cpu/machine.cpp)
target_link_libraries(flowgpu_cpu PRIVATE flowgpu_internal OpenMP::OpenMP_CXX)
set(cpu_objects $<TARGET_OBJECTS:flowgpu_cpu>)

# The baseline comes first in the link, so that its copies of the standard library's inline
# functions are the ones that are kept.
function(flowgpu_instruction_set name)
  add_library(flowgpu_${name} OBJECT cpu/target.cpp)
  target_link_libraries(flowgpu_${name} PRIVATE flowgpu_internal)
  target_compile_options(flowgpu_${name} PRIVATE ${kernel_options} -fopenmp-simd ${ARGN})
  target_compile_definitions(flowgpu_${name} PRIVATE
    FLOWGPU_TARGET=${name} FLOWGPU_TARGET_NAME="${name}" FLOWGPU_TARGET_TABLE=${name}_target)
  set(cpu_objects ${cpu_objects} $<TARGET_OBJECTS:flowgpu_${name}> PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  flowgpu_instruction_set(baseline -mssse3)
  flowgpu_instruction_set(avx2 -march=haswell -maes -mtune=skylake)
  # Tuned for Skylake, GCC would copy the operations' arguments with slow string instructions.
  flowgpu_instruction_set(avx512 -march=skylake-avx512 -mtune=generic -mprefer-vector-width=512)
else()
  flowgpu_instruction_set(baseline)
endif()
set(flowgpu_cpu_objects ${cpu_objects} PARENT_SCOPE)

# The generator needs no toolkit. It carries the text of the headers that its code calls.
file(GLOB generator_sources CONFIGURE_DEPENDS generator/*.cpp)
file(GLOB device_headers CONFIGURE_DEPENDS portability.hpp math/* fused/* warp/* cuda/*.cuh ../include/flowgpu/dtype.hpp)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake)
add_custom_command(OUTPUT device_headers.cpp DEPENDS ${embed} ${device_headers} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/device_headers.cpp -P ${embed})
add_library(flowgpu_generator OBJECT ${generator_sources} device_headers.cpp)
target_link_libraries(flowgpu_generator PRIVATE flowgpu_internal)
target_compile_options(flowgpu_generator PRIVATE $<$<CONFIG:Release>:-O1>)

# The tests compile these a second time, as C++, for the emulator.
set(cuda_sources cuda/backend.cpp cuda/blas.cpp cuda/runtime.cpp cuda/fused.cu cuda/jobs.cu cuda/solver.cu cuda/sort.cu cuda/specialised.cu cuda/wide.cu)
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(flowgpu_cuda_sources ${cuda_sources} PARENT_SCOPE)

if(flowgpu_has_cuda)
  add_library(flowgpu_cuda OBJECT ${cuda_sources} cuda/blas_loader.cpp cuda/driver.cpp cuda/nvrtc.cpp)
  target_include_directories(flowgpu_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(flowgpu_cuda PRIVATE FLOWGPU_TARGET=gpu FLOWGPU_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_compile_options(flowgpu_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -Xptxas=-warn-spills>)
else()
  add_library(flowgpu_cuda OBJECT cuda/absent.cpp)
endif()
target_link_libraries(flowgpu_cuda PRIVATE flowgpu_internal)
