# Generates the two tables that ir/legality is compiled with: ONNX's operators, and the shipped profiles.

# Every version of every operator, by name and then by opset. Calling onnx's per-schema functions on demand spares
# each export the start-up of its registry, which builds them all.
function(opweave_generate_schema_table output)
  get_target_property(hints ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
  find_file(OPWEAVE_ONNX_OPERATOR_SETS onnx/defs/operator_sets.h HINTS ${hints} REQUIRED)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${OPWEAVE_ONNX_OPERATOR_SETS})
  file(READ ${OPWEAVE_ONNX_OPERATOR_SETS} header)
  string(REGEX MATCHALL "class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME\\(Onnx, [0-9]+, [A-Za-z0-9]+\\)" rows "${header}")
  list(TRANSFORM rows REPLACE ".*Onnx, ([0-9]+), ([A-Za-z0-9]+).*" "\\2 \\1")
  list(TRANSFORM rows REPLACE " ([0-9])$" " 0\\1")
  list(REMOVE_DUPLICATES rows)
  list(SORT rows)
  list(TRANSFORM rows REPLACE "(.+) 0?([0-9]+)" "{\"\\1\", \\2, &onnx::GetOpSchema<onnx::\\1_Onnx_ver\\2>},")
  list(JOIN rows "\n" table)
  file(CONFIGURE OUTPUT ${output} CONTENT "@table@\n" @ONLY)
endfunction()

function(opweave_generate_profile_table output)
  file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/profiles/*.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
  set(table "")
  foreach(profile IN LISTS profiles)
    cmake_path(GET profile STEM name)
    file(READ ${profile} yaml)
    string(APPEND table "ShippedProfile{\"${name}\", R\"yaml(${yaml})yaml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@table@" @ONLY)
endfunction()

opweave_generate_schema_table(${CMAKE_CURRENT_BINARY_DIR}/schema_table.inc)
opweave_generate_profile_table(${CMAKE_CURRENT_BINARY_DIR}/profile_table.inc)
