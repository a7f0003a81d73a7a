find_package(libzip CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The unit tests link this, to reach what the shared library hides.
opweave_add_layer(exporter opweave_core libzip::zip Threads::Threads)
target_compile_definitions(opweave_exporter PRIVATE OPWEAVE_VERSION="${PROJECT_VERSION}")

add_library(opweave SHARED $<TARGET_OBJECTS:opweave_exporter>)
add_library(opweave::opweave ALIAS opweave)
target_link_libraries(opweave PRIVATE opweave_exporter PUBLIC opweave::headers)
# protobuf's package names every part of abseil, and each library that is loaded delays the start.
target_link_options(opweave PRIVATE LINKER:--as-needed LINKER:-z,defs
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/library.map)
set_target_properties(opweave PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
