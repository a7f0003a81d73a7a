// A profile: what a runtime or toolchain accepts, as data.
#pragma once

#include <map>
#include <opweave/config.hpp>
#include <string>

namespace opweave::core {

struct Profile {
  std::string name;
  int lowest_opset = 9;
  int highest_opset = 26;
};

/// The profile that `config` names, with its denials added. `from_packs` maps names to YAML. Throws Stop.
Profile load_profile(const Config& config, const std::map<std::string, std::string>& from_packs);

}  // namespace opweave::core
