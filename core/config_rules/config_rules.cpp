#include "core/config_rules/config_rules.hpp"

#include <algorithm>

#include "core/config_rules/mapping.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"
#include "support/yaml.hpp"

namespace opweave::impl {
namespace {

/// "torch.ops.aten.add.Tensor" and "aten.relu.default" as the packs spell them.
std::string operator_named(std::string_view written) {
  if (written.starts_with("torch.ops.")) written.remove_prefix(std::string_view("torch.ops.").size());
  if (written.ends_with(".default")) written.remove_suffix(std::string_view(".default").size());
  std::string name(written);
  if (name.find("::") != std::string::npos) return name;
  if (name.find('.') == std::string::npos)
    throw PluginError("the operator needs its namespace, as in my_library::my_op");
  return name.replace(name.find('.'), 1, "::");
}

/// yaml-cpp reads numbers by the host application's locale, in which 0.010 may be ten.
std::optional<Datum> number_of(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with("0x") || text.starts_with("0o")) {
    const auto whole = parsed_number<std::int64_t>(text.substr(2), text[1] == 'x' ? 16 : 8);
    return whole ? std::optional(int_datum(*whole)) : std::nullopt;
  }
  if (const auto whole = parsed_number<std::int64_t>(text)) return int_datum(*whole);
  std::string real(text);
  if (real.find_first_of("0123456789") == std::string::npos && std::erase(real, '.') != 1) return std::nullopt;  // .inf
  const auto number = parsed_number<double>(real);
  return number ? std::optional(float_datum(*number)) : std::nullopt;
}

Datum literal_of(const YAML::Node& node, Arena& arena) {
  if (node.IsNull()) return {};
  if (node.IsSequence()) {
    std::vector<Datum> items;
    for (const YAML::Node& item : node) items.push_back(literal_of(item, arena));
    return arena.list(items);
  }
  if (!node.IsScalar()) throw PluginError("a value is a number, a text or a list of them");
  if (!is_quoted(node)) {
    if (const std::optional<Datum> number = number_of(node.Scalar())) return *number;
    if (const std::string& word = node.Scalar();
        word == "true" || word == "True" || word == "false" || word == "False") {
      return bool_datum(word.size() == 4);
    }
  }
  return arena.text(node.Scalar());
}

/// An input is never a text, so there a word needs no `$` to name an argument.
Operand operand_of(std::string name, const YAML::Node& node, Arena& arena) {
  Operand operand{.name = std::move(name), .literal = literal_of(node, arena)};
  const std::string_view word = text_of(operand.literal);
  if (word.starts_with('$') || (!word.empty() && operand.name.empty()))
    operand.refers_to = word.substr(word.starts_with('$') ? 1 : 0);
  return operand;
}

std::vector<Operand> operands_of(const YAML::Node& map, std::string_view key, Arena& arena) {
  if (map && !map.IsMap() && !map.IsNull()) throw PluginError(cat("'", key, "' maps names to values"));
  std::vector<Operand> operands;
  for (const auto& item : map) operands.push_back(operand_of(item.first.Scalar(), item.second, arena));
  return operands;
}

template <class T>
T setting(const YAML::Node& rule, const std::string& key, T fallback) {
  if (rule[key] && !YAML::convert<T>::decode(rule[key], fallback))
    throw PluginError(cat("'", key, "' has a value of the wrong kind"));
  return fallback;
}

void check_keys(const YAML::Node& rule) {
  const std::vector<std::string> keys{"op",      "schema",   "since",  "when",   "node",
                                      "version", "function", "inline", "inputs", "attributes"};
  if (!rule.IsMap() || !rule["op"]) throw PluginError("a rule needs 'op', the operator that it is for");
  for (const auto& item : rule) {
    const std::string& key = item.first.Scalar();
    if (std::ranges::count(keys, key) == 0)
      throw PluginError(cat("there is no key '", key, "'", suggestion(key, keys)));
  }
  if (!rule["node"] == !rule["function"]) throw PluginError("a rule needs either 'node' or 'function'");
}

void read_target(const YAML::Node& rule, Mapping& mapping) {
  mapping.node = setting<std::string>(rule, "node", "");
  if (rule["version"]) mapping.version = setting(rule, "version", 1);
  mapping.inlined = setting(rule, "inline", true);
  if (mapping.version.value_or(1) < 1) throw PluginError("'version' counts from 1");
  const YAML::Node inputs = rule["inputs"];
  if (inputs && inputs.IsSequence()) {
    for (const YAML::Node& input : inputs) mapping.inputs.push_back(operand_of("", input, mapping.arena));
  } else if (inputs) {
    mapping.inputs.push_back(operand_of("", inputs, mapping.arena));
  }
  mapping.attributes = operands_of(rule["attributes"], "attributes", mapping.arena);
  mapping.conditions = operands_of(rule["when"], "when", mapping.arena);
  if (!rule["function"]) {
    if (!inputs) throw PluginError("a node needs 'inputs'");
    if (!mapping.inlined) throw PluginError("'inline' is for a function, and this rule has a node");
    if (mapping.version && mapping.node.find("::") == std::string::npos) {
      throw PluginError("'version' is for a node of another domain; for ONNX's own, 'since' gives the opset");
    }
    return;
  }
  const OnnxFunction& function =
      mapping.function.emplace(parse_function(setting<std::string>(rule, "function", ""), mapping.arena));
  if (!mapping.inlined && function.op.starts_with("::"))
    throw PluginError(R"(a function that is kept needs a domain, as in <domain: "my.domain", ...>)");
  for (const Operand& attribute : mapping.attributes) {
    if (std::ranges::count(function.attributes, attribute.name) > 0) continue;
    throw PluginError(
        cat("its function has no attribute '", attribute.name, "'", suggestion(attribute.name, function.attributes)));
  }
  // Unless the rule says otherwise, the function's inputs and attributes are the arguments of the same names.
  for (const std::string& name : inputs ? std::vector<std::string>{} : function.inputs)
    mapping.inputs.push_back({.refers_to = name});
  for (const std::string& name : rule["attributes"] ? std::vector<std::string>{} : function.attributes) {
    mapping.attributes.push_back({.name = name, .refers_to = name});
  }
}

std::vector<std::string> arguments_mentioned(const Mapping& mapping) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const Operand& input : mapping.inputs) add(input.refers_to);
  for (const Operand& attribute : mapping.attributes) add(attribute.refers_to);
  for (const Operand& condition : mapping.conditions) add(condition.name);
  return names;
}

/// The rule's own, else that of a pack or an earlier rule, else one that takes exactly the arguments mentioned.
std::string schema_text(const YAML::Node& rule, const std::string& op, const Mapping& mapping, const Plugins& packs) {
  const auto stated = setting<std::string>(rule, "schema", "");
  for (const auto& pack : packs) {
    for (const Entry& entry : pack->entries) {
      if (entry.kind != OPW_ENTRY_OPERATOR || entry.name != op) continue;
      if (!stated.empty() && !pack->path.empty())
        throw PluginError(cat("the pack '", pack->name, "' declares its schema already"));
      return entry.text;
    }
  }
  if (!stated.empty()) return cat(op, stated.substr(std::min(stated.find('('), stated.size())));
  std::vector<std::string> parameters;
  for (const std::string& name : arguments_mentioned(mapping)) {
    const bool has_default =
        mapping.function && std::ranges::count(mapping.function->defaults, name, &Operand::name) > 0;
    parameters.push_back(cat(has_default ? "Any? " : "Any ", name));
  }
  return cat(op, "(", join(parameters, ", "), ") -> ...");
}

void add_rule(const YAML::Node& rule, const std::shared_ptr<Plugin>& plugin, const Plugins& packs, int opset) {
  check_keys(rule);
  const std::string op = operator_named(setting<std::string>(rule, "op", ""));
  auto mapping = std::make_unique<Mapping>();
  read_target(rule, *mapping);
  const std::string schema = schema_text(rule, op, *mapping, packs);
  mapping->schema = parse_schema(schema);
  if (mapping->schema.writes()) throw PluginError("it writes to an argument, which only a pack can express");
  std::vector<std::string> parameters;
  for (const Parameter& parameter : mapping->schema.parameters) parameters.push_back(parameter.name);
  for (const std::string& name : arguments_mentioned(*mapping)) {
    if (!mapping->schema.index_of(name))
      throw PluginError(
          cat("it has no argument '", name, "' among ", join(parameters, ", "), suggestion(name, parameters)));
  }
  const int since = setting(rule, "since", mapping->function ? mapping->function->opset : opset);

  opw_pack pack{plugin.get(), {}};
  const opw_entry declaration{.size = sizeof(opw_entry), .kind = OPW_ENTRY_OPERATOR, .text = schema.c_str()};
  const opw_entry entry{sizeof(opw_entry),
                        OPW_ENTRY_RULE,
                        op.c_str(),
                        nullptr,
                        since,
                        -1,
                        &Mapping::lower,
                        mapping.release(),
                        [](void* data) { delete static_cast<Mapping*>(data); }};
  if (add_entry(&pack, &entry) != OPW_OK || add_entry(&pack, &declaration) != OPW_OK) throw PluginError(pack.problem);
}

}  // namespace

std::shared_ptr<const Plugin> config_rules(const std::string& yaml, const Plugins& found, int opset) {
  const auto plugin = std::make_shared<Plugin>();
  plugin->name = config_pack;
  Plugins packs = found;
  packs.push_back(plugin);
  std::string where = "rules";
  try {
    const YAML::Node rules = parse_yaml(yaml, "text");
    if (!rules.IsSequence() && !rules.IsNull()) throw PluginError("it must be a list");
    for (std::size_t i = 0; i < rules.size(); ++i) {
      const YAML::Node rule = rules[i];
      where =
          cat("rule ", i + 1, " of the config", rule.IsMap() && rule["op"] ? cat(", for ", rule["op"].Scalar()) : "");
      add_rule(rule, plugin, packs, opset);
    }
  } catch (const std::runtime_error& error) {
    throw ExportError(Diagnostic::bad_config, cat(where, ": ", error.what()));
  }
  return plugin;
}

}  // namespace opweave::impl
