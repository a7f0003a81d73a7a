// Elementwise primitives, which decompositions may leave in a program. Each is an ATen operator under another name.
#include "elementwise.hpp"

namespace opweave::opset9 {
namespace {

/// Each name is a primitive's, followed by ':' and the ATen operator's if that differs.
void forward(Pack& pack, const std::string& signature, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const std::size_t colon = name.find(':');
    const std::string target = "aten::" + std::string(colon == std::string_view::npos ? name : name.substr(colon + 1));
    pack.op("prims::" + std::string(name.substr(0, colon)) + signature)
        .rule(since(9),
              [target](Context& cx, const AllArguments& all) { return cx.call<Arg>(target.c_str(), all.items); });
  }
}

}  // namespace

void add_prims(Pack& pack) {
  // clang-format off
  forward(pack, "(Tensor self) -> Tensor", {
      "abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "bitwise_not", "ceil", "cos", "cosh", "digamma", "erf",
      "erfc", "exp", "exp2", "expm1", "floor", "isfinite", "lgamma", "log", "log10", "log1p", "log2", "neg",
      "reciprocal", "round", "rsqrt", "sign", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
      "bessel_i0:i0", "bessel_i0e:special_i0e", "bessel_i1:special_i1", "bessel_i1e:special_i1e",
      "bessel_j0:special_bessel_j0", "bessel_j1:special_bessel_j1", "erf_inv:erfinv", "erfcx:special_erfcx",
      "ndtri:special_ndtri", "spherical_bessel_j0:special_spherical_bessel_j0"});
  forward(pack, "(Tensor self, Tensor other) -> Tensor", {
      "atan2", "fmax", "fmin", "gcd", "hypot", "igamma", "igammac", "maximum", "minimum", "nextafter",
      "add:add.Tensor", "sub:sub.Tensor", "mul:mul.Tensor", "fmod:fmod.Tensor", "remainder:remainder.Tensor",
      "pow:pow.Tensor_Tensor", "eq:eq.Tensor", "ne:ne.Tensor", "lt:lt.Tensor", "le:le.Tensor", "gt:gt.Tensor",
      "ge:ge.Tensor", "bitwise_and:bitwise_and.Tensor", "bitwise_or:bitwise_or.Tensor",
      "bitwise_xor:bitwise_xor.Tensor", "shift_left:bitwise_left_shift.Tensor",
      "shift_right_arithmetic:bitwise_right_shift.Tensor", "zeta:special_zeta"});
  // clang-format on
  forward(pack, "(Tensor pred, Tensor a, Tensor b) -> Tensor", {"where:where.self"});
  forward(pack, "(Tensor self) -> (Tensor mantissa, Tensor exponent)", {"frexp:frexp.Tensor"});
  pack.op("prims::div(Tensor self, Tensor other) -> Tensor")  // truncates integers, as ONNX's Div does
      .promotes("self other")
      .rule(since(9), [](Context&, Value a, Value b) { return a / b; });
}

}  // namespace opweave::opset9
