# The verifier needs only onnxruntime's C header: it loads the library when a run asks for it.
find_path(OPWEAVE_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT OPWEAVE_ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "onnxruntime_c_api.h is not found: building without --verify")
  return()
endif()

# conda-forge's Python package holds a newer runtime than its C++ one, and only that one loads opset 26.
string(REGEX REPLACE "/include(/.*)?$" "" prefix ${OPWEAVE_ONNXRUNTIME_INCLUDE_DIR})
file(GLOB newest ${prefix}/lib/python3*/site-packages/onnxruntime/capi/libonnxruntime.so.* ${prefix}/lib/libonnxruntime.so.1)
list(POP_BACK newest library)
set(OPWEAVE_ONNXRUNTIME_LIBRARY "${library}" CACHE STRING "The onnxruntime that --verify loads, where this file exists")

find_package(Boost CONFIG REQUIRED)
find_package(Threads REQUIRED)
opweave_add_builtin(onnxruntime_verifier)
set_target_properties(onnxruntime_verifier PROPERTIES OUTPUT_NAME onnxruntime)
target_include_directories(onnxruntime_verifier SYSTEM PRIVATE ${OPWEAVE_ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(onnxruntime_verifier PRIVATE
  BOOST_DLL_USE_STD_FS OPWEAVE_ONNXRUNTIME_LIBRARY="${OPWEAVE_ONNXRUNTIME_LIBRARY}")
target_link_libraries(onnxruntime_verifier PRIVATE Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
