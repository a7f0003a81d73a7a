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

class Registry {
 public:
  /// `overrides` go on top of all that was `found`, the last one highest. Throws ExportError for a pack that is not
  /// there.
  Registry(Plugins found, const Plugins& overrides, const Config& config);

  [[nodiscard]] const Plugins& plugins() const { return plugins_; }
  [[nodiscard]] bool is_on(const Plugin& plugin) const { return layers_.at(&plugin) != off; }
  /// The entries of a kind, of the packs that are on, the top layer's first.
  [[nodiscard]] std::vector<const Entry*> all(opw_entry_kind kind) const;
  /// The first opset up to this one that no opset pack covers.
  [[nodiscard]] std::optional<int> gap_in_cover(int opset) const;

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

  /// `kind` is OPW_ENTRY_RULE or OPW_ENTRY_EXPANSION.
  [[nodiscard]] Ranking rank(const Record& record, opw_entry_kind kind, int opset) const;
  /// The entry that forbids a rule written for `since` to emit this ONNX operator at `opset`, or null.
  [[nodiscard]] const Entry* changed_since(std::string_view onnx_op, int since, int opset) const;

 private:
  static constexpr int off = -1;

  void assign_layers(const Plugins& overrides, const Config& config);
  [[nodiscard]] bool only_fills_gaps(const Plugin& plugin) const;
  [[nodiscard]] bool is_disabled(const Entry& rule) const;
  [[nodiscard]] const Entry* blacklisting(const Record& record, const Entry& rule, int opset) const;

  Plugins plugins_;
  std::vector<std::string> disabled_;
  std::unordered_map<const Plugin*, int> layers_;
  std::unordered_map<std::string_view, Record> records_;
};

}  // namespace opweave::impl
