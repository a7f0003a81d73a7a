find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# The command line exports through the host API alone. It shares the core's text helpers by compiling them again.
set(core_sources ${PROJECT_SOURCE_DIR}/core/src)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(opweave_cli ${sources}
  ${core_sources}/report/escape.cpp ${core_sources}/report/json.cpp ${core_sources}/report/paths.cpp
  ${core_sources}/support/text.cpp)
target_include_directories(opweave_cli PRIVATE ${core_sources})
target_link_libraries(opweave_cli PRIVATE opweave::opweave Boost::headers CLI11::CLI11 spdlog::spdlog)
set_target_properties(opweave_cli PROPERTIES OUTPUT_NAME opweave)
# CLI11 runs for microseconds, and optimising it fully takes a minute.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)
