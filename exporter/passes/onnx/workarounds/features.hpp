// Which values are the features that learned layers compute, as opposed to raw data.
//
// Raw data may sit far from zero, and mark what is missing by NaN or minus infinity. A layer's weights spread its
// results around zero. Workarounds that would slow down every layer of a network are spent on raw data only.
#pragma once

#include <unordered_map>

#include "ir/onnx/graph.hpp"

namespace opweave::impl::workarounds {

class Features {
 public:
  explicit Features(const Model& model);

  [[nodiscard]] bool has(const Value* value) const { return sources_.contains(value); }
  /// Whether the elements along the marked axes differ by about as much as they are far from zero.
  [[nodiscard]] bool spreads(const Value* value, const std::vector<bool>& axes) const;

 private:
  struct Source {
    const Node* layer;
    std::int64_t axis;  ///< of the layer's channels; -1 if it is lost
    bool residual = false;
  };

  [[nodiscard]] std::optional<Source> source_of(const Node& node, const Value& result) const;
  [[nodiscard]] std::optional<Source> moved(const Node& node, const Value* input, const Value& result) const;
  [[nodiscard]] std::optional<Source> merged(const Node& node, const Value& result) const;

  std::unordered_map<const Value*, Source> sources_;
};

}  // namespace opweave::impl::workarounds
