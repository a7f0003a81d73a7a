// Whether a node fits one schema of its operator, including what the ONNX checker does not look at.
#pragma once

#include "ir/legality/target.hpp"

namespace opweave::impl {

/// The first opset at which axes and indices may be negative.
inline constexpr int negative_axes_since = 11;

/// What a schema does not take, such as "Pad's mode 'wrap'", leaving aside which dtypes it allows.
std::optional<std::string> structural_mismatch(const Node& node, std::size_t outputs, const OperatorSchema& schema,
                                               int opset);
/// An input or output whose type the schema does not allow. The node has no structural mismatch.
const Value* mistyped_value(const Node& node, const OperatorSchema& schema);

/// The values that a text attribute has at some opset. Empty if it is free text.
std::vector<std::string> choices_of(std::string_view op, std::string_view attribute);

/// Whether `value` is known to hold an element below zero.
bool holds_negative(const Value* value);
/// Whether `word` is among the space-separated `words`.
bool among(std::string_view word, std::string_view words);

}  // namespace opweave::impl
