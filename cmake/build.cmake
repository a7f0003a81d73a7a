# Settings and functions for building opweave itself. The build tree is laid out as an installation is.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(OPWEAVE_PLUGIN_DIR lib/opweave)
# The build finds its own libraries wherever it is moved, and the others where they were at build time.
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the build's search path with empty entries, which the loader takes for the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# Exports are no faster with -O2, which takes half as long again to compile. ir/, with its loops over weights, keeps it.
add_compile_options($<$<CONFIG:Release>:-O1>)

# The public headers: all that a pack needs.
add_library(opweave_headers INTERFACE)
add_library(opweave::headers ALIAS opweave_headers)
target_include_directories(opweave_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(opweave_headers INTERFACE cxx_std_20)

include(${CMAKE_CURRENT_LIST_DIR}/opweave_add_pack.cmake)

# The library opweave_NAME, from every source file in the calling folder and below. It may use what follows NAME.
function(opweave_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(opweave_${name} STATIC ${sources})
  target_include_directories(opweave_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(opweave_${name} PUBLIC ${ARGN})
endfunction()

# A plugin of this tree, from every source file in the calling folder and from those that follow NAME.
function(opweave_add_plugin name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  opweave_add_pack(${name} ${sources} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPWEAVE_PLUGIN_DIR} INSTALL_RPATH $ORIGIN/..)
endfunction()

# The same for one that every installation has.
function(opweave_add_builtin name)
  opweave_add_plugin(${name} ${ARGN})
  set_property(TARGET opweave_core APPEND_STRING PROPERTY OPWEAVE_BUILT_IN_PLUGINS "$<TARGET_FILE_BASE_NAME:${name}> ")
  set_property(GLOBAL APPEND PROPERTY OPWEAVE_PLUGINS ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${OPWEAVE_PLUGIN_DIR})
endfunction()

# The same with the folders below it.
function(opweave_add_opset_pack name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS */*.cpp)
  opweave_add_builtin(${name} ${sources})
endfunction()
