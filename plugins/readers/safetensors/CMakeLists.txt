find_package(Boost CONFIG REQUIRED COMPONENTS json)

opweave_add_builtin(safetensors)
target_link_libraries(safetensors PRIVATE Boost::json)
