# find_package(opweave) gives opweave::opweave for hosts, opweave::headers, and opweave_add_pack for packs.
include(${CMAKE_CURRENT_LIST_DIR}/opweaveTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/opweave_add_pack.cmake)
