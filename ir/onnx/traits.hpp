// Properties of ONNX's operators. A pass asks for these, and compares names only to match a particular operator.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

enum class Trait : std::uint8_t {
  // How elements get from the inputs to the outputs
  unary,             ///< works on each element of its first input alone; any other inputs have rank 0
  broadcasting,      ///< works on each element alone, after broadcasting its inputs against each other
  arithmetic,        ///< is one of the four basic operations
  reshape,           ///< only gives its input's elements another shape
  rearranges,        ///< only moves, repeats or drops the elements of its first input
  selects_elements,  ///< gives elements of its inputs, and computes no new ones
  indexed,           ///< has indices for its second input
  one_data_input,    ///< has float inputs after the first that are only settings
  random,            ///< draws random numbers
  optional_outputs,  ///< means the same without its last outputs
  // Layers
  convolution,         ///< has its channels on axis 1
  layer_on_last_axis,  ///< is a learned layer with its channels on the last axis
  product,             ///< sums the products of two operands
  recurrent,           ///< has initial states from its sixth input on
  // What becomes of the values
  changes_magnitude,   ///< may give far larger or smaller values than it reads
  hides_sign_of_zero,  ///< gives the same for -0 as for +0
  keeps_small_values,  ///< may pass a value near 0 on as it is
  keeps_spread,        ///< gives values about as spread as its first input
  needs_float32,       ///< has no float16 form with the same meaning
  normalizes,          ///< gives values of ordinary size whatever it reads
  part_of_norm,        ///< occurs in a norm that is written out, between the sum and the division
  scales,              ///< multiplies by a constant in which even the smallest element counts
};

/// By the operator's name, whatever its domain.
bool has_trait(std::string_view op, Trait trait);
/// False for a node of another domain than ONNX's own.
inline bool has_trait(const Node& node, Trait trait) { return node.domain.empty() && has_trait(node.op, trait); }
std::vector<std::string_view> operators_with(Trait trait);

inline bool is_unary(const Node& node) { return has_trait(node, Trait::unary); }
inline bool is_broadcasting(const Node& node) { return has_trait(node, Trait::broadcasting); }
inline bool is_reshape(const Node& node) { return has_trait(node, Trait::reshape); }

/// False for operators that draw random numbers, for nodes whose subgraphs do, and for checks, which may fail.
bool is_deterministic(const Node& node);

}  // namespace opweave::impl
