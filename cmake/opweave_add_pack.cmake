# opweave_add_pack(NAME SOURCES...): builds NAME.so, a plugin that links nothing of opweave and exports one symbol.
function(opweave_add_pack name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE opweave::headers)
  set_target_properties(${name} PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pack.map")
  endif()
endfunction()
