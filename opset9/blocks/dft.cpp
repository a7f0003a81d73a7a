// The block for ONNX's DFT, which is a product with a matrix until that operator arrives.
#include <bit>

#include "plugins/common/reduction.hpp"

namespace opweave::opset9::dft_blocks {
namespace {

using namespace common;

/// The matrix has the square of this many entries, for each pair of parts.
constexpr std::int64_t longest_signal = 4096;

/// cos(2 pi k / length) and -sin(2 pi k / length) for each k: [length, 2].
Value roots_of_unity(Context& cx, SymInt length, DType dtype) {
  if (!length.known()) {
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
Value dft_by_matrix(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half) {
  if (length.lowest() > longest_signal)
    decline("a transform this long needs ONNX's DFT, as its matrix would be too large");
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

/// The product of complex numbers, whose parts lie along the last axis. `a` may have only the real one.
Value complex_product(Context& cx, Value a, Value b) {
  if (a.size(-1).is(1)) return a * b;
  const Value b_times_i = weave::flip(cx, b, {-1}) * cx.tensor(Floats{-1, 1}, b.dtype());
  return weave::slice(cx, a, -1, 0, 1) * b + weave::slice(cx, a, -1, 1, 2) * b_times_i;
}

/// Bluestein's algorithm: the transform is a convolution with a chirp, which transforms of a power of two compute.
Value dft_by_chirp(Context& cx, Value signal, std::int64_t axis, std::int64_t length, bool half) {
  if (length < 1 || std::has_single_bit(static_cast<std::uint64_t>(length)))
    decline("this way to compute the transform serves only lengths that are no power of two");
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>((2 * length) - 1)));
  Floats forward;
  for (std::int64_t k = 0; k < length; ++k) {
    const double angle = -pi * static_cast<double>(k * k % (2 * length)) / static_cast<double>(length);
    forward.insert(forward.end(), {std::cos(angle), std::sin(angle)});
  }
  const DType dtype = signal.dtype();
  const Value chirp = weave::reshape(cx, cx.tensor(forward, dtype), {length, 2});
  const Value conjugate = cx.tensor(Floats{1, -1}, dtype);
  const Value gap = weave::full(cx, {padded - (2 * length) + 1, 2}, 0, dtype);
  const Value both_ways =
      weave::concat(cx, {chirp, gap, weave::flip(cx, weave::slice(cx, chirp, 0, 1, length), {0})}, 0);
  const auto transformed = [&](Value x) { return weave::dft(cx, x, x.rank() - 2, padded, false); };
  const auto first = [&](Value x, SymInt count) { return weave::slice(cx, x, -2, 0, count); };

  const Value rows = weave::move_axis(cx, signal, axis, -2);
  const Value spectrum = complex_product(cx, transformed(complex_product(cx, rows, first(chirp, rows.size(-2)))),
                                         transformed(both_ways * conjugate));
  const std::int64_t bins = half ? (length / 2) + 1 : length;
  const Value convolved = first(transformed(spectrum * conjugate), bins) * (conjugate / padded);
  return weave::move_axis(cx, complex_product(cx, convolved, first(chirp, bins)), -2, axis);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::dft(Tensor signal, int axis, SymInt length, bool half) -> Tensor")
      .rule(since(9), dft_by_matrix)
      .rule(since(9), dft_by_chirp);
}

}  // namespace opweave::opset9::dft_blocks
