// How much of a model's file its constants take.
#pragma once

#include <unordered_set>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// The names of the two metrics that hold this figure.
inline constexpr std::string_view bytes_before = "weight bytes before";
inline constexpr std::string_view bytes_after = "weight bytes after";

inline std::int64_t weight_bytes(const Model& model) {
  std::unordered_set<const Value*> seen;
  std::int64_t bytes = 0;
  for_each_node(model.main(), [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input != nullptr && input->data && seen.insert(input).second) bytes += packed(input->data)->byte_count();
    }
  });
  return bytes;
}

}  // namespace opweave::impl
