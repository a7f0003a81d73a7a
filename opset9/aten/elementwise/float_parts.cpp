// Functions of a float's sign, exponent and digits, by exact arithmetic, since ONNX cannot reach the bits.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::float_parts_rules {
namespace {

using namespace common;

Value copysign(Value x, Value sign) { return negate_if(sign_bit(sign), abs(x)); }

/// x 2^exponent for a whole exponent. It goes in three parts, as the power may be out of range when the result is not.
Value scale(Value x, Value exponent) {
  const int limit = 3 * (format_of(x.dtype()).max_exponent - 2);
  const Value total = clip(exponent, -limit, limit);
  const Value part = trunc(total / 3);
  return x * exp2(part) * exp2(part) * exp2(total - part * 2);
}

/// The e for which |x| / 2^e lies in [0.5, 1), or 0 if there is none. The logarithm may miss it by one.
Value exponent_of(Value x) {
  const Value size = where((abs(x) > 0) & (abs(x) < infinity), abs(x), 0.5);
  const Value guess = floor(log(size) / std::numbers::ln2) + 1;
  const Value mantissa = scale(size, -guess);
  return guess + cast(mantissa >= 1, x.dtype()) - cast(mantissa < 0.5, x.dtype());
}

std::pair<Value, Value> frexp(Context&, Value x) {
  const Value exponent = exponent_of(x);
  return {scale(x, -exponent), cast(exponent, i32)};
}

Value ldexp(Context& cx, Value x, Value exponent) {
  if (is_floating(x.dtype()) && !is_floating(exponent.dtype())) {
    const Value wide = at_least_float32(x);
    return cast(scale(wide, cast(exponent, wide.dtype())), x.dtype());
  }
  const Arg two = is_floating(x.dtype()) && x.dtype() != f32 ? Arg(like(x, 2)) : Arg(2.0);
  const char* pow = two.is_literal() ? "aten::pow.Scalar" : "aten::pow.Tensor_Tensor";
  return cx.call("aten::mul.Tensor", {x, cx.call(pow, {two, exponent})});
}

Value nextafter(Value from, Value to) {
  const FloatFormat format = format_of(from.dtype());
  const Value x = at_least_float32(from);
  const Value target = at_least_float32(to);
  const Value size = abs(x);
  const Value shrinks = ((x > 0) & (target < x)) | ((x < 0) & (target > x));
  const Value power = exp2(exponent_of(maximum(size, format.smallest_normal())) - 1);
  const Value denser = shrinks & equal(size, power) & (size > format.smallest_normal());  // below a power of two
  const Value spacing = power * where(denser, like(x, format.epsilon() / 2), format.epsilon());
  const Value moved = where(shrinks, minimum(size - spacing, format.largest()), size + spacing);
  const Value next = copysign(moved, where(equal(x, 0), target, x));
  return cast(where(is_nan(target) | equal(x, target), target, next), from.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  binary_overloads(pack, "aten::copysign", OPW_PROMOTE_FLOATING, formula(copysign));
  binary_op(pack, "aten::ldexp.Tensor").rule(since(9), ldexp);
  binary_op(pack, "aten::nextafter").promotes("self other").rule(since(9), formula(nextafter));
  pack.op("aten::frexp.Tensor(Tensor self) -> (Tensor mantissa, Tensor exponent)")
      .computes_in_float32()
      .rule(since(9), frexp);
}

}  // namespace opweave::opset9::float_parts_rules
