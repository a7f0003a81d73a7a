// What the forms of ONNX's DFT share.
#pragma once

#include <bit>
#include <opweave/weave.hpp>

namespace opweave::common {

/// Emits the node, for an axis that is neither the first nor the last.
using DftNode = Value (*)(Context&, Value signal, std::int64_t axis, bool half);

inline Callback dft_rule(DftNode node) {
  return [node](Context& cx, Value signal, std::int64_t dim, SymInt length, bool half) {
    const std::int64_t axis = signal.axis(dim);
    const Sizes none(signal.shape().size(), 0);
    Sizes missing = none;
    missing[static_cast<std::size_t>(axis)] = length - signal.size(axis);
    Sizes shape = signal.shape();
    shape[static_cast<std::size_t>(axis)] = half ? length / 2 + 1 : length;
    shape.back() = 2;

    // At other lengths than powers of two, onnxruntime's float32 kernel keeps only about three digits.
    const bool accurate = length.known() && std::has_single_bit(static_cast<std::uint64_t>(*length));
    const Value padded = cx.cast(weave::pad(cx, signal, none, missing), accurate ? signal.dtype() : f64);
    const Ints batch = axis == 0 ? Ints{0} : Ints{};
    const Value spectrum = node(cx, weave::unsqueeze(cx, padded, batch), std::max<std::int64_t>(axis, 1), half);
    return cx.cast(cx.assume_shape(weave::squeeze(cx, spectrum, batch), shape), signal.dtype());
  };
}

}  // namespace opweave::common
