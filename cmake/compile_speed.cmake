# Precompiled headers and unity builds, which together save most of a build. Included last, when all targets exist.

# Compiles the files of each folder as one, so a name in an unnamed namespace must be unique in its folder.
function(opweave_speed_up target)
  list(TRANSFORM ARGN REPLACE "(.+)" "<\\1>" OUTPUT_VARIABLE headers)
  if(headers)
    target_precompile_headers(${target} PRIVATE ${headers})
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)

  get_target_property(sources ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_source_file_property(flags ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(flags)
      # A file with flags of its own is compiled alone, and cannot use its target's header.
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    else()
      cmake_path(GET source PARENT_PATH group)
      cmake_path(RELATIVE_PATH group BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${group} group)
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()

  if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache")
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CMAKE_CXX_COMPILER_LAUNCHER})
  endif()
  # By default GCC collects its garbage from 128 MiB on, which takes a tenth of its time.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)
endfunction()

# The same with the precompiled header of another target, which has the same flags, and is then built with them.
function(opweave_speed_up_like model)
  foreach(target IN LISTS ARGN)
    opweave_speed_up(${target})
    target_precompile_headers(${target} REUSE_FROM ${model})
  endforeach()
  set_target_properties(${model} ${ARGN} PROPERTIES DEFINE_SYMBOL "")
endfunction()

set(standard_headers algorithm array cmath deque filesystem functional map memory memory_resource mutex numeric optional
  ranges set span stdexcept string unordered_map variant vector)
opweave_speed_up(opweave_ir ${standard_headers})
opweave_speed_up(opweave_core ${standard_headers})
opweave_speed_up(opweave_exporter ${standard_headers} chrono opweave/opweave.hpp)
opweave_speed_up(opset9 cmath functional numeric opweave/pack.hpp opweave/weave.hpp)
get_property(plugins GLOBAL PROPERTY OPWEAVE_PLUGINS)
# The run under the sanitizers builds pt2 and no other plugin.
list(REMOVE_ITEM plugins opset9 pt2)
opweave_speed_up_like(opset9 ${plugins})
foreach(target IN ITEMS opweave_support opweave_cli pt2 zip_reader torchscript_libtorch)
  if(TARGET ${target})
    opweave_speed_up(${target})
  endif()
endforeach()
if(TARGET unit_tests)
  opweave_speed_up(unit_tests ${standard_headers} gtest/gtest.h)
endif()
