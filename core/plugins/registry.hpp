// The packs of one exporter, composed: which are on, and in which order their rules run at an opset.
#pragma once

#include <map>
#include <opweave/config.hpp>
#include <opweave/report.hpp>
#include <unordered_map>

#include "core/plugins/plugin.hpp"

namespace opweave::impl {

using Plugins = std::vector<std::shared_ptr<const Plugin>>;

/// Everything that any pack says about one name.
struct Record {
  std::string_view name;
  std::vector<const Entry*> entries;  ///< the top layer's first; in a layer the highest `since`; then as written
};

/// An operator's rules at one opset.
struct Ranking {
  std::vector<const Entry*> rules;
  std::vector<Attempt> excluded;
  std::string tie;  ///< names two packs whose order nothing decides
};

RuleInfo describe_rule(const Entry& rule);
/// A name without an overload stands for all of them.
inline bool covers_operator(std::string_view pattern, std::string_view op) {
  return pattern == op || pattern == without_overload(op);
}

class Registry {
 public:
  /// `overrides` go on top of all that was `found`, the last one highest. Throws ExportError for a pack that is not
  /// there.
  Registry(const Plugins& found, const Plugins& overrides, const Config& config);

  /// One for each name: the first that was found, but a built-in one unless the config names the pack.
  [[nodiscard]] const Plugins& plugins() const { return plugins_; }
  /// The other copies.
  [[nodiscard]] const Plugins& hidden() const { return hidden_; }
  /// False below the first opset that an opset pack is needed for, if it is neither built in nor named.
  [[nodiscard]] bool acts_at(const Plugin& plugin, int opset) const;
  [[nodiscard]] bool is_on(const Plugin& plugin) const { return layers_.at(&plugin) != off; }
  /// The entries of a kind, of the packs that are on, the top layer's first.
  [[nodiscard]] std::vector<const Entry*> all(opw_entry_kind kind) const;
  /// The end of the opsets that the packs cover without a gap, from the lowest on.
  [[nodiscard]] int last_opset() const { return last_opset_; }
  /// The same without the packs that are neither built in nor named.
  [[nodiscard]] int last_chosen_opset() const { return last_chosen_opset_; }

  /// Null if no pack mentions it. ONNX's own operators have names without "::".
  [[nodiscard]] const Record* find(std::string_view name) const;
  /// The top entry of a kind from a pack that is on, or null. `record` may be null.
  [[nodiscard]] const Entry* entry(const Record* record, opw_entry_kind kind) const;
  /// The record that declares a node's operator: its own overload's, or else the default overload's. Null if none does.
  [[nodiscard]] const Record* declared(std::string_view op) const;
  /// What says how all undeclared operators of `op`'s namespace write, as for "aten::". Null if nothing does.
  [[nodiscard]] const Entry* namespace_variants(std::string_view op) const {
    return entry(find(op.substr(0, op.find("::") + 2)), OPW_ENTRY_TWIN);
  }
  /// Of a declared operator.
  [[nodiscard]] const Schema& schema(const Record& record) const {
    return entry(&record, OPW_ENTRY_OPERATOR)->schema();
  }
  /// The declared overloads of an operator, by name.
  [[nodiscard]] std::vector<const Record*> overloads(std::string_view op) const;
  /// The source operators that some pack declares, on or off, by name.
  [[nodiscard]] std::vector<const Record*> operators() const;

  /// `kind` is OPW_ENTRY_RULE, OPW_ENTRY_EXPANSION or OPW_ENTRY_REWRITE.
  [[nodiscard]] Ranking rank(const Record& record, opw_entry_kind kind, int opset) const;
  /// The entry that forbids a rule written for `since` to emit this ONNX operator at `opset`, or null.
  [[nodiscard]] const Entry* changed_since(std::string_view onnx_op, int since, int opset) const;

 private:
  static constexpr int off = -1;

  // composition.cpp has these.
  void choose_copies(const Plugins& found, const Config& config);
  void assign_layers(const Plugins& overrides, const Config& config);
  void admit_found_packs(const Plugins& candidates);
  void check_disabled_rules() const;
  [[nodiscard]] const Plugin* named(std::string_view name) const;
  [[nodiscard]] bool is_covered(int opset) const;
  [[nodiscard]] bool competes(const Entry& entry) const;

  [[nodiscard]] bool is_disabled(const Entry& rule) const;
  [[nodiscard]] const Entry* blacklisting(const Record& record, const Entry& rule, int opset) const;

  Plugins plugins_;
  Plugins hidden_;
  int last_opset_ = 0;
  int last_chosen_opset_ = 0;
  std::unordered_map<const Plugin*, int> first_opsets_;
  std::vector<std::string> disabled_;
  std::unordered_map<const Plugin*, int> layers_;
  std::unordered_map<std::string_view, Record> records_;
};

}  // namespace opweave::impl
