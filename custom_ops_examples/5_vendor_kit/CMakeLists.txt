cmake_minimum_required(VERSION 3.25)
project(acme_opweave VERSION 0.1.0 LANGUAGES CXX)

# opweave's Python package has the headers inside, and says where. Any other installation is found from the PATH.
get_filename_component(beside_python "${Python_EXECUTABLE}" DIRECTORY)
find_program(OPWEAVE_COMMAND opweave HINTS ${beside_python})
if(OPWEAVE_COMMAND)
  # pip hides the installed packages from a build, by way of these variables.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${OPWEAVE_COMMAND} --prefix
    OUTPUT_VARIABLE opweave_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(opweave REQUIRED HINTS ${opweave_prefix})

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
opweave_add_pack(acme_pack ${sources})
set_target_properties(acme_pack PROPERTIES OUTPUT_NAME acme)
target_compile_definitions(acme_pack PRIVATE PACK_VERSION="${PROJECT_VERSION}")
# The pack then loads beside any C++ runtime, whichever compiler built it.
target_link_options(acme_pack PRIVATE -static-libstdc++)
install(TARGETS acme_pack LIBRARY DESTINATION acme_opweave)
