// Elementwise primitives, which decompositions may leave in a program. Each is an ATen operator under another name.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::prims_rules {
namespace {

using namespace common;

/// Each pair is a primitive and the ATen operator that it equals.
void forward(Pack& pack, const std::string& signature,
             std::initializer_list<std::pair<const char*, const char*>> pairs) {
  for (const auto& [primitive, op] : pairs) {
    pack.op(primitive + signature).rule(since(9), [target = op](Context& cx, const AllArguments& all) {
      return cx.call<Arg>(target, all.items);
    });
  }
}

}  // namespace

void add_to(Pack& pack) {
  // clang-format off
  forward(pack, "(Tensor self) -> Tensor", {
      {"prims::abs", "aten::abs"}, {"prims::acos", "aten::acos"}, {"prims::acosh", "aten::acosh"},
      {"prims::asin", "aten::asin"}, {"prims::asinh", "aten::asinh"}, {"prims::atan", "aten::atan"},
      {"prims::atanh", "aten::atanh"}, {"prims::bitwise_not", "aten::bitwise_not"}, {"prims::ceil", "aten::ceil"},
      {"prims::cos", "aten::cos"}, {"prims::cosh", "aten::cosh"}, {"prims::digamma", "aten::digamma"},
      {"prims::erf", "aten::erf"}, {"prims::erfc", "aten::erfc"}, {"prims::exp", "aten::exp"},
      {"prims::exp2", "aten::exp2"}, {"prims::expm1", "aten::expm1"}, {"prims::floor", "aten::floor"},
      {"prims::isfinite", "aten::isfinite"}, {"prims::lgamma", "aten::lgamma"}, {"prims::log", "aten::log"},
      {"prims::log10", "aten::log10"}, {"prims::log1p", "aten::log1p"}, {"prims::log2", "aten::log2"},
      {"prims::neg", "aten::neg"}, {"prims::reciprocal", "aten::reciprocal"}, {"prims::round", "aten::round"},
      {"prims::rsqrt", "aten::rsqrt"}, {"prims::sign", "aten::sign"}, {"prims::sin", "aten::sin"},
      {"prims::sinh", "aten::sinh"}, {"prims::sqrt", "aten::sqrt"}, {"prims::tan", "aten::tan"},
      {"prims::tanh", "aten::tanh"}, {"prims::trunc", "aten::trunc"}, {"prims::bessel_i0", "aten::i0"},
      {"prims::bessel_i0e", "aten::special_i0e"}, {"prims::bessel_i1", "aten::special_i1"},
      {"prims::bessel_i1e", "aten::special_i1e"}, {"prims::bessel_j0", "aten::special_bessel_j0"},
      {"prims::bessel_j1", "aten::special_bessel_j1"}, {"prims::erf_inv", "aten::erfinv"},
      {"prims::erfcx", "aten::special_erfcx"}, {"prims::ndtri", "aten::special_ndtri"},
      {"prims::spherical_bessel_j0", "aten::special_spherical_bessel_j0"}});
  forward(pack, "(Tensor self, Tensor other) -> Tensor", {
      {"prims::atan2", "aten::atan2"}, {"prims::fmax", "aten::fmax"}, {"prims::fmin", "aten::fmin"},
      {"prims::gcd", "aten::gcd"}, {"prims::hypot", "aten::hypot"}, {"prims::igamma", "aten::igamma"},
      {"prims::igammac", "aten::igammac"}, {"prims::maximum", "aten::maximum"}, {"prims::minimum", "aten::minimum"},
      {"prims::nextafter", "aten::nextafter"}, {"prims::add", "aten::add.Tensor"},
      {"prims::sub", "aten::sub.Tensor"}, {"prims::mul", "aten::mul.Tensor"}, {"prims::fmod", "aten::fmod.Tensor"},
      {"prims::remainder", "aten::remainder.Tensor"}, {"prims::pow", "aten::pow.Tensor_Tensor"},
      {"prims::eq", "aten::eq.Tensor"}, {"prims::ne", "aten::ne.Tensor"}, {"prims::lt", "aten::lt.Tensor"},
      {"prims::le", "aten::le.Tensor"}, {"prims::gt", "aten::gt.Tensor"}, {"prims::ge", "aten::ge.Tensor"},
      {"prims::bitwise_and", "aten::bitwise_and.Tensor"}, {"prims::bitwise_or", "aten::bitwise_or.Tensor"},
      {"prims::bitwise_xor", "aten::bitwise_xor.Tensor"}, {"prims::shift_left", "aten::bitwise_left_shift.Tensor"},
      {"prims::shift_right_arithmetic", "aten::bitwise_right_shift.Tensor"}, {"prims::zeta", "aten::special_zeta"}});
  // clang-format on
  forward(pack, "(Tensor pred, Tensor a, Tensor b) -> Tensor", {{"prims::where", "aten::where.self"}});
  forward(pack, "(Tensor self) -> (Tensor mantissa, Tensor exponent)", {{"prims::frexp", "aten::frexp.Tensor"}});
  pack.op("prims::div(Tensor self, Tensor other) -> Tensor")  // truncates integers, as ONNX's Div does
      .promotes("self other")
      .rule(since(9), [](Context&, Value a, Value b) { return a / b; });
}

}  // namespace opweave::opset9::prims_rules
