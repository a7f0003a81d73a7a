// The operands of a layer that a runtime may fuse into an integer kernel.
#pragma once

#include "ir/builder/simplify/simplify.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl::workarounds {

/// The first value before `value` that is not a reshaped or transposed other one.
inline const Value* before_rearranging(const Value* value) {
  while (value->producer != nullptr && (is_reshape(*value->producer) || value->producer->is("Transpose"))) {
    value = value->producer->inputs[0];
  }
  return value;
}

/// The DequantizeLinear that gives the elements of `value`, or null.
inline const Node* dequantizer_of(const Value* value) { return made_by(before_rearranging(value), "DequantizeLinear"); }

/// Whether it comes from --quantize. That pack chooses weights that no kernel overflows on, and wants its nodes fused.
inline bool is_from_quantizer(const Node& node) { return node.origin != nullptr && node.origin->pack == "quantize"; }

inline bool is_product(const Node& node) { return node.is("Conv") || node.is("Gemm") || node.is("MatMul"); }

}  // namespace opweave::impl::workarounds
