cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES CXX)

find_package(opweave REQUIRED)
find_package(Threads REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(application main.cpp)
target_include_directories(application SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(application PRIVATE opweave::opweave Threads::Threads ${ONNXRUNTIME_LIBRARY})
