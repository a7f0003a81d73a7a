#include "core/plugins/check.hpp"

#include <algorithm>
#include <set>

#include "core/plugins/discovery.hpp"
#include "core/plugins/options.hpp"
#include "ir/legality/target.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

class Checker {
 public:
  Checker(const Plugin& pack, const Plugins& all)
      : pack_(pack),
        as_found_(all, {}, {}),
        named_(all, {}, {.packs = {pack.name}}),
        target_(newest_known_opset(), {}) {}

  std::vector<Problem> run() && {
    for (const Entry& entry : pack_.entries) {
      try {
        check(entry);
      } catch (const std::runtime_error& error) {
        if (said_.insert(cat(entry.name, error.what())).second) {
          problems_.push_back(
              {.id = Diagnostic::faulty_pack, .message = cat(entry.name, ": ", error.what()), .op = entry.name});
        }
      }
    }
    return std::move(problems_);
  }

 private:
  void check(const Entry& entry) {
    switch (entry.kind) {
      case OPW_ENTRY_OPERATOR:
        return check_declaration(entry);
      case OPW_ENTRY_TARGET_OPERATOR:
        parse_operator_schema(entry.name, entry.text);
        return;
      case OPW_ENTRY_PROFILE:
        load_profile({.profile = entry.name}, profile_scope(named_.plugins()));
        return;
      case OPW_ENTRY_RULE:
        check_parameters(entry, schema_of(entry.name, "its rule can never run"));
        return check_rank(entry);
      case OPW_ENTRY_EXPANSION:
        require_onnx_operator(entry, "its expansion can never run");
        return check_rank(entry);
      case OPW_ENTRY_REWRITE:
        if (entry.name != whole_graph) require_onnx_operator(entry, "its rewrite can never run");
        return;
      case OPW_ENTRY_OPTION:
        parse_option(entry, entry.text, arena_);
        return;
      case OPW_ENTRY_BLACKLIST_SOURCE:
      case OPW_ENTRY_BLACKLIST_ONNX:
        return check_blacklist(entry);
      case OPW_ENTRY_PROMOTION:
        for (const std::string_view name : split(entry.text, " ,")) {
          if (!schema_of(entry.name, "it promotes").index_of(name))
            throw PluginError(cat("it promotes '", name, "', which its schema lacks"));
        }
        return;
      case OPW_ENTRY_INVERSE:
        schema_of(entry.text, "its inverse can never run");
        return;
      case OPW_ENTRY_PATTERN:
        schema_of(entry.name, "its pattern can never match");
        return;
      default:
        return;
    }
  }

  const Schema& schema_of(const std::string& op, std::string_view consequence) {
    if (const Entry* declaration = named_.entry(named_.find(op), OPW_ENTRY_OPERATOR)) return declaration->schema();
    std::vector<std::string> names;
    for (const Record* record : named_.operators()) names.emplace_back(record->name);
    throw PluginError(cat(consequence, ": no pack declares ", op, suggestion(op, names)));
  }

  void require_onnx_operator(const Entry& entry, std::string_view consequence) const {
    if (entry.name.find("::") == std::string::npos && target_.schema("", entry.name) == nullptr &&
        !profile_scope(named_.plugins()).operators.contains(entry.name)) {
      throw PluginError(cat(consequence, ": ONNX has no such operator"));
    }
  }

  void check_declaration(const Entry& entry) const {
    std::ignore = entry.schema();
    for (const Entry* other : named_.find(entry.name)->entries) {
      if (other == &entry || other->kind != OPW_ENTRY_OPERATOR) continue;
      if (other->plugin == &pack_) throw PluginError("it is declared twice");
      if (other->text != entry.text)
        throw PluginError(cat("the pack '", other->plugin->name, "' declares it otherwise, as ", other->text));
    }
  }

  static void check_parameters(const Entry& rule, const Schema& schema) {
    if (rule.number < 0) return;
    const auto taken = static_cast<std::size_t>(rule.number);
    if (taken > schema.parameters.size() && !schema.variadic) {
      throw PluginError(cat("its rule has ", taken, " parameters, and its schema ", schema.parameters.size()));
    }
    for (std::size_t i = taken; i < schema.parameters.size(); ++i) {
      const Parameter& parameter = schema.parameters[i];
      if (!parameter.fallback && !parameter.optional && parameter.kind != Parameter::Kind::placement) {
        throw PluginError(cat("its rule can never run: it leaves out '", parameter.name, "', which has no default"));
      }
    }
  }

  void check_rank(const Entry& rule) const {
    const Entry* range = pack_.find(OPW_ENTRY_COVERS);
    const int highest_opset = std::max(named_.last_opset(), range != nullptr ? range->number : 0);
    bool runs = false;
    for (int opset = std::max(rule.since, lowest_opset); opset <= highest_opset; ++opset) {
      runs = runs || std::ranges::count(named_.rank(*named_.find(rule.name), rule.kind, opset).rules, &rule) > 0;
      if (const std::string tie = as_found_.rank(*as_found_.find(rule.name), rule.kind, opset).tie; !tie.empty())
        throw PluginError(tie);
    }
    if (runs) return;
    throw PluginError(cat(
        "its rule since opset ", rule.since, " can never run: ",
        rule.since > highest_opset ? cat("the highest opset is ", highest_opset) : "it is blacklisted at every opset"));
  }

  void check_blacklist(const Entry& entry) {
    bool replaced = false;
    if (entry.kind == OPW_ENTRY_BLACKLIST_SOURCE) {
      std::vector<const Record*> listed =
          entry.default_overload ? std::vector<const Record*>() : named_.overloads(entry.name);
      if (listed.empty()) {
        schema_of(entry.name, "its blacklist entry cuts off nothing");
        listed = {named_.find(entry.name)};
      }
      replaced = std::ranges::any_of(listed, [&](const Record* record) {
        return !named_.rank(*record, OPW_ENTRY_RULE, entry.since).rules.empty();
      });
    } else {
      // Which rules emit it is not known before they run. An opset pack may have no use for the operator at all.
      require_onnx_operator(entry, "its blacklist entry cuts off nothing");
      replaced = pack_.find(OPW_ENTRY_COVERS) != nullptr || std::ranges::any_of(pack_.entries, [&](const Entry& rule) {
                   return rule.kind == OPW_ENTRY_RULE && rule.since >= entry.since;
                 });
    }
    if (!replaced) throw PluginError(cat("it is blacklisted from opset ", entry.since, " with no replacement"));
  }

  const Plugin& pack_;
  Registry as_found_;
  Registry named_;
  Target target_;
  Arena arena_;
  std::set<std::string> said_;
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> check_pack(const std::filesystem::path& path, Plugins found) {
  std::shared_ptr<const Plugin> pack;
  try {
    pack = load_plugin(path);
  } catch (const ExportError& stop) {
    return {{.id = Diagnostic::faulty_pack, .message = cat(path.string(), ": ", stop.what())}};
  }
  std::erase_if(found, [&](const auto& other) { return other->name == pack->name; });
  found.push_back(pack);
  return Checker(*pack, found).run();
}

}  // namespace opweave::impl
