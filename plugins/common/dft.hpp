// What the forms of ONNX's DFT share.
#pragma once

#include <bit>

#include "subgraphs.hpp"

namespace opweave::common {

/// Emits the node, for an axis that is neither the first nor the last.
using DftNode = Value (*)(Context&, Value signal, std::int64_t axis, bool half);

/// One call of weave::dft. At lengths that are no powers of two, onnxruntime's kernel keeps only about three digits in
/// float32, and takes some 70 times PyTorch's time. Most such lengths are products of two small numbers, and then two
/// products with small matrices do better.
class Dft {
 public:
  Dft(Context& cx, DftNode node, Value signal, std::int64_t dim, SymInt length, bool half)
      : cx_(cx), node_(node), signal_(signal), axis_(signal.axis(dim)), length_(length), half_(half) {}

  [[nodiscard]] Value lower() const {
    if (length_.known() && std::has_single_bit(static_cast<std::uint64_t>(*length_))) return by_node(signal_.dtype());
    return cx_.either([&] { return length_.known() ? of_static_length() : of_dynamic_length(); },
                      [&] { return by_node(f64); });
  }

 private:
  static constexpr std::int64_t largest_factor = 1024;
  static constexpr std::int64_t longest_in_one_step = 512;

  [[nodiscard]] Sizes shape() const {
    Sizes sizes = shape_with(signal_, axis_, {half_ ? length_ / 2 + 1 : length_});
    sizes.back() = 2;
    return sizes;
  }

  [[nodiscard]] Value by_node(DType dtype) const {
    const Sizes none(signal_.rank(), 0);
    Sizes missing = none;
    missing[axis_] = length_ - signal_.size(axis_);
    const Value padded = cx_.cast(weave::pad(cx_, signal_, none, missing), dtype);
    const Ints batch = axis_ == 0 ? Ints{0} : Ints{};
    const Value spectrum = node_(cx_, weave::unsqueeze(cx_, padded, batch), std::max<std::int64_t>(axis_, 1), half_);
    return cx_.cast(cx_.assume_shape(weave::squeeze(cx_, spectrum, batch), shape()), signal_.dtype());
  }

  [[nodiscard]] Value by_factors(SymInt rows) const {
    return cx_.call("weave::dft_by_factors", {signal_, axis_, length_, half_, rows});
  }

  [[nodiscard]] Value of_static_length() const {
    const std::int64_t length = *length_;
    if (length < 1 || length > largest_factor * largest_factor) decline("the matrices would be too large");
    std::int64_t rows = 1;
    for (std::int64_t factor = 2; length > longest_in_one_step && factor * factor <= length; ++factor) {
      if (length % factor == 0) rows = factor;
    }
    if (length / rows > largest_factor) decline("the matrices would be too large");
    return by_factors(rows);
  }

  /// The model looks for the factors, and takes them if making their matrices costs no more than using them.
  [[nodiscard]] Value of_dynamic_length() const {
    constexpr std::int64_t entries_for_each_sample = 16;
    const Value length = cx_.tensor(length_, i64);
    const Value factors = weave::iota(cx_, largest_factor) + 1;
    const Value fits = equal(length / factors * factors, length) & ~(factors * factors > length);
    const Value rows = weave::reduce(cx_, "ReduceMax", where(fits, factors, 1), {0}, false);
    const Value columns = length / rows;
    const Value is_power_of_two = equal((std::int64_t{1} << 62) / length * length, std::int64_t{1} << 62);
    const Value pays = ~is_power_of_two & (columns <= largest_factor) &
                       (columns * columns <= signal_.numel() * entries_for_each_sample);
    return choose(
        cx_, pays, shape(), [&] { return by_factors(max(cx_.to_size(rows), 1)); }, [&] { return by_node(f64); });
  }

  Context& cx_;
  DftNode node_;
  Value signal_;
  std::int64_t axis_;
  SymInt length_;
  bool half_;
};

inline Callback dft_rule(DftNode node) {
  return [node](Context& cx, Value signal, std::int64_t dim, SymInt length, bool half) {
    return Dft(cx, node, signal, dim, length, half).lower();
  };
}

}  // namespace opweave::common
