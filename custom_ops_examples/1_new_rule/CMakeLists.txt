cmake_minimum_required(VERSION 3.25)
project(new_rule LANGUAGES CXX)

find_package(opweave REQUIRED)
opweave_add_pack(gradients gradients.cpp)
opweave_add_pack(no_sigmoid no_sigmoid.cpp)
