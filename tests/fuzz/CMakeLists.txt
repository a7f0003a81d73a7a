# The fuzzer needs Clang and only the parsers, so it is a project of its own. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(opweave_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Boost CONFIG REQUIRED COMPONENTS json)
find_package(libzip CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(zlib-ng CONFIG REQUIRED)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(patterns
  core/plugins/api core/plugins/composition core/plugins/context core/plugins/options core/plugins/plugin
  core/plugins/registry core/plugins/schema support/cancellation
  exporter/read/* exporter/verify/npz ir/sizes/* ir/tensors/* ir/torch/datum ir/torch/program ir/torch/verify
  plugins/common/zip/* plugins/readers/pt2/* plugins/readers/safetensors/header
  ir/torch/weights support/os/descriptor support/os/scratch support/text)
list(TRANSFORM patterns REPLACE "(.+)" "${root}/\\1.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${patterns})

add_executable(fuzzer entry.cpp ${sources})
target_include_directories(fuzzer PRIVATE ${root}/include ${root})
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS OPWEAVE_VERSION="fuzz")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only ${sanitizers})
target_link_options(fuzzer PRIVATE ${sanitizers})
target_link_libraries(fuzzer PRIVATE Boost::json libzip::zip yaml-cpp::yaml-cpp zlib-ng::zlib)
foreach(target IN ITEMS archive graph pickle size schema npz safetensors)
  file(CREATE_LINK fuzzer ${PROJECT_BINARY_DIR}/${target} SYMBOLIC)
endforeach()
