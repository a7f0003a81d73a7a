// A profile: what a runtime or toolchain accepts, as data.
#pragma once

#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <opweave/config.hpp>
#include <opweave/dtype.hpp>
#include <set>
#include <string>
#include <vector>

namespace opweave::impl {

struct Denials;

/// The end of a range of opsets that has none.
inline constexpr int any_later_opset = std::numeric_limits<int>::max();

struct Profile {
  std::string name;
  int lowest_opset = 9;
  int highest_opset = any_later_opset;  ///< also within `highest_ir`
  int highest_ir = 0;                   ///< 0 for any
  int highest_rank = 0;                 ///< 0 for any
  int integer_bits = 0;                 ///< how many of an integer's bits the toolchain keeps; 0 for all
  bool fixed_shapes = false;
  std::set<DType> interface_only;            ///< dtypes that only the model's inputs and outputs may have
  std::vector<std::filesystem::path> files;  ///< those that it was read from
  std::set<std::string, std::less<>> workarounds;
  /// The packs that it switches on, and what it sets their options to.
  std::vector<std::string> packs;
  std::map<std::string, std::string> pack_options;
  std::shared_ptr<const Denials> denials;  ///< null for none
};

/// A profile that a pack holds, or a file beside the plugins.
struct FoundProfile {
  std::string yaml;
  std::string pack;
  std::filesystem::path file;
};
using FoundProfiles = std::map<std::string, FoundProfile>;

/// What the packs add to what a profile can name.
struct ProfileScope {
  FoundProfiles profiles;
  std::set<std::string, std::less<>> operators;  ///< of ONNX's own, that packs declare
};

/// The profile that `config` names, with its denials added. Throws ExportError.
Profile load_profile(const Config& config, const ProfileScope& scope);
/// The names of the profiles that are built in.
std::vector<std::string> shipped_profiles();

}  // namespace opweave::impl
