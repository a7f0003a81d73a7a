cmake_minimum_required(VERSION 3.25)
project(opweave VERSION 0.1.0 DESCRIPTION "A PyTorch-to-ONNX exporter" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

option(OPWEAVE_BUILD_TESTS "Build the C++ tests and the packs that tests load" OFF)

include(cmake/build.cmake)

foreach(folder IN ITEMS core opset9 opset10 opset18 plugins cli)
  add_subdirectory(${folder})
endforeach()
if(OPWEAVE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
