// A profile: what a runtime or toolchain accepts, as data.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <opweave/config.hpp>
#include <opweave/dtype.hpp>
#include <set>
#include <string>
#include <vector>

namespace opweave::impl {

struct Denials;

struct Profile {
  std::string name;
  int lowest_opset = 9;
  int highest_opset = 26;  ///< also within `highest_ir`
  int highest_ir = 0;      ///< 0 for any
  int highest_rank = 0;    ///< 0 for any
  int integer_bits = 0;    ///< how many of an integer's bits the toolchain keeps; 0 for all
  bool fixed_shapes = false;
  std::set<DType> interface_only;            ///< dtypes that only the model's inputs and outputs may have
  std::vector<std::filesystem::path> files;  ///< those that it was read from
  std::set<std::string, std::less<>> workarounds;
  std::shared_ptr<const Denials> denials;  ///< null for none
};

/// The profile that `config` names, with its denials added. `from_packs` maps names to YAML. Throws ExportError.
Profile load_profile(const Config& config, const std::map<std::string, std::string>& from_packs);

/// The names of the profiles that are built in.
std::vector<std::string> shipped_profiles();

}  // namespace opweave::impl
