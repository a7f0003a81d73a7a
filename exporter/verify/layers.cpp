#include "exporter/verify/layers.hpp"

#include <algorithm>
#include <set>

#include "exporter/verify/compare.hpp"
#include "ir/torch/format.hpp"
#include "support/errors.hpp"
#include "support/modules.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// A module with several results gives NAME_0, NAME_1 and so on, and the expected array may be any of them.
std::optional<Comparison> compare_layer(const std::string& name, const Session::Results& computed,
                                        const Tensor& expected, const Config& config) {
  if (computed.contains(name) && computed.at(name).size() == 1)
    return compare(*computed.at(name).front(), expected, config).comparison;
  std::optional<Comparison> best;
  for (std::size_t i = 0; computed.contains(cat(name, '_', i)); ++i) {
    for (const TensorPtr& result : computed.at(cat(name, '_', i))) {
      if (result->shape() != expected.shape() || (best && best->matches)) continue;
      best = compare(*result, expected, config).comparison;
    }
  }
  return best;
}

}  // namespace

Layers::Layers(const Subject& subject, Report& report) : subject_(subject), report_(report) {
  std::size_t position = 0;
  add(subject.program.blocks.front(), position);
}

void Layers::add(const Block& block, std::size_t& position) {
  for (const SourceNode& node : block.nodes) {
    std::set<std::string> names{std::string(node.name)};
    if (!node.results.empty()) add_modules(names, node.meta("module"));
    for (const std::string& name : names) layers_[name] = {position, &node};
    ++position;
    for (const Argument& argument : node.arguments) {
      for_each_leaf(argument.value, [&](const Datum& leaf) {
        if (leaf.kind == OPW_BLOCK) add(subject_.program.blocks[id_of(leaf)], position);
      });
    }
  }
}

std::vector<std::string> Layers::names() const {
  std::vector<std::string> names;
  names.reserve(layers_.size());
  for (const auto& [name, layer] : layers_) names.push_back(name);
  return names;
}

void Layers::warn(const std::string& message) {
  report_.problems.push_back({.id = Diagnostic::not_compared, .severity = Severity::warning, .message = message});
}

/// The modules and values that the data has arrays for, in the order in which they are computed.
std::vector<std::string> Layers::names_in(const DataSet& data) {
  std::vector<std::string> found;
  std::vector<std::string> strays;
  for (const auto& [name, tensor] : data.expected.others)
    (tensor && layers_.contains(name) ? found : strays).push_back(name);
  for (const std::string& name : strays) {
    if (!data.expected.others.at(name)) {
      warn(cat(data.label, "the array '", name, "' holds no numbers, and is not used"));
      continue;
    }
    std::vector<std::string> known = names();
    known.insert(known.begin(), subject_.model.output_names.begin(), subject_.model.output_names.end());
    const std::string message =
        cat(data.label, "the array '", name, "' is no input, output, module or value", suggestion(name, known));
    if (!data.expected.has_outputs() && found.empty()) throw ExportError(Diagnostic::verification_failed, message);
    warn(message);
  }
  // A module ends with its last part, which is the better one to name.
  std::ranges::stable_sort(found, {}, [&](const std::string& name) {
    return std::pair(layers_.at(name).position, -std::ranges::count(name, '.'));
  });
  return found;
}

std::optional<Problem> Layers::first_divergence(const DataSet& data, const Run& run) {
  const std::vector<std::string> inner = names_in(data);
  if (inner.empty()) return std::nullopt;
  Session::Results computed;
  const auto do_without = [&](std::string_view why) {
    const std::string message = cat(data.label, "the inner values were not compared: ", trim(why));
    if (!data.expected.has_outputs()) throw ExportError(Diagnostic::verification_failed, message);
    warn(message);
    return std::nullopt;
  };
  try {
    computed = run(inner);
  } catch (const ExportError& stop) {
    if (stop.id() == Diagnostic::cancelled) throw;
    return do_without(stop.what());
  } catch (const Decline& reason) {
    return do_without(reason.what());
  }
  for (const std::string& name : inner) {
    const Tensor& expected = *data.expected.others.at(name);
    std::optional<Comparison> comparison = compare_layer(name, computed, expected, subject_.config);
    if (!comparison) {
      warn(cat(data.label, "'", name, "' was not compared: it has no result of type ", type_text(expected)));
      continue;
    }
    comparison->name = data.label + name;
    report_.comparisons.push_back(*comparison);
    if (comparison->matches) continue;
    const SourceNode& node = *layers_.at(name).node;
    return Problem{
        .id = Diagnostic::verification_failed,
        .message = cat("the first layer that diverges is '", name, "', which ends in ", node.op),
        .arguments = format_arguments(node, subject_.program),
        .location = node.location(),
        .next_steps = {cat("`opweave explain ", node.op, "` shows whose rule runs; --disable switches it off")}};
  }
  return std::nullopt;
}

}  // namespace opweave::impl
