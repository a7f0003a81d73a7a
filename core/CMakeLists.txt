opweave_add_layer(core opweave_ir ${CMAKE_DL_LIBS})
target_compile_definitions(opweave_core PRIVATE BOOST_DLL_USE_STD_FS)
