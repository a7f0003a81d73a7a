// What an ONNX node's attributes and operands say, in whichever opset's form it is written.
#pragma once

#include "ir/onnx/graph.hpp"
#include "ir/onnx/traits.hpp"

namespace opweave::impl {

/// `axis` counted from the front. Throws PluginError if it is out of range.
std::size_t axis_of(const Node& node, std::int64_t axis, std::size_t rank);
std::string_view text_of(const Node& node, std::string_view attribute, std::string_view fallback);
float real_of(const Node& node, std::string_view attribute, float fallback);
/// An attribute that is a list, or `count` times `fallback`.
std::vector<std::int64_t> list_of(const Node& node, std::string_view attribute, std::size_t count,
                                  std::int64_t fallback);
/// Whether the node has the attribute or the input.
bool is_given(const Node& node, std::string_view attribute, std::size_t input);
/// As integers_in, for integers that may be symbolic.
std::optional<Dims> sizes_in(const Node& node, std::string_view attribute, std::size_t input);
/// The element of a constant that has only one. `value` may be null.
std::optional<double> only_element(const Value* value);

/// What a Slice keeps of one axis.
struct Cut {
  std::size_t axis = 0;
  std::optional<Sym> first;  ///< meaningless if nothing is kept
  std::optional<Sym> count;
  std::int64_t step = 1;
};

// Each of these needs the rank of the first input, and gives none if only the run can tell.

std::optional<std::vector<Cut>> cuts_of(const Node& slice);
/// The amounts before each axis, then those after each.
std::optional<Dims> pads_of(const Node& pad);
/// For each axis, whether it is reduced.
std::optional<std::vector<bool>> reduced_axes(const Node& reduction);
std::vector<std::int64_t> order_of(const Node& transpose);

/// Whether two nodes apply the same operator and attributes to the same inputs.
bool computes_the_same(const Node& a, const Node& b);
/// Equal for such nodes.
std::size_t hash_of(const Node& node);

/// A float constant with a name from the source model.
inline bool is_weight(const Value& value) {
  return value.is_constant() && !value.name.empty() && is_floating(value.type.dtype);
}
/// The same for integers of up to 8 bits: a quantized weight, or its zero points.
inline bool is_quantized_weight(const Value& value) {
  return value.is_constant() && !value.name.empty() && is_integer(value.type.dtype) && bytes_of(value.type.dtype) == 1;
}
inline bool is_float8(DType dtype) { return is_floating(dtype) && bytes_of(dtype) == 1; }

}  // namespace opweave::impl
