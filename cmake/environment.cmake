# A toolchain file that installs the compiler and the libraries of environment.yml, and builds with them.
# pip uses it, so that a machine needs no C++20 compiler of its own.
set(purpose export)
if(OPWEAVE_TORCHSCRIPT)
  set(purpose torchscript)
endif()
execute_process(COMMAND bash -euc [[source scripts/environment.sh && set_up "$0" && printf %s "$prefix"]] ${purpose}
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/.. OUTPUT_VARIABLE environment COMMAND_ERROR_IS_FATAL ANY)

set(CMAKE_C_COMPILER ${environment}/bin/gcc)
set(CMAKE_CXX_COMPILER ${environment}/bin/g++)
# As in the scripts, so that objects from their builds serve here.
file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR}/.. root)
set(CMAKE_CXX_COMPILER_LAUNCHER ${environment}/bin/ccache base_dir=${root} hash_dir=false depend_mode=true)
list(PREPEND CMAKE_PREFIX_PATH ${environment})
