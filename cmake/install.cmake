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

# An installation holds its own copies of the libraries that are not the system's, so it can be moved to any machine.
find_program(OPWEAVE_PATCHELF patchelf)
set(bundle "include([[${PROJECT_SOURCE_DIR}/cmake/bundle.cmake]])
  opweave_bundle(PATCHELF [[${OPWEAVE_PATCHELF}]] NM [[${CMAKE_NM}]] STRIP [[${CMAKE_STRIP}]] BUILD [[${PROJECT_BINARY_DIR}]]")
get_property(plugins GLOBAL PROPERTY OPWEAVE_PLUGINS)
list(TRANSFORM plugins REPLACE "(.+)" "$<TARGET_FILE:\\1>")
list(JOIN plugins " " plugins)
install(CODE "${bundle} NAME opweave FOLDER ${OPWEAVE_PLUGIN_DIR}/libraries
  EXECUTABLES $<TARGET_FILE:opweave_cli> LIBRARIES $<TARGET_FILE:opweave> MODULES ${plugins})")
# libtorch has hundreds of megabytes, so the reader is a component to ask for.
if(TARGET torchscript)
  set(component COMPONENT torchscript EXCLUDE_FROM_ALL)
  install(TARGETS torchscript LIBRARY DESTINATION ${OPWEAVE_PLUGIN_DIR} ${component})
  install(TARGETS torchscript_libtorch LIBRARY DESTINATION ${OPWEAVE_PLUGIN_DIR}/torchscript ${component})
  install(CODE "${bundle} NAME torchscript FOLDER ${OPWEAVE_PLUGIN_DIR}/torchscript
    MODULES $<TARGET_FILE:torchscript> $<TARGET_FILE:torchscript_libtorch>)" ${component})
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_DESCRIPTION ${PROJECT_DESCRIPTION})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};opweave;Unspecified;/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
