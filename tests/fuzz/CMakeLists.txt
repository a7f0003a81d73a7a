# The fuzzer needs Clang and only the parsers, so it is a project of its own. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(opweave_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(libdeflate CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(zlib-ng CONFIG REQUIRED)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(patterns
  plugins/api plugins/context plugins/plugin plugins/registry plugins/schema
  sizes/* source/* stages/read support/* verify/npz weights/*)
list(TRANSFORM patterns REPLACE "(.+)" "${root}/core/src/\\1.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${patterns} ${root}/plugins/pt2/*.cpp)

add_executable(fuzzer entry.cpp ${sources})
target_include_directories(fuzzer PRIVATE ${root}/core/include ${root}/core/src)
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only ${sanitizers})
target_link_options(fuzzer PRIVATE ${sanitizers})
target_link_libraries(fuzzer PRIVATE libdeflate::libdeflate_shared libzip::zip simdjson::simdjson zlib-ng::zlib)
foreach(target IN ITEMS archive graph pickle size schema npz)
  file(CREATE_LINK fuzzer ${PROJECT_BINARY_DIR}/${target} SYMBOLIC)
endforeach()
