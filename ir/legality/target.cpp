#include "ir/legality/target.hpp"

#include <array>

#include "ir/legality/conformance.hpp"
#include "ir/legality/deferral.hpp"
#include "ir/legality/denial.hpp"
#include "ir/legality/schemas.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

std::string with_type(const Node& node, const Value& value) {
  return cat(node.op, " for ", value.type.sequence ? "a sequence of " : "", value.type.dtype);
}

/// Tells whether another opset takes a node that `opset` does not. `what` is the part that does not fit.
Decline refusal(const Node& node, std::size_t outputs, Versions& versions, int opset, const std::string& what) {
  int last_earlier = 0;
  std::optional<std::string> in_no_opset;
  for (int other = lowest_opset; other <= newest_known_opset(); ++other) {
    const OperatorSchema* schema = versions.at(other);
    if (schema == nullptr || structural_mismatch(node, outputs, *schema, other)) continue;
    if (const Value* value = mistyped_value(node, *schema)) {
      in_no_opset = with_type(node, *value);
    } else if (other > opset) {
      return {Loss::opset, cat(what, " needs opset ", other)};
    } else {
      last_earlier = other;
    }
  }
  if (last_earlier > 0) return {Loss::schema, cat(what, " ends with opset ", last_earlier)};
  if (in_no_opset) return {Loss::schema, cat("ONNX has no ", *in_no_opset)};
  const OperatorSchema& schema = *versions.nearest(opset);
  const int at = std::max(schema.since, opset);
  throw PluginError(cat("no opset has ", structural_mismatch(node, outputs, schema, at).value_or(what)));
}

std::optional<Decline> check_declared(const Node& node, std::size_t outputs, const OperatorSchema& schema) {
  const std::string_view domain = schema.domain.empty() ? std::string_view("its pack") : schema.domain;
  if (const auto mismatch = structural_mismatch(node, outputs, schema, newest_known_opset())) {
    throw PluginError(cat(domain, " has no ", *mismatch));
  }
  const Value* value = mistyped_value(node, schema);
  if (value == nullptr) return std::nullopt;
  return Decline(Loss::schema, cat(domain, " has no ", with_type(node, *value)));
}

std::optional<Decline> check_rank(const Node& node, const Profile& profile) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (value == nullptr || value->rank() <= profile.highest_rank) continue;
      return Decline(Loss::denied, cat(profile.name, " takes ranks up to ", profile.highest_rank, ", and ", node.op,
                                       " would have rank ", value->rank()));
    }
  }
  return std::nullopt;
}

/// None if the node fits one of the clauses under `keys`; otherwise what the first of them objects to, if any.
std::optional<std::string> why_not_allowed(const Clauses& allowed, std::span<const std::string> keys, const Node& node,
                                           const OperatorSchema& schema, int opset) {
  std::string first;
  for (const std::string& key : keys) {
    for (auto [entry, end] = allowed.equal_range(key); entry != end; ++entry) {
      const std::optional<std::string> finding = mismatch(entry->second, node, schema, opset);
      if (!finding) return std::nullopt;
      if (first.empty()) first = *finding;
    }
  }
  return first;
}

std::optional<Decline> check_interface_only(const Node& node, const Profile& profile) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (value == nullptr || !profile.interface_only.contains(value->type.dtype)) continue;
      return Decline(Loss::denied, cat(profile.name, " has ", value->type.dtype,
                                       " only for the model's inputs and outputs, not for ", node.op));
    }
  }
  return std::nullopt;
}

std::optional<Decline> check_denials(const Node& node, const OperatorSchema& schema, const Profile& profile,
                                     int opset) {
  const auto& [by_op, allowed] = *profile.denials;
  const std::string_view domain = node.domain == declared_standard_domain ? "" : std::string_view(node.domain);
  const std::string name = qualified_name(domain, node.op);
  const std::array<std::string, 3> keys{name, cat(domain.empty() ? declared_standard_domain : domain, "::*"), "*"};
  if (allowed) {
    if (const std::optional<std::string> finding = why_not_allowed(*allowed, keys, node, schema, opset)) {
      return Decline(Loss::denied, cat(profile.name, " has no ", name, *finding));
    }
  }
  for (const std::string& key : keys) {
    for (auto [entry, end] = by_op.equal_range(key); entry != end; ++entry) {
      const Clause& denial = entry->second;
      const std::optional<std::string> finding = match(denial, node, schema, opset);
      if (!finding) continue;
      if (denial.by_user) return Decline(Loss::denied, cat(name, *finding, " is denied by the options"));
      if (denial.reason.empty()) return Decline(Loss::denied, cat(profile.name, " has no ", name, *finding));
      return Decline(Loss::denied, cat(profile.name, " denies ", name, *finding, ": ", denial.reason));
    }
  }
  return std::nullopt;
}

}  // namespace

struct Target::State {
  int opset;
  Profile profile;
  std::map<std::string, Versions, std::less<>> standard;
  std::map<std::string, OperatorSchema, std::less<>> declared;  ///< by qualified name
  Deferral* deferral = nullptr;

  /// Null unless it is one of ONNX's own.
  Versions* versions(std::string_view domain, std::string_view op) {
    if (!domain.empty()) return nullptr;
    auto found = standard.find(op);
    if (found == standard.end()) found = standard.emplace(op, Versions(op)).first;
    return found->second.empty() ? nullptr : &found->second;
  }
};

Target::Target(int opset, Profile profile) : state_(new State{opset, std::move(profile)}) {}

Target::~Target() = default;

int Target::opset() const { return state_->opset; }

const Profile& Target::profile() const { return state_->profile; }

void Target::declare(OperatorSchema schema) {
  const Versions* known = schema.domain == declared_standard_domain ? state_->versions("", schema.op) : nullptr;
  if (known != nullptr && (schema.since <= newest_known_opset() || schema.since > opset())) return;
  const auto [found, is_new] = state_->declared.try_emplace(qualified_name(schema.domain, schema.op), schema);
  // Of several versions of one of ONNX's own, the newest that the opset has.
  const int before = found->second.since;
  if (schema.domain == declared_standard_domain &&
      (before > opset() ? schema.since < before : schema.since > before && schema.since <= opset())) {
    found->second = std::move(schema);
  }
}

void Target::declare_changed(std::string_view op) {
  if (const OperatorSchema* old = schema("", op)) {
    OperatorSchema copy = *old;
    copy.domain = declared_standard_domain;
    state_->declared.try_emplace(qualified_name(copy.domain, op), std::move(copy));
  }
}

std::string_view Target::domain_for(std::string_view domain, std::string_view op) const {
  if (!domain.empty() && domain != declared_standard_domain) return domain;
  const bool is_declared =
      !state_->declared.empty() && state_->declared.contains(qualified_name(declared_standard_domain, op));
  return is_declared ? declared_standard_domain : "";
}

void Target::defer(Deferral* deferral) const { state_->deferral = deferral; }

const OperatorSchema* Target::schema(std::string_view domain, std::string_view op) const {
  if (Versions* versions = state_->versions(domain, op)) return versions->nearest(opset());
  const auto found = state_->declared.find(qualified_name(domain, op));
  return found != state_->declared.end() ? &found->second : nullptr;
}

bool Target::is_available(const OperatorSchema& schema) const {
  Versions* versions = state_->versions(schema.domain, schema.op);
  return versions == nullptr || versions->at(opset()) == &schema;
}

std::optional<FormalAttribute::Kind> Target::attribute_kind(const OperatorSchema& schema, std::string_view name) const {
  if (const FormalAttribute* attribute = schema.attribute(name)) return attribute->kind;
  Versions* versions = state_->versions(schema.domain, schema.op);
  for (int distance = 1; versions != nullptr && distance <= newest_known_opset() - lowest_opset; ++distance) {
    for (const int other : {opset() + distance, std::max(opset() - distance, lowest_opset)}) {
      const OperatorSchema* nearby = versions->at(other);
      if (nearby != nullptr && nearby->attribute(name) != nullptr) return nearby->attribute(name)->kind;
    }
  }
  return std::nullopt;
}

std::optional<Decline> Target::check_schema(const Node& node, std::size_t outputs) const {
  Versions* versions = state_->versions(node.domain, node.op);
  if (versions == nullptr) {
    if (const OperatorSchema* declared = schema(node.domain, node.op)) {
      if (node.domain == declared_standard_domain && declared->since > opset())
        return Decline(Loss::opset, cat(node.op, " needs opset ", declared->since));
      return check_declared(node, outputs, *declared);
    }
    if (!node.domain.empty())
      throw PluginError(cat("no pack declares the operator ", qualified_name(node.domain, node.op)));
    throw PluginError(cat("ONNX has no operator '", node.op, "'", suggestion(node.op, operator_names())));
  }
  if (opset() > newest_known_opset() && !domain_for("", node.op).empty())
    return Decline(Loss::blacklist,
                   cat(node.op, " has changed by opset ", opset(), ", so only a pack's rule can write it"));
  const OperatorSchema* current = versions->at(opset());
  if (const OperatorSchema* later =
          current == nullptr && state_->deferral != nullptr ? versions->nearest(opset()) : nullptr;
      later != nullptr && later->since > opset() && !structural_mismatch(node, outputs, *later, later->since) &&
      mistyped_value(node, *later) == nullptr && state_->deferral->covers(node, false)) {
    return std::nullopt;
  }
  if (current == nullptr) return refusal(node, outputs, *versions, opset(), node.op);
  if (const auto mismatch = structural_mismatch(node, outputs, *current, opset())) {
    return refusal(node, outputs, *versions, opset(), *mismatch);
  }
  const Value* value = mistyped_value(node, *current);
  if (value == nullptr) return std::nullopt;
  return refusal(node, outputs, *versions, opset(), with_type(node, *value));
}

std::optional<Decline> Target::check_profile(const Node& node) const {
  const Profile& limits = profile();
  if (limits.highest_rank > 0) {
    if (std::optional<Decline> decline = check_rank(node, limits)) return decline;
  }
  if (!limits.interface_only.empty() && !node.is("Cast")) {
    if (std::optional<Decline> decline = check_interface_only(node, limits)) return decline;
  }
  if (!limits.denials) return std::nullopt;
  const OperatorSchema opaque;
  const OperatorSchema* found = schema(node.domain, node.op);
  std::optional<Decline> denial = check_denials(node, found != nullptr ? *found : opaque, limits, opset());
  return denial && state_->deferral != nullptr && state_->deferral->covers(node, true) ? std::nullopt : denial;
}

}  // namespace opweave::impl
