// The block for ONNX's DFT, which is a product with a matrix until that operator arrives.
#include <bit>

#include "plugins/common/cost.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::dft_blocks {
namespace {

using namespace common;

/// The matrix has the square of this many entries, for each pair of parts.
constexpr std::int64_t longest_signal = 4096;

/// cos(2 pi k / length) and -sin(2 pi k / length) for each k: [length, 2].
Value roots_of_unity(Context& cx, SymInt length, DType dtype) {
  if (length.highest() > longest_signal || !length.known()) {
    const Value angles = cx.cast(weave::iota(cx, length), dtype) * (-2 * pi) / length;
    return cx.op("Sin", {weave::unsqueeze(cx, angles, {1}) + cx.tensor(Floats{pi / 2, 0}, dtype)});
  }
  std::vector<Floats> roots;
  for (std::int64_t k = 0; k < *length; ++k) {
    const double angle = -2 * pi * static_cast<double>(k) / static_cast<double>(*length);
    const Floats root{std::cos(angle), std::sin(angle)};
    roots.push_back(4 * k % *length == 0 ? Floats{std::round(root[0]), std::round(root[1])} : root);
  }
  return cx.tensor(roots, dtype);
}

/// Only the roots are stored; the matrix is gathered from them.
Value times_matrix(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half) {
  const SymInt samples = signal.size(axis);
  const SymInt parts = signal.size(-1);
  const SymInt bins = half ? length / 2 + 1 : length;
  const Value turns = weave::unsqueeze(cx, weave::iota(cx, samples), {1}) * weave::iota(cx, bins);
  const Value powers = weave::unsqueeze(cx, turns - turns / length * length, {1});
  const Value roots = roots_of_unity(cx, length, signal.dtype());
  Value matrix = pick(cx, roots, 0, powers);
  if (!parts.is(1)) {
    const Value times_i = weave::flip(cx, roots, {1}) * cx.tensor(Floats{-1, 1}, signal.dtype());
    matrix = weave::concat(cx, {matrix, pick(cx, times_i, 0, powers)}, 1);
  }

  const Value rows = weave::move_axis(cx, signal, axis, -2);
  Sizes shape = rows.shape();
  shape.pop_back();
  shape.back() = samples * parts;
  const Value spectra =
      cx.op("MatMul", {weave::reshape(cx, rows, shape), weave::reshape(cx, matrix, {samples * parts, bins * 2})});
  shape.back() = bins;
  shape.emplace_back(2);
  return weave::move_axis(cx, weave::reshape(cx, spectra, shape), -2, axis);
}

Value dft_by_matrix(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half) {
  if (length.highest() > longest_signal) decline("the matrix of a transform this long could be too large");
  return times_matrix(cx, signal, axis, length, half);
}

/// The product of complex numbers, whose parts lie along the last axis. `a` may have only the real one.
Value complex_product(Context& cx, Value a, Value b) {
  if (a.size(-1).is(1)) return a * b;
  const Value b_times_i = weave::flip(cx, b, {-1}) * cx.tensor(Floats{-1, 1}, b.dtype());
  return weave::slice(cx, a, -1, 0, 1) * b + weave::slice(cx, a, -1, 1, 2) * b_times_i;
}

/// The transform of length `rows * columns` along the axis before the parts. With the signal as a matrix, it is a
/// transform down the columns, a turn of each element, and a transform along the rows.
Value in_two_steps(Context& cx, Value signal, SymInt rows, SymInt columns) {
  const SymInt length = rows * columns;
  const Sizes none(signal.rank(), 0);
  Sizes missing = none;
  missing[missing.size() - 2] = length - signal.size(-2);
  const Value matrix =
      weave::reshape(cx, weave::pad(cx, signal, none, missing), shape_with(signal, -2, {rows, columns}));
  const Value powers = weave::unsqueeze(cx, weave::iota(cx, rows), {1}) * weave::iota(cx, columns);
  const Value turned = complex_product(cx, times_matrix(cx, matrix, matrix.rank() - 3, rows, false),
                                       pick(cx, roots_of_unity(cx, length, signal.dtype()), 0, powers));
  const Value spectrum = weave::move_axis(cx, times_matrix(cx, turned, turned.rank() - 2, columns, false), -2, -3);
  return weave::reshape(cx, spectrum, joined(part(signal.shape(), 0, signal.rank() - 2), {length, 2}));
}

Value dft_by_factors(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half, SymInt rows) {
  if (rows.is(1)) return times_matrix(cx, signal, axis, length, half);
  const SymInt bins = half ? length / 2 + 1 : length;
  const Value all = in_two_steps(cx, weave::move_axis(cx, signal, axis, -2), rows, length / rows);
  const Value spectrum = stretch(cx, all, -2, 0, bins);
  return weave::move_axis(cx, spectrum, -2, axis);
}

void warn_of_products(Context& cx) {
  warn_costly(cx, "the model computes the Fourier transform by products with matrices", "DFT in float64", 17);
}

bool is_power_of_two(SymInt length) {
  return length.known() && std::has_single_bit(static_cast<std::uint64_t>(*length));
}

Value dft_of_power_of_two(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half) {
  if (!is_power_of_two(length)) decline("is for a length that is a power of two");
  const std::int64_t rows = std::int64_t{1} << (std::bit_width(static_cast<std::uint64_t>(*length)) / 2);
  warn_of_products(cx);
  return dft_by_factors(cx, signal, axis, length, half, rows);
}

/// Bluestein's algorithm: the transform is a convolution with a chirp, which transforms of any length from twice its
/// own compute. That is a power of two, or a square if the length is dynamic.
Value dft_by_chirp(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half) {
  if (length.highest() < 1 || is_power_of_two(length)) decline("is for a length that is no power of two");
  if (!length.known()) warn_of_products(cx);
  const DType dtype = signal.dtype();
  const SymInt side = length.known() ? 0 : max(cx.to_size(cast(sqrt(cx.tensor(length * 2, f32)) + 1.5, i64)), 1);
  const SymInt padded =
      length.known() ? SymInt(std::bit_ceil(static_cast<std::uint64_t>((2 * *length) - 1))) : side * side;
  const auto transformed = [&](Value x) {
    return length.known() ? weave::dft(cx, x, x.rank() - 2, padded, false) : in_two_steps(cx, x, side, side);
  };
  const auto chirp_at = [&](Value places) {
    const Value squares = places * places;
    return pick(cx, roots_of_unity(cx, length * 2, dtype), 0, squares - squares / (length * 2) * (length * 2));
  };
  const auto chirp = [&](SymInt count) { return chirp_at(weave::iota(cx, count)); };
  const Value conjugate = cx.tensor(Floats{1, -1}, dtype);
  const Value places = weave::iota(cx, padded);
  const Value both_ways = chirp_at(where(places < length, places, padded - places));

  const Value rows = weave::move_axis(cx, signal, axis, -2);
  const Value spectrum = complex_product(cx, transformed(complex_product(cx, rows, chirp(rows.size(-2)))),
                                         transformed(both_ways * conjugate));
  const SymInt bins = half ? length / 2 + 1 : length;
  const Value all = transformed(spectrum * conjugate);
  const Value convolved = stretch(cx, all, -2, 0, bins);
  return weave::move_axis(cx, complex_product(cx, convolved * (conjugate / padded), chirp(bins)), -2, axis);
}

}  // namespace

void add_to(Pack& pack) {
  // `rows` divides `length`.
  pack.op("weave::dft_by_factors(Tensor signal, int axis, SymInt length, bool half, SymInt rows) -> Tensor")
      .rule(since(9), dft_by_factors);
  pack.op("weave::dft(Tensor signal, int axis, SymInt length, bool half) -> Tensor")
      .rule(since(9), dft_by_matrix)
      .rule(since(9), dft_of_power_of_two)
      .rule(since(9), dft_by_chirp);
}

}  // namespace opweave::opset9::dft_blocks
