find_package(Boost CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(libdeflate CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The objects stand apart from the library so that the unit tests can reach what it hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(opweave_core OBJECT ${sources})
target_include_directories(opweave_core PUBLIC src PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(opweave_core PRIVATE OPWEAVE_VERSION="${PROJECT_VERSION}" BOOST_DLL_USE_STD_FS)
target_link_libraries(opweave_core PUBLIC
  opweave::headers Boost::headers ONNX::onnx protobuf::libprotobuf yaml-cpp::yaml-cpp
  libdeflate::libdeflate_shared libzip::zip Threads::Threads ${CMAKE_DL_LIBS})
# Every weight passes through these loops, so they are vectorised in every kind of build.
set_source_files_properties(src/weights/convert.cpp src/weights/transpose.cpp PROPERTIES COMPILE_OPTIONS -O3)
include(${PROJECT_SOURCE_DIR}/cmake/target_data.cmake OPTIONAL)

add_library(opweave SHARED)
add_library(opweave::opweave ALIAS opweave)
target_link_libraries(opweave PRIVATE opweave_core PUBLIC opweave::headers)
# protobuf's package names every part of abseil, and each library that is loaded delays the start.
target_link_options(opweave PRIVATE LINKER:--as-needed)
set_target_properties(opweave PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
