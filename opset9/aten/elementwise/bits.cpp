// A tensor's bytes, read as another dtype. Without BitCast, each element passes through a word: the signed integer
// with the same bits, held in an int64. The lowest byte comes first.
#include "plugins/common/cost.hpp"
#include "plugins/common/elementwise.hpp"
#include "plugins/common/moving.hpp"

namespace opweave::opset9::bits_rules {
namespace {

using namespace common;

std::int64_t two_to(int power) { return static_cast<std::int64_t>(std::uint64_t{1} << power); }

DType signed_like(DType dtype) {
  if (bytes_of(dtype) <= 2) return bytes_of(dtype) == 1 ? i8 : i16;
  return bytes_of(dtype) == 4 ? i32 : i64;
}

/// How a float is laid out below its sign: the exponent, then the digits after the first.
struct Encoding {
  FloatFormat format;
  std::int64_t sign;      ///< what a set sign bit adds to the word
  std::int64_t unit;      ///< what a step of the exponent adds
  std::int64_t infinite;  ///< the word of an infinity. Those above it are NaN.
  bool has_infinity;

  explicit Encoding(DType dtype)
      : format(format_for(dtype)),
        sign(std::numeric_limits<std::int64_t>::min() >> (bits_of(i64) - bits_of(dtype))),
        unit(two_to(format.digits - 1)),
        infinite(dtype == f8e4m3fn ? ~sign - 1 : ~sign - (unit - 1)),
        has_infinity(dtype != f8e4m3fn) {}

  static FloatFormat format_for(DType dtype) {
    if (dtype == f8e4m3fn) return {4, -5, 9};
    return dtype == f8e5m2 ? FloatFormat{3, -13, 16} : format_of(dtype);
  }
};

Value scaled(Value x, Value exponent) { return x.context().call("aten::ldexp.Tensor", {x, exponent}); }

Value words_of(Context& cx, Value input) {
  if (!is_floating(input.dtype())) return cast(cast(input, signed_like(input.dtype())), i64);
  const Encoding encoding(input.dtype());
  const Value x = at_least_float32(input);
  cx.require(~cx.call("aten::any", {is_nan(x)}),
             "no float whose bits are read is NaN, of which arithmetic sees no bits");
  const Value finite = abs(x) < infinity;
  const Value size = where(finite, abs(x), 0);
  const Value exponent = cast(
      cx.call<std::pair<Value, Value>>("aten::frexp.Tensor", {maximum(size, encoding.format.smallest_normal())}).second,
      i64);
  const Value digits = cast(scaled(size, encoding.format.digits - exponent), i64);
  const Value special = cast(is_nan(x), i64) * (encoding.has_infinity ? encoding.unit / 2 : 1) + encoding.infinite;
  const Value magnitude = where(finite, (exponent - encoding.format.min_exponent) * encoding.unit + digits, special);
  return magnitude + cast(sign_bit(x), i64) * encoding.sign;
}

Value from_words(Context& cx, Value words, DType dtype) {
  if (!is_floating(dtype)) return cast(words, dtype);
  const Encoding encoding(dtype);
  const Value magnitude = words - cast(words < 0, i64) * encoding.sign;
  const Value steps = magnitude / encoding.unit;
  const Value above_lowest = steps - cast(steps > 0, i64);
  const Value digits = cast(magnitude - above_lowest * encoding.unit, dtype == f64 ? f64 : f32);
  Value size = scaled(digits, above_lowest + (encoding.format.min_exponent - encoding.format.digits));
  if (encoding.has_infinity) size = where(magnitude < encoding.infinite, size, infinity);
  size = where(magnitude > encoding.infinite, not_a_number, size);
  return cx.call("aten::to.dtype", {negate_if(words < 0, size), dtype});
}

Value by_arithmetic(Context& cx, Value x, DType dtype) {
  constexpr std::int64_t few = 1 << 16;
  if (!cx.is_constant(x) && x.numel().highest() > few)
    warn_costly(cx, "the model finds the bits of floats by arithmetic", "BitCast", 26);
  return from_words(cx, words_of(cx, x), dtype);
}

/// Cuts each word into `count` words of `dtype`.
Value cut(Context& cx, Value words, int count, DType dtype) {
  Ints divisors;
  for (int i = 0; i < count; ++i) divisors.push_back(two_to(i * bits_of(dtype)));
  const Value column = weave::unsqueeze(cx, words, {-1});
  const Value negative = cast(column < 0, i64);  // Div rounds these up, and a shift rounds down.
  const Value pieces = cast(cast((column + negative) / cx.tensor(divisors, i64) - negative, signed_like(dtype)), i64);
  return weave::reshape(cx, pieces, shape_with(words, -1, {words.size(-1) * count}));
}

/// Joins each run of `count` words of `dtype`. Only the last one keeps its sign.
Value join(Context& cx, Value words, int count, DType dtype) {
  cx.implies(words.size(-1) % count, "==", 0);
  const Value runs = weave::reshape(cx, words, shape_with(words, -1, {words.size(-1) / count, count}));
  const std::int64_t base = two_to(bits_of(dtype));
  Value whole = pick(cx, runs, -1, cx.tensor(count - 1));
  for (int i = count - 2; i >= 0; --i) {
    const Value piece = pick(cx, runs, -1, cx.tensor(i));
    whole = whole * base + (piece + cast(piece < 0, i64) * base);
  }
  return whole;
}

Value reinterpret_reals(Context& cx, Value x, DType dtype) {
  const DType from = x.dtype();
  if (dtype == from) return x;
  if (bytes_of(dtype) == bytes_of(from)) {
    if (!is_floating(dtype) && !is_floating(from)) return cx.cast(x, dtype);
    return cx.either([&] { return cx.op("BitCast", {x}, {{"to", dtype}}); },
                     [&] { return by_arithmetic(cx, x, dtype); });
  }
  const Value words = cast(reinterpret_reals(cx, x, signed_like(from)), i64);
  const Value regrouped = bytes_of(dtype) < bytes_of(from) ? cut(cx, words, bytes_of(from) / bytes_of(dtype), dtype)
                                                           : join(cx, words, bytes_of(dtype) / bytes_of(from), from);
  return reinterpret_reals(cx, cast(regrouped, signed_like(dtype)), dtype);
}

Arg reinterpret(Context& cx, const Arg& input, DType dtype) {
  if (input.type().dtype == dtype) return input;
  const Sizes shape = shape_of(input);
  if (shape.empty() && (is_complex_tensor(input) || is_complex(dtype))) decline("needs a tensor with an axis");
  const Value reals = is_complex_tensor(input)
                          ? weave::reshape(cx, input.as<Complex>().pairs,
                                           joined(part(shape, 0, std::ssize(shape) - 1), {shape.back() * 2}))
                          : input.as<Value>();
  const Value x = reinterpret_reals(cx, reals, real_of(dtype));
  if (!is_complex(dtype)) return x;
  cx.implies(x.size(-1) % 2, "==", 0);
  return Complex{weave::reshape(cx, x, shape_with(x, -1, {x.size(-1) / 2, 2}))};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)")
      .rule(since(9), reinterpret)
      .inverse("weave::undo_view_dtype");
  pack.op("weave::undo_view_dtype(Tensor base, Tensor view, ScalarType dtype) -> Tensor")
      .rule(since(9), [](Context& cx, const Arg& base, const Arg& view, DType /*dtype*/) {
        return reinterpret(cx, view, base.type().dtype);
      });
  pack.op("aten::view_copy.dtype(Tensor self, ScalarType dtype) -> Tensor").rule(since(9), reinterpret);
}

}  // namespace opweave::opset9::bits_rules
