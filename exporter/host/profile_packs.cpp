#include "exporter/host/profile_packs.hpp"

#include <algorithm>

#include "ir/legality/denial.hpp"
#include "ir/legality/schemas.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// The operators that packs declare, on or off: by domain, and then by name.
using Declared = std::map<std::string, std::map<std::string, const Entry*>>;

[[noreturn]] void reject(const std::string& message) { throw ExportError(Diagnostic::bad_config, message); }

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

/// The declared operator that differs from this one by no more than a slip, or "".
std::string meant_by(const std::string& domain, const std::string& op, const Declared& declared) {
  const auto known = declared.find(nearest(domain, keys_of(declared)));
  if (known == declared.end()) return {};
  if (op == "*" || known->first != domain) {
    const bool is_subdomain = domain.starts_with(known->first + ".");
    return !is_subdomain && (op == "*" || known->second.contains(op)) ? qualified_name(known->first, op) : "";
  }
  const std::string near = nearest(op, keys_of(known->second));
  return !near.empty() && std::abs(std::ssize(near) - std::ssize(op)) <= 1 ? qualified_name(domain, near) : "";
}

void check_denial(const Clause& denial, const Declared& declared, const Registry& registry, const Config& config) {
  const std::size_t colons = denial.op.find("::");
  if (colons == std::string::npos || denial.op == "ai.onnx::*") return;
  const std::string domain = denial.op.substr(0, colons);
  const std::string op = denial.op.substr(colons + 2);
  if (const auto known = declared.find(domain); known != declared.end()) {
    if (op == "*") return;
    if (const auto entry = known->second.find(op); entry != known->second.end()) {
      const OperatorSchema schema = parse_operator_schema(domain, entry->second->text);
      return validate(denial, &schema);
    }
  }
  if (domain == "aten" || registry.declared(denial.op) != nullptr) {
    reject(cat("cannot deny ", denial.op, ": it is an operator of PyTorch, and a denial names one of ONNX. ",
               "`opweave explain ", denial.op, "` shows its rules, and --disable switches them off"));
  }
  const auto in_rules = [&](const std::string& word) { return config.rules.find(word) != std::string::npos; };
  if (in_rules(domain) && (op == "*" || in_rules(op))) return;
  // A profile describes a toolchain, and may name operators whose pack is not here.
  const std::string meant = meant_by(domain, op, declared);
  if (!denial.by_user && meant.empty()) return;
  reject(cat("cannot deny ", denial.op, ": no pack or rule has that operator",
             meant.empty() ? "" : cat("; did you mean '", meant, "'?")));
}

bool rules_out(const Denials& denials, const std::string& domain) {
  const std::string all = domain + "::*";
  for (auto [entry, end] = denials.by_op.equal_range(all); entry != end; ++entry) {
    if (entry->second.conditions.empty() && !entry->second.by_user) return true;
  }
  return denials.allowed && std::ranges::none_of(*denials.allowed, [&](const auto& entry) {
           return entry.first == "*" || entry.first.starts_with(domain + "::");
         });
}

}  // namespace

void check_against_packs(const Profile& profile, const Registry& registry, const Config& config) {
  if (!profile.denials) return;
  Declared declared;
  for (const auto& plugin : registry.plugins()) {
    std::set<std::string> domains;
    for (const Entry& entry : plugin->entries) {
      if (entry.kind != OPW_ENTRY_TARGET_OPERATOR) continue;
      declared[entry.name].emplace(trim(std::string_view(entry.text).substr(0, entry.text.find('('))), &entry);
      domains.insert(entry.name);
    }
    const auto is_ruled_out = [&](const std::string& domain) { return rules_out(*profile.denials, domain); };
    if (std::ranges::count(config.packs, plugin->name) > 0 && !domains.empty() &&
        std::ranges::all_of(domains, is_ruled_out)) {
      reject(cat("the pack '", plugin->name, "' writes operators of ", *domains.begin(), ", which the profile '",
                 profile.name, "' does not take. Leave the pack out or, if the toolchain has them, use a profile ",
                 "that allows ", *domains.begin(), "::*"));
    }
  }
  for (const auto& entry : profile.denials->by_op) check_denial(entry.second, declared, registry, config);
}

}  // namespace opweave::impl
