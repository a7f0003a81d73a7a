cmake_minimum_required(VERSION 3.25)
project(own_domain LANGUAGES CXX)

find_package(opweave REQUIRED)
opweave_add_pack(signal pack.cpp)
set_target_properties(signal PROPERTIES LIBRARY_OUTPUT_DIRECTORY packs)

# The kernel is loaded by onnxruntime, and needs only its headers.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
add_library(signal_kernels MODULE kernel.cpp)
target_compile_features(signal_kernels PRIVATE cxx_std_20)
target_include_directories(signal_kernels SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
