// Chooses the activations that static quantization rounds, so that runtimes can fuse each layer with its pairs.
#pragma once

#include <set>

#include "layers.hpp"

namespace opweave::quantize {

/// A tensor that passes through a QuantizeLinear and a DequantizeLinear.
struct Activation {
  /// The tensor whose range decides its scale: itself, or the one that it was rearranged or max-pooled from.
  Value measured;
  /// True if an integer kernel computes it, so that every reader gets it rounded. Otherwise only integer kernels do.
  bool is_produced = false;
  /// True if an integer kernel reads it, and it is no output of the model.
  bool may_clip = false;
  /// The layer that its rounding counts against.
  std::string layer;
};

struct Placement {
  Placement(Context& cx, const WholeGraph& graph, Layers& layers);

  std::map<std::int64_t, Activation> activations;
  /// The outputs of the nodes without weights that compute on integers, such as a residual Add.
  std::set<std::int64_t> integer_nodes;
};

}  // namespace opweave::quantize
