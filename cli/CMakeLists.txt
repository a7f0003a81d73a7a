find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# The command line exports through the host API alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(opweave_cli ${sources})
target_link_libraries(opweave_cli PRIVATE opweave::opweave opweave_support CLI11::CLI11 spdlog::spdlog)
set_target_properties(opweave_cli PROPERTIES OUTPUT_NAME opweave)
# CLI11 runs for microseconds, and optimising it fully takes a minute.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)
