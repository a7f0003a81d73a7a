# Precompiled headers, which save about a third of a build, and the ccache settings that they need.
# Included last, when all targets exist.

function(opweave_precompile target)
  if(NOT TARGET ${target})
    return()
  endif()
  list(TRANSFORM ARGN REPLACE "(.+)" "<\\1>" OUTPUT_VARIABLE headers)
  target_precompile_headers(${target} PRIVATE ${headers})

  # A file with flags of its own cannot use its target's header.
  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_source_file_property(flags ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(flags)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()

  if(CMAKE_CXX_COMPILER_LAUNCHER STREQUAL "ccache")
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ccache)
  endif()
endfunction()

set(standard_headers algorithm array cmath deque filesystem functional map memory memory_resource mutex numeric optional
  ranges set span stdexcept string unordered_map variant vector)
foreach(target IN ITEMS opweave_core opweave_cli pt2 torchscript)
  opweave_precompile(${target} ${standard_headers})
endforeach()
foreach(target IN ITEMS opset9 opset10 opset18 microsoft)
  opweave_precompile(${target} cmath functional numeric opweave/pack.hpp opweave/weave.hpp)
endforeach()
opweave_precompile(unit_tests ${standard_headers} gtest/gtest.h)
