include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flowgpu)
install(TARGETS flowgpu EXPORT flowgpu-shared)
install(TARGETS flowgpu_static EXPORT flowgpu-static)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT flowgpu-shared NAMESPACE flowgpu:: DESTINATION ${package_folder})
install(EXPORT flowgpu-static NAMESPACE flowgpu:: DESTINATION ${package_folder})
if(TARGET flowgpu_fortran)
  install(TARGETS flowgpu_fortran EXPORT flowgpu-shared)
  # A module file suits one compiler only, so the source comes too.
  install(DIRECTORY ${PROJECT_BINARY_DIR}/fortran src/bindings/fortran DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/flowgpu)
endif()
if(FLOWGPU_PROGRAM)
  install(TARGETS flowgpu_program)
endif()

configure_package_config_file(cmake/flowgpu-config.cmake.in flowgpu-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(flowgpu-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/flowgpu-config.cmake ${PROJECT_BINARY_DIR}/flowgpu-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
set(static_flags "-lstdc++ -lm ${OpenMP_CXX_FLAGS} -pthread -ldl")
if(flowgpu_has_cuda)
  string(APPEND static_flags " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -lrt")
endif()
configure_file(cmake/flowgpu.pc.in flowgpu.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/flowgpu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
