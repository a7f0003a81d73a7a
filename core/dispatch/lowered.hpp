// The ONNX graph that rules have built, with what there is to say about it.
#pragma once

#include <set>
#include <unordered_map>

#include "core/plugins/registry.hpp"
#include "ir/onnx/graph.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

struct Lowered {
  Model model;  ///< meaningless if a node was refused
  std::vector<Problem> problems;
  /// The nodes that no rule took, each with the index of its problem.
  std::vector<std::pair<const SourceNode*, std::size_t>> refused;
  /// The rules and expansions that gave a result.
  std::set<const Entry*> used;
  /// What the model is valid for, each once.
  std::vector<std::string> conditions;
  std::vector<SizeFact> facts;
  /// The proven shape of each source tensor, by its id.
  std::vector<std::optional<Dims>> shapes;
  std::vector<Dispatch> dispatches;
  std::unordered_map<const Origin*, std::size_t> dispatch_of;
  /// By the name of the source node that the ONNX node came from.
  std::multimap<std::string, Attempt> declined_rewrites;
  /// Each with the constant that holds its value, if that is to be read once the model is written.
  std::vector<std::pair<Metric, TensorPtr>> metrics;
};

}  // namespace opweave::impl
