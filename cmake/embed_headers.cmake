# Writes the headers that generated kernels need into a C++ file, as text without includes.
# Usage: cmake -DROOT=<the sources> -DOUTPUT=<file> -P embed_headers.cmake
cmake_minimum_required(VERSION 3.25)

# Appends a header to the variable `text`, after those of ours that it includes.
function(append_header path)
  if(path IN_LIST seen)
    return()
  endif()
  list(APPEND seen ${path})
  file(READ ${ROOT}/${path} content)
  string(REGEX MATCHALL "#include \"[^\"]+\"" includes "${content}")
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "#include \"(.+)\"" "\\1" included "${include}")
    string(REGEX REPLACE "^flowgpu/" "include/flowgpu/" included "${included}")
    append_header(${included})
  endforeach()
  string(REGEX REPLACE "#(pragma once|pragma GCC visibility[^\n]*|include \"[^\"]+\"|include <[a-z]+>)\n" "" content "${content}")
  set(text "${text}\n// ${path}\n${content}" PARENT_SCOPE)
  set(seen ${seen} PARENT_SCOPE)
endfunction()

append_header(kernels/warp/run.cuh)
file(READ ${ROOT}/kernels/warp/standard.hpp standard)
string(REPLACE "#pragma once\n\n" "" standard "${standard}")
file(WRITE ${OUTPUT} "#include \"kernels/generator/generator.hpp\"
namespace flowgpu::kernels::generator {
const std::string_view standard_headers = R\"headers(${standard})headers\";
const std::string_view device_headers = R\"headers(${text})headers\";
}
")
