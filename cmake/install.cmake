# What `cmake --install` lays out. Each plugin installs itself.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/opweave)
target_include_directories(opweave_headers INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(opweave_headers PROPERTIES EXPORT_NAME headers)

install(TARGETS opweave_headers opweave EXPORT opweave_targets LIBRARY DESTINATION lib)
install(TARGETS opweave_cli RUNTIME DESTINATION bin)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT opweave_targets NAMESPACE opweave:: FILE opweaveTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(opweaveConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/opweaveConfig.cmake cmake/opweave_add_pack.cmake cmake/pack.map
  ${PROJECT_BINARY_DIR}/opweaveConfigVersion.cmake DESTINATION ${package_dir})

# An optional component that adds what some binaries need from outside the system, so that the installation can be moved
# to another machine. `binaries` is as for file(GET_RUNTIME_DEPENDENCIES).
function(opweave_install_dependencies component binaries)
  install(CODE "include([[${PROJECT_SOURCE_DIR}/cmake/bundle.cmake]])\nopweave_bundle(${binaries})"
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

opweave_install_dependencies(libraries
  "EXECUTABLES $<TARGET_FILE:opweave_cli> LIBRARIES $<TARGET_FILE:opweave> MODULES $<TARGET_FILE:pt2>")
if(TARGET torchscript_libtorch)
  opweave_install_dependencies(libtorch "MODULES $<TARGET_FILE:torchscript_libtorch>")
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};opweave;Unspecified;/;${PROJECT_BINARY_DIR};opweave;libraries;/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
