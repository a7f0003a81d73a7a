cmake_minimum_required(VERSION 3.25)
project(redirect LANGUAGES CXX)

find_package(opweave REQUIRED)
opweave_add_pack(quick_gelu quick_gelu.cpp)
