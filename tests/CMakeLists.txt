find_package(GTest CONFIG REQUIRED)

# Each file in packs/ is a plugin that tests load. No export finds them by itself.
set(test_pack_dir ${PROJECT_BINARY_DIR}/test_packs)
add_custom_target(test_packs)
file(GLOB pack_sources CONFIGURE_DEPENDS packs/*.cpp packs/*.c ../custom_ops_examples/6_new_opset/*.cpp)
foreach(source IN LISTS pack_sources)
  cmake_path(GET source STEM name)
  opweave_add_pack(test_pack_${name} ${source})
  set_target_properties(test_pack_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${test_pack_dir})
  # Their speed does not matter, and unoptimised objects are shared with the dev build through ccache.
  target_compile_options(test_pack_${name} PRIVATE -O0)
  add_dependencies(test_packs test_pack_${name})
endforeach()

# A pack and a host that see only the headers of one release.
function(opweave_add_frozen name folder)
  add_library(${name}_pack MODULE ${folder}/pack.c)
  set_target_properties(${name}_pack PROPERTIES PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${test_pack_dir})
  add_executable(${name}_host ${folder}/host.c ${folder}/pack.c)
  target_link_libraries(${name}_host PRIVATE $<LINK_ONLY:opweave>)
  foreach(target IN ITEMS ${name}_pack ${name}_host)
    target_include_directories(${target} PRIVATE ${folder})
  endforeach()
endfunction()
opweave_add_frozen(frozen frozen)
opweave_add_frozen(frozen_0_2 frozen/0.2)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
find_package(Boost CONFIG REQUIRED COMPONENTS json)
add_executable(unit_tests ${unit_sources} ../plugins/readers/safetensors/header.cpp)
target_link_libraries(unit_tests PRIVATE opweave_exporter quantize_kernels Boost::json GTest::gtest_main)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE
  OPWEAVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  OPWEAVE_PLUGIN_DIR="${PROJECT_BINARY_DIR}/${OPWEAVE_PLUGIN_DIR}"
  OPWEAVE_TEST_PACK_DIR="${test_pack_dir}")
add_test(NAME unit_tests COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit_tests PROPERTIES ENVIRONMENT OPWEAVE_VERIFY_IR=1)
if(CMAKE_CXX_FLAGS_DEBUG MATCHES "-fsanitize=thread")
  target_compile_options(opweave_support PUBLIC -include${CMAKE_CURRENT_SOURCE_DIR}/unit/threads.h)
endif()

# Preloaded by test_output.py, to stop the command line at each change that it makes to the disk.
add_library(disk_faults MODULE disk_faults.c)
set_target_properties(disk_faults PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(disk_faults PRIVATE ${CMAKE_DL_LIBS})
