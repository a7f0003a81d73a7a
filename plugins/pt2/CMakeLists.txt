find_package(libzip CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(zlib-ng CONFIG REQUIRED)

opweave_add_builtin(pt2)
target_link_libraries(pt2 PRIVATE libzip::zip simdjson::simdjson zlib-ng::zlib)
