cmake_minimum_required(VERSION 3.25)
project(new_opset LANGUAGES CXX)

find_package(opweave REQUIRED)
opweave_add_pack(opset27 opset27.cpp)
set_target_properties(opset27 PROPERTIES LIBRARY_OUTPUT_DIRECTORY packs)
