find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(zlib-ng CONFIG REQUIRED)

opweave_add_layer(ir opweave_support ONNX::onnx protobuf::libprotobuf zlib-ng::zlib)
target_include_directories(opweave_ir PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(opweave_ir PRIVATE $<$<CONFIG:Release>:-O2>)
# Every weight passes through these loops, so they are vectorised in every kind of build.
set_source_files_properties(tensors/convert.cpp tensors/transpose.cpp PROPERTIES COMPILE_OPTIONS -O3)
include(${PROJECT_SOURCE_DIR}/cmake/target_data.cmake)
