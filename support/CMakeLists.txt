find_package(Boost CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

opweave_add_layer(support opweave::headers Boost::headers nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp)
