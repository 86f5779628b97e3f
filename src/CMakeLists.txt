file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER core_sources EXCLUDE REGEX "/(cli|python)/[^/]*$")
add_library(flowgpu_core OBJECT ${core_sources})
target_link_libraries(flowgpu_core PRIVATE flowgpu_internal)
# Nothing here is a hot loop that -O3 would speed up, and -O2 builds much faster.
target_compile_options(flowgpu_core PRIVATE $<$<CONFIG:Release>:-O2>)

set(system_libraries OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
if(flowgpu_has_cuda)
  list(APPEND system_libraries CUDA::cudart_static)  # unlike libcuda, it loads without a driver
endif()

function(flowgpu_library name kind)
  add_library(${name} ${kind} $<TARGET_OBJECTS:flowgpu_core> ${flowgpu_cpu_objects} $<TARGET_OBJECTS:flowgpu_generator> $<TARGET_OBJECTS:flowgpu_cuda>)
  add_library(flowgpu::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # A project in C or Fortran alone has no C++ compiler to ask this of.
  target_compile_features(${name} PUBLIC $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
  target_link_libraries(${name} PRIVATE ${system_libraries})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME flowgpu LINKER_LANGUAGE CXX)
endfunction()

flowgpu_library(flowgpu SHARED)
flowgpu_library(flowgpu_static STATIC)
set_target_properties(flowgpu PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(flowgpu PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(flowgpu PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(FLOWGPU_FORTRAN AND CMAKE_Fortran_COMPILER_LOADED)
  add_library(flowgpu_fortran STATIC bindings/fortran/flowgpu.F90)
  add_library(flowgpu::flowgpu_fortran ALIAS flowgpu_fortran)
  set_target_properties(flowgpu_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/fortran)
  target_include_directories(flowgpu_fortran INTERFACE
    $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/fortran> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/flowgpu/fortran>)
  target_link_libraries(flowgpu_fortran PUBLIC flowgpu)
  target_compile_options(flowgpu_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-fno-semantic-interposition>)
endif()

if(SKBUILD)
  add_subdirectory(bindings/python)
endif()

if(FLOWGPU_PROGRAM)
  file(GLOB program_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_library(flowgpu_commands OBJECT ${program_sources})  # the tests also link them to the emulator
  target_link_libraries(flowgpu_commands PRIVATE flowgpu_internal)
  add_executable(flowgpu_program)
  target_link_libraries(flowgpu_program PRIVATE flowgpu_commands flowgpu_static)
  if(MPI_CXX_FOUND)
    target_link_libraries(flowgpu_commands PUBLIC MPI::MPI_CXX)
    set_source_files_properties(cli/ranks.cpp PROPERTIES COMPILE_DEFINITIONS FLOWGPU_WITH_MPI)
  endif()
  target_compile_options(flowgpu_commands PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(flowgpu_program PROPERTIES OUTPUT_NAME flowgpu RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
