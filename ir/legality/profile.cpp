#include "ir/legality/profile.hpp"

#include <algorithm>
#include <array>

#include "ir/legality/denial.hpp"
#include "ir/legality/workarounds.hpp"
#include "ir/onnx/ir_version.hpp"
#include "support/text.hpp"
#include "support/yaml.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

struct ShippedProfile {
  std::string_view name;
  std::string_view yaml;
};

constexpr std::array shipped{
#include "profile_table.inc"
};

/// Below this comment a shipped profile has only lines "  - DENIAL". Every export reads the default profile's hundreds,
/// so they bypass the YAML parser, which is slow.
constexpr std::string_view generated_mark = "  # The rest is written by";

constexpr int deepest_extension = 8;

[[noreturn]] void reject_profile(const std::string& message) { throw ExportError(Diagnostic::bad_config, message); }

template <class T>
T scalar(const YAML::Node& node, std::string_view key, std::string_view expected) {
  T value{};
  if (!node.IsScalar() || !YAML::convert<T>::decode(node, value)) reject_profile(cat(key, " takes ", expected));
  return value;
}

int positive(const YAML::Node& node, std::string_view key) {
  constexpr std::string_view expected = "a number above 0";
  const int value = scalar<int>(node, key, expected);
  if (value <= 0) reject_profile(cat(key, " takes ", expected));
  return value;
}

YAML::Node list(const YAML::Node& node, std::string_view key) {
  if (!node.IsSequence() && !node.IsNull()) reject_profile(cat(key, " takes a list"));
  return node;
}

/// Reads a profile and those that it extends.
class Reader {
 public:
  explicit Reader(const ProfileScope& scope) : scope_(scope) {}

  /// A relative path starts at `folder`. Returns the profile's name.
  std::string read(const std::string& name, const fs::path& folder, int depth) {
    if (depth > deepest_extension) reject_profile("the profiles extend each other without end");
    const Source source = find(name, folder);
    try {
      const std::size_t generated = source.trusted ? source.yaml.find(generated_mark) : std::string::npos;
      const YAML::Node root =
          source.path.empty() ? parse_yaml(source.yaml.substr(0, generated), name) : read_yaml(source.path);
      if (!source.path.empty()) profile_.files.push_back(source.path);
      if (!root.IsMap()) reject_profile("it is not a map of keys such as opsets and deny");
      if (const YAML::Node base = root["extends"]) {
        read(scalar<std::string>(base, "extends", "a profile's name or path"), source.path.parent_path(), depth + 1);
      }
      if (!source.pack.empty()) profile_.packs.push_back(source.pack);
      for (const auto& entry : root) read_key(entry.first.Scalar(), entry.second, source.trusted);
      if (generated != std::string::npos) read_generated(std::string_view(source.yaml).substr(generated));
    } catch (const ConfigError& error) {
      reject_profile(cat("in the profile ", error.what()));
    } catch (const ExportError& stop) {
      if (std::string_view(stop.what()).starts_with("in the profile ")) throw;
      reject_profile(cat("in the profile ", name, ": ", stop.what()));
    }
    return source.path.empty() ? name : source.path.stem().string();
  }

  void deny_by_user(std::string_view text) { add(denials_.by_op, text, {.by_user = true}, false); }

  Profile finish(std::string name) {
    profile_.name = std::move(name);
    while (profile_.highest_ir > 0 && ir_version_at(profile_.highest_opset) > profile_.highest_ir) {
      profile_.highest_opset = std::min(profile_.highest_opset - 1, newest_known_opset());
      if (profile_.highest_opset < profile_.lowest_opset) {
        reject_profile(cat("the profile ", profile_.name, " is impossible: opset ", profile_.lowest_opset,
                           " needs IR version ", ir_version_at(profile_.lowest_opset), ", but max_ir is ",
                           profile_.highest_ir));
      }
    }
    profile_.denials = std::make_shared<const Denials>(std::move(denials_));
    return profile_;
  }

 private:
  struct Source {
    std::string yaml;
    fs::path path;         ///< in place of the text
    bool trusted = false;  ///< the tests validate it, so that an export need not load every schema
    std::string pack;      ///< that holds it
  };

  /// The clauses of `text` take their reason and their author from `like`.
  void add(Clauses& clauses, std::string_view text, const Clause& like, bool trusted) const {
    for (Clause& clause : parse_clauses(text)) {
      if (!trusted && !scope_.operators.contains(clause.op)) validate(clause);
      clause.reason = like.reason;
      clause.by_user = like.by_user;
      std::string op = clause.op;
      clauses.emplace(std::move(op), std::move(clause));
    }
  }

  [[nodiscard]] Source find(const std::string& name, const fs::path& folder) const {
    for (const ShippedProfile& profile : shipped) {
      if (profile.name == name) return {std::string(profile.yaml), {}, true};
    }
    if (const auto found = scope_.profiles.find(name); found != scope_.profiles.end())
      return {.yaml = found->second.yaml, .path = found->second.file, .pack = found->second.pack};

    const fs::path path = folder / name;
    std::error_code ignored;
    if (fs::exists(path, ignored) && !fs::is_directory(path, ignored)) return {{}, path};
    if (name.find_first_of("./") != std::string::npos) reject_profile(cat("cannot read the profile ", path.string()));
    std::vector<std::string> names = shipped_profiles();
    for (const auto& entry : scope_.profiles) names.push_back(entry.first);
    reject_profile(cat("there is no profile '", name, "' among ", join(names, ", "), suggestion(name, names)));
  }

  void read_key(const std::string& key, const YAML::Node& value, bool trusted) {
    if (key == "opsets") {
      read_opsets(value);
    } else if (key == "max_ir") {
      profile_.highest_ir = positive(value, key);
    } else if (key == "max_rank") {
      profile_.highest_rank = positive(value, key);
    } else if (key == "fixed_shapes") {
      profile_.fixed_shapes = scalar<bool>(value, key, "true or false");
    } else if (key == "allow") {
      read_allowed(value, trusted);
    } else if (key == "integer_bits") {
      profile_.integer_bits = scalar<int>(value, key, "32 or 64");
      if (profile_.integer_bits != 32 && profile_.integer_bits != 64) reject_profile(cat(key, " takes 32 or 64"));
    } else if (key == "interface_only") {
      read_interface_only(value);
    } else if (key == "workarounds") {
      read_workarounds(value);
    } else if (key == "packs") {
      for (const YAML::Node& item : list(value, key))
        profile_.packs.push_back(scalar<std::string>(item, key, "a list of names"));
    } else if (key == "pack_options") {
      read_pack_options(value);
    } else if (key == "deny") {
      for (const YAML::Node& item : list(value, key)) read_denial(item, trusted);
    } else if (key != "extends" && key != "source" && key != "version" && key != "tested") {
      reject_profile(cat("there is no key '", key, "'",
                         suggestion(key, {"allow", "deny", "extends", "fixed_shapes", "integer_bits", "interface_only",
                                          "max_ir", "max_rank", "opsets", "pack_options", "packs", "source", "tested",
                                          "version", "workarounds"})));
    }
  }

  void read_opsets(const YAML::Node& value) {
    const std::optional<Span> span = parse_span(value.IsScalar() ? value.Scalar() : "");
    if (!span) reject_profile("opsets takes a number or a rising range such as 11-17");
    if (span->last < lowest_opset)
      reject_profile(cat("none of the opsets ", value.Scalar(), " is ", lowest_opset, " or higher"));
    profile_.lowest_opset = static_cast<int>(std::clamp<std::int64_t>(span->first, lowest_opset, any_later_opset));
    profile_.highest_opset = static_cast<int>(std::min<std::int64_t>(span->last, any_later_opset));
  }

  void read_allowed(const YAML::Node& value, bool trusted) {
    if (!denials_.allowed) denials_.allowed.emplace();
    for (const YAML::Node& item : list(value, "allow")) {
      add(*denials_.allowed, scalar<std::string>(item, "allow", "lines such as 'Conv T=f32 rank=4'"), {}, trusted);
    }
  }

  void read_interface_only(const YAML::Node& value) {
    constexpr std::string_view expected = "a list of u8, i8, u16 and i16";
    profile_.interface_only.clear();
    for (const YAML::Node& item : list(value, "interface_only")) {
      const std::optional<DType> dtype = dtype_named(scalar<std::string>(item, "interface_only", expected));
      if (!dtype || !is_integer(*dtype) || (bits_of(*dtype) != 8 && bits_of(*dtype) != 16))
        reject_profile(cat("interface_only takes ", expected));
      profile_.interface_only.insert(*dtype);
    }
  }

  void read_workarounds(const YAML::Node& value) {
    const std::vector<std::string> names(workaround_names.begin(), workaround_names.end());
    profile_.workarounds.clear();
    for (const YAML::Node& item : list(value, "workarounds")) {
      const auto name = scalar<std::string>(item, "workarounds", "a list of names");
      if (std::ranges::count(names, name) == 0) {
        reject_profile(cat("there is no workaround '", name, "' among ", join(names, ", "), suggestion(name, names)));
      }
      profile_.workarounds.insert(name);
    }
  }

  void read_pack_options(const YAML::Node& value) {
    constexpr std::string_view expected = "a map such as {acme: {tile: 16}}";
    if (!value.IsMap()) reject_profile(cat("pack_options takes ", expected));
    for (const auto& pack : value) {
      const auto text = [&](const YAML::Node& node) { return scalar<std::string>(node, "pack_options", expected); };
      if (!pack.second.IsMap()) {
        profile_.pack_options[text(pack.first)] = text(pack.second);
        continue;
      }
      for (const auto& option : pack.second)
        profile_.pack_options[cat(text(pack.first), '.', text(option.first))] = text(option.second);
    }
  }

  void read_generated(std::string_view lines) {
    constexpr std::string_view bullet = "  - ";
    for (const std::string_view line : split(lines, "\r\n")) {
      if (line.starts_with(bullet)) add(denials_.by_op, line.substr(bullet.size()), {}, true);
    }
  }

  /// "DENIAL", or "DENIAL: reason".
  void read_denial(const YAML::Node& item, bool trusted) {
    constexpr std::string_view expected = "lines such as 'Resize mode=cubic', each with an optional ': reason'";
    const bool reasoned = item.IsMap() && item.size() == 1;
    const std::string reason = reasoned ? scalar<std::string>(item.begin()->second, "deny", expected) : "";
    add(denials_.by_op, scalar<std::string>(reasoned ? item.begin()->first : item, "deny", expected),
        {.reason = reason}, trusted);
  }

  const ProfileScope& scope_;
  Profile profile_;
  Denials denials_;
};

}  // namespace

Profile load_profile(const Config& config, const ProfileScope& scope) {
  Reader reader(scope);
  std::string name = reader.read(config.profile, {}, 0);
  for (const std::string& text : config.deny) {
    // Without conditions, spaces separate operators as commas do.
    const std::vector<std::string_view> lines = split(text, text.find('=') == std::string::npos ? " " : "");
    for (const std::string_view line : lines.empty() ? std::vector<std::string_view>{text} : lines) {
      reader.deny_by_user(line);
    }
  }
  return reader.finish(std::move(name));
}

std::vector<std::string> shipped_profiles() {
  std::vector<std::string> names;
  names.reserve(shipped.size());
  for (const ShippedProfile& profile : shipped) names.emplace_back(profile.name);
  return names;
}

}  // namespace opweave::impl
