find_package(Boost CONFIG REQUIRED COMPONENTS json)

opweave_add_builtin(pt2)
target_link_libraries(pt2 PRIVATE zip_reader Boost::json)
