file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cli/[^/]*$")
add_library(flowgpu_core OBJECT ${core_sources})
target_link_libraries(flowgpu_core PRIVATE flowgpu_internal)
# Nothing here is a hot loop that -O3 would speed up, and -O2 builds much faster.
target_compile_options(flowgpu_core PRIVATE $<$<CONFIG:Release>:-O2>)

set(system_libraries OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
if(flowgpu_has_cuda)
  list(APPEND system_libraries CUDA::cudart_static)  # unlike libcuda, it loads without a driver
endif()

function(flowgpu_library name kind)
  add_library(${name} ${kind} $<TARGET_OBJECTS:flowgpu_core> ${flowgpu_cpu_objects} $<TARGET_OBJECTS:flowgpu_cuda>)
  add_library(flowgpu::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_link_libraries(${name} PRIVATE ${system_libraries})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME flowgpu LINKER_LANGUAGE CXX)
endfunction()

flowgpu_library(flowgpu SHARED)
flowgpu_library(flowgpu_static STATIC)
set_target_properties(flowgpu PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(FLOWGPU_PROGRAM)
  file(GLOB program_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(flowgpu_program ${program_sources})
  target_link_libraries(flowgpu_program PRIVATE flowgpu_internal flowgpu_static)
  target_compile_options(flowgpu_program PRIVATE $<$<CONFIG:Release>:-O1>)
  set_target_properties(flowgpu_program PROPERTIES OUTPUT_NAME flowgpu RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
