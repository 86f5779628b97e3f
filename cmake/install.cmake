include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/flowgpu)
install(TARGETS flowgpu EXPORT flowgpu-shared)
install(TARGETS flowgpu_static EXPORT flowgpu-static)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT flowgpu-shared NAMESPACE flowgpu:: DESTINATION ${package_folder})
install(EXPORT flowgpu-static NAMESPACE flowgpu:: DESTINATION ${package_folder})
if(FLOWGPU_PROGRAM)
  install(TARGETS flowgpu_program)
endif()

configure_package_config_file(cmake/flowgpu-config.cmake.in flowgpu-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(flowgpu-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/flowgpu-config.cmake ${PROJECT_BINARY_DIR}/flowgpu-config-version.cmake
        DESTINATION ${package_folder})
