// The elementary functions of complex tensors.
#include "opset9/formulas/complex.hpp"

namespace opweave::opset9::complex_functions_rules {
namespace {

using namespace common;
using namespace complex_formulas;

Value atan2(Value y, Value x) { return y.context().call("aten::atan2", {y, x}); }
Value angle_of(const Parts& z) { return atan2(z.im, z.re); }
Parts from_polar(Value length, Value angle) { return {length * cos(angle), length * sin(angle)}; }

Parts conjugate(const Parts& z) { return z.conjugate(); }
Parts squared(const Parts& z) { return z * z; }
Parts reciprocal(const Parts& z) { return z.reciprocal(); }
Parts root(const Parts& z) { return from_polar(sqrt(z.length()), angle_of(z) * 0.5); }
Parts direction(const Parts& z) { return z / where(equal(z.length(), 0), 1, z.length()); }

Parts exponential(const Parts& z) { return from_polar(exp(z.re), z.im); }
Parts logarithm(const Parts& z) { return {log(z.length()), angle_of(z)}; }

Parts exponential_less_one(const Parts& z) {
  return {expm1(z.re) * cos(z.im) - square(sin(z.im * 0.5)) * 2, exp(z.re) * sin(z.im)};
}

Parts logarithm_of_one_more(const Parts& z) {
  const Parts plain = logarithm(z + 1);
  return {where(z.length() < 0.5, log1p(z.re * (z.re + 2) + z.im * z.im) * 0.5, plain.re), plain.im};
}

/// Takes the exponential on the side where it cannot overflow.
Parts logistic(const Parts& z) {
  const Value low = z.re < 0;
  const Parts small = exponential(select(low, z, -z));
  return select(low, small, {like(z.re, 1), {}}) / (small + 1);
}

Parts sine(const Parts& z) { return {sin(z.re) * unary("Cosh", z.im), cos(z.re) * unary("Sinh", z.im)}; }
Parts cosine(const Parts& z) { return {cos(z.re) * unary("Cosh", z.im), -sin(z.re) * unary("Sinh", z.im)}; }
Parts sinc(const Parts& z) { return select(equal(z.length(), 0), {like(z.re, 1), {}}, sine(z * pi) / (z * pi)); }

Parts hyperbolic_tangent(const Parts& z) {
  const Parts above{tanh(z.re), sin(z.im) * cos(z.im) / square(unary("Cosh", z.re))};
  return above / (square(cos(z.im)) + square(above.re * sin(z.im)));
}

// Kahan's forms of the inverses, in which nothing cancels.

Parts arcsine(const Parts& z) {
  const Parts below = root(-z + 1);
  const Parts above = root(z + 1);
  return {atan2(z.re, (below * above).re), unary("Asinh", (below.conjugate() * above).im)};
}

Parts arccosine(const Parts& z) {
  const Parts below = root(-z + 1);
  const Parts above = root(z + 1);
  return {atan2(abs(below.re), abs(above.re)) * 2, unary("Asinh", (above.conjugate() * below).im)};
}

Parts area_cosine(const Parts& z) {
  const Parts below = root(z + Arg(-1));
  const Parts above = root(z + 1);
  return {unary("Asinh", (below.conjugate() * above).re), atan2(below.im, abs(above.re)) * 2};
}

Parts area_tangent(const Parts& z) { return (logarithm_of_one_more(z) - logarithm_of_one_more(-z)) * 0.5; }

/// -i f(iz), which turns a circular function into its hyperbolic one, and back.
template <Parts (*Function)(const Parts&)>
Parts turned(const Parts& z) {
  return Function(z.times_i()).over_i();
}

Arg power(Context& cx, const Arg& base, const Arg& exponent) {
  require_complex({base, exponent});
  const Parts z = parts_of(cx, base);
  const Parts w = parts_of(cx, exponent);
  const Value length = cx.op("Pow", {z.length(), w.re});
  if (!is_complex_data(exponent)) {
    return tensor_of(known_scalar(w.re) == 2 ? squared(z) : from_polar(length, angle_of(z) * w.re));
  }
  const Value turn = where(z.length() > 0, log(z.length()), 0) * w.im;
  return tensor_of(from_polar(length * exp(-angle_of(z) * w.im), angle_of(z) * w.re + turn));
}

}  // namespace

void add_to(Pack& pack) {
  const auto function = [&](std::initializer_list<const char*> names, Parts (*of)(const Parts&)) {
    for (const std::string name : names) {
      pack.rule(name, since(9), [of](Context& cx, Complex z) { return tensor_of(of(parts_of(cx, z))); });
    }
  };
  // Unlike the others, these two take no real tensors.
  pack.op("aten::_conj(Tensor(a) self) -> Tensor(a)");
  unary_op(pack, "aten::_conj_copy");
  function({"aten::conj", "aten::_conj", "aten::_conj_copy", "aten::conj_physical", "aten::_conj_physical"}, conjugate);
  function({"aten::square"}, squared);
  function({"aten::reciprocal"}, reciprocal);
  function({"aten::sqrt"}, root);
  function({"aten::rsqrt"}, [](const Parts& z) { return root(z).reciprocal(); });
  function({"aten::sgn"}, direction);
  function({"aten::exp"}, exponential);
  function({"aten::exp2"}, [](const Parts& z) { return exponential(z * std::numbers::ln2); });
  function({"aten::expm1"}, exponential_less_one);
  function({"aten::log"}, logarithm);
  function({"aten::log2"}, [](const Parts& z) { return logarithm(z) / std::numbers::ln2; });
  function({"aten::log10"}, [](const Parts& z) { return logarithm(z) / std::numbers::ln10; });
  function({"aten::log1p"}, logarithm_of_one_more);
  function({"aten::sigmoid"}, logistic);
  function({"aten::sin"}, sine);
  function({"aten::cos"}, cosine);
  function({"aten::tan"}, turned<hyperbolic_tangent>);
  function({"aten::sinc"}, sinc);
  function({"aten::sinh"}, turned<sine>);
  function({"aten::cosh"}, [](const Parts& z) { return cosine(z.times_i()); });
  function({"aten::tanh"}, hyperbolic_tangent);
  function({"aten::asin", "aten::arcsin"}, arcsine);
  function({"aten::acos", "aten::arccos"}, arccosine);
  function({"aten::atan", "aten::arctan"}, turned<area_tangent>);
  function({"aten::asinh", "aten::arcsinh"}, turned<arcsine>);
  function({"aten::acosh", "aten::arccosh"}, area_cosine);
  function({"aten::atanh", "aten::arctanh"}, area_tangent);
  for (const char* op : {"aten::resolve_conj", "aten::resolve_neg", "aten::positive"}) {
    pack.rule(op, since(9), [](Context&, Complex z) { return z; });
  }
  for (const char* op : {"aten::pow.Tensor_Scalar", "aten::pow.Tensor_Tensor", "aten::pow.Scalar"})
    pack.rule(op, since(9), power);
  pack.op("aten::polar(Tensor abs, Tensor angle) -> Tensor").rule(since(9), [](Context&, Value length, Value angle) {
    return tensor_of(from_polar(length, angle));
  });

  const auto measure = [&](const std::string& name, Value (*of)(const Parts&)) {
    pack.rule(name, since(9), [of](Context& cx, Complex z) { return of(parts_of(cx, z)); });
  };
  for (const char* name : {"aten::abs", "aten::absolute"}) measure(name, [](const Parts& z) { return z.length(); });
  measure("aten::angle", angle_of);
  measure("aten::isnan", [](const Parts& z) { return is_nan(z.re) | is_nan(z.im); });
  measure("aten::isinf", [](const Parts& z) { return is_inf(z.re) | is_inf(z.im); });
  measure("aten::isfinite", [](const Parts& z) { return (abs(z.re) < infinity) & (abs(z.im) < infinity); });
  measure("aten::isreal", [](const Parts& z) { return equal(z.im, 0); });
}

}  // namespace opweave::opset9::complex_functions_rules
