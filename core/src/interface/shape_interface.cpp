// The names, dtypes and metadata that a model shows to the outside.
#include <algorithm>
#include <set>

#include "interface/interface.hpp"
#include "interface/precision.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

using Names = std::vector<std::string>;

[[noreturn]] void reject(const std::string& message) { throw Stop(Diagnostic::bad_interface, message); }

/// `key` is a name or a position; `kind` is "input" or "output".
std::size_t position_of(const std::string& key, const Names& names, std::string_view kind) {
  if (const auto found = std::ranges::find(names, key); found != names.end()) {
    return static_cast<std::size_t>(found - names.begin());
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (key == cat(i)) return i;
  }
  reject(cat("cannot rename the ", kind, " '", key, "': the model's ", kind, "s are ",
             names.empty() ? "none" : join(names, ", "), suggestion(key, names)));
}

/// All at once, so that two names can be swapped.
Names renamed(const Names& names, const std::map<std::string, std::string>& changes, std::string_view kind) {
  Names result = names;
  std::set<std::size_t> changed;
  for (const auto& [key, name] : changes) {
    const std::size_t position = position_of(key, names, kind);
    if (name.empty()) reject(cat("the new name of the ", kind, " ", names[position], " is empty"));
    if (!changed.insert(position).second) reject(cat("the ", kind, " ", names[position], " is renamed twice"));
    result[position] = name;
  }
  return result;
}

void rename_ports(Model& model, const Config& config) {
  if (config.rename_inputs.empty() && config.rename_outputs.empty()) return;
  const std::vector<Value*>& inputs = model.main().inputs;
  Names names;
  for (const Value* input : inputs) names.push_back(input->name);
  names = renamed(names, config.rename_inputs, "input");
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i]->name = names[i];
  model.output_names = renamed(model.output_names, config.rename_outputs, "output");

  names.insert(names.end(), model.output_names.begin(), model.output_names.end());
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    reject(cat("two of the inputs and outputs would be named '", *twice, "'"));
  }
}

}  // namespace

void shape_interface(Model& model, const Target& target, const Config& config) {
  rename_ports(model, config);
  if (config.float16) convert_to_float16(model, target, config.keep_float32);
  if (config.int32) convert_ports_to_int32(model);
  std::erase_if(model.metadata, [&](const auto& entry) { return config.metadata.contains(entry.first); });
  model.metadata.insert(model.metadata.end(), config.metadata.begin(), config.metadata.end());
}

}  // namespace opweave::core
