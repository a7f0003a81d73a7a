find_package(libzip CONFIG REQUIRED)
find_package(zlib-ng CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zip_reader STATIC ${sources})
target_link_libraries(zip_reader PUBLIC opweave::headers libzip::zip zlib-ng::zlib)
