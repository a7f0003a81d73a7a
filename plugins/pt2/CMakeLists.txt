find_package(simdjson CONFIG REQUIRED)
find_package(zlib-ng CONFIG REQUIRED)

opweave_add_builtin(pt2)
target_link_libraries(pt2 PRIVATE simdjson::simdjson zlib-ng::zlib)
