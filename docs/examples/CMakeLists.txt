# The examples use the shared library, as a user would. Each checks its own result.

foreach(name quickstart rational_quadratic_spline transformations custom_layer reverse_kl importance_sampling)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE flowgpu::flowgpu)
  target_compile_options(example_${name} PRIVATE -O0)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()

# Those of linking/ are built from a CPack archive, by a project of their own.
add_test(NAME package COMMAND ${PROJECT_SOURCE_DIR}/tests/bindings/package_test.sh archive ${PROJECT_BINARY_DIR})
