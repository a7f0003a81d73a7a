find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# The command line exports through the host API alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(opweave_cli ${sources})
target_link_libraries(opweave_cli PRIVATE opweave::opweave opweave_support CLI11::CLI11 spdlog::spdlog ${CMAKE_DL_LIBS})
target_compile_definitions(opweave_cli PRIVATE BOOST_DLL_USE_STD_FS)
set_target_properties(opweave_cli PROPERTIES OUTPUT_NAME opweave)
# CLI11 runs for microseconds, and optimising it fully takes a minute.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)

# The files that `opweave new-pack` writes.
file(GLOB_RECURSE template RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pack_template CONFIGURE_DEPENDS pack_template/*)
set(table "")
foreach(name IN LISTS template)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pack_template/${name})
  file(READ pack_template/${name} text)
  string(REGEX REPLACE "\\.in$" "" name ${name})
  string(APPEND table "TemplateFile{\"${name}\", R\"file(${text})file\"},\n")
endforeach()
file(CONFIGURE OUTPUT pack_template.inc CONTENT "@table@" @ONLY)
target_include_directories(opweave_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
