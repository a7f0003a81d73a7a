// Renames a model's inputs and outputs.
#include <algorithm>
#include <set>
#include <utility>

#include "exporter/passes/common/passes.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Names = std::vector<std::string>;

[[noreturn]] void reject(const std::string& message) { throw ExportError(Diagnostic::bad_interface, message); }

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

/// Such as "output_1", which only numbers an output.
bool is_default_name(std::string_view name) {
  constexpr std::string_view stem = "output_";
  return name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string_view::npos;
}

}  // namespace

bool rename_ports(Model& model, PassContext& cx) {
  const Config& config = cx.config;
  if (config.rename_inputs.empty() && config.rename_outputs.empty()) return false;
  const std::vector<Value*>& inputs = model.main().inputs;
  Names names;
  for (const Value* input : inputs) names.push_back(input->name);
  names = renamed(names, config.rename_inputs, "input");
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i]->name = names[i];
  const Names before = std::exchange(model.output_names, renamed(model.output_names, config.rename_outputs, "output"));
  names.insert(names.end(), model.output_names.begin(), model.output_names.end());

  // A default name gives way to one that the user chose.
  std::set<std::size_t> chosen;
  for (const auto& [key, name] : config.rename_outputs) chosen.insert(position_of(key, before, "output"));
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (chosen.contains(i) || !is_default_name(before[i])) continue;
    std::string& name = names[inputs.size() + i];
    while (std::ranges::count(names, name) > 1) name += '_';
    model.output_names[i] = name;
  }

  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    reject(cat("two of the inputs and outputs would be named '", *twice, "'"));
  }
  return true;
}

}  // namespace opweave::impl
