# Named even if it is not built, so that the core need not be compiled again once libtorch is there.
set_property(TARGET opweave_core APPEND_STRING PROPERTY OPWEAVE_BUILT_IN_PLUGINS "torchscript ")

# Torch's own CMake package would bring in its Python and CUDA settings. A search that failed is repeated.
find_path(OPWEAVE_LIBTORCH_INCLUDE_DIR torch/csrc/jit/serialization/import_read.h)
find_library(OPWEAVE_LIBTORCH_CPU torch_cpu)
find_library(OPWEAVE_LIBTORCH_C10 c10)
if(NOT OPWEAVE_TORCHSCRIPT OR NOT OPWEAVE_LIBTORCH_INCLUDE_DIR OR NOT OPWEAVE_LIBTORCH_CPU OR NOT OPWEAVE_LIBTORCH_C10)
  message(STATUS "libtorch is not found or not wanted: building without the TorchScript reader")
  return()
endif()

# The stub recognises the file. The reader lies in a folder below, where discovery does not look.
find_package(Boost CONFIG REQUIRED)
opweave_add_plugin(torchscript)
target_compile_definitions(torchscript PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(torchscript PRIVATE Boost::headers zip_reader ${CMAKE_DL_LIBS})

add_library(torchscript_libtorch MODULE
  libtorch/archive.cpp libtorch/attributes.cpp libtorch/graph.cpp libtorch/grids.cpp libtorch/screening.cpp
  libtorch/traced.cpp)
target_include_directories(torchscript_libtorch SYSTEM PRIVATE ${OPWEAVE_LIBTORCH_INCLUDE_DIR})
target_include_directories(torchscript_libtorch PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(torchscript_libtorch PRIVATE opweave::headers ${OPWEAVE_LIBTORCH_CPU} ${OPWEAVE_LIBTORCH_C10})
# Its time is spent in libtorch, so optimising it buys only compile time.
target_compile_options(torchscript_libtorch PRIVATE -O0 -g0)
set_target_properties(torchscript_libtorch PROPERTIES
  PREFIX "" OUTPUT_NAME reader INSTALL_RPATH $ORIGIN
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPWEAVE_PLUGIN_DIR}/torchscript)
add_dependencies(torchscript torchscript_libtorch)
