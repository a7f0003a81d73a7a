# What `cmake --install` lays out. Each plugin installs itself.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/opweave)
target_include_directories(opweave_headers INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(opweave_headers PROPERTIES EXPORT_NAME headers)

install(TARGETS opweave_headers opweave EXPORT opweave_targets LIBRARY DESTINATION lib)
install(TARGETS opweave_cli RUNTIME DESTINATION bin)
install(DIRECTORY core/include/ DESTINATION include)
install(EXPORT opweave_targets NAMESPACE opweave:: FILE opweaveTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(opweaveConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/opweaveConfig.cmake cmake/opweave_add_pack.cmake cmake/pack.map
  ${PROJECT_BINARY_DIR}/opweaveConfigVersion.cmake DESTINATION ${package_dir})
