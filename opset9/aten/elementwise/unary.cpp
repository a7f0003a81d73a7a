// Functions of one tensor that ONNX has a node for, signs and rounding.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::unary_rules {
namespace {

using namespace common;

Value identity(Value x) { return x; }
Value negative(Value x) { return -x; }
Value absolute(Value x) { return x.dtype() == boolean || is_unsigned(x.dtype()) ? x : abs(x); }
Value frac(Value x) { return x - trunc(x); }

/// PyTorch gives 0 for NaN, which ONNX leaves open.
Value sign(Value x) {
  if (x.dtype() == boolean) return x;
  return is_floating(x.dtype()) ? where(is_nan(x), 0, unary("Sign", x)) : unary("Sign", x);
}

Value angle(Value x) { return where(is_nan(x), x, cast(x < 0, x.dtype()) * pi); }

template <Value (*Round)(Value)>
Value unless_whole(Value x) {
  return is_floating(x.dtype()) ? Round(x) : x;
}

Value round_to_decimals(Context&, Value x, std::int64_t decimals) {
  if (decimals == 0) return unless_whole<round>(x);
  if (!is_floating(x.dtype())) decline("rounds only floats to decimals");
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return decimals > 0 ? round(x * scale) / scale : round(x / scale) * scale;
}

Value nan_to_num(Context&, Value x, const Scalar& nan, const Scalar& posinf, const Scalar& neginf) {
  if (!is_floating(x.dtype())) return x;
  const double largest = format_of(x.dtype()).largest();
  const Value below = where(x < -largest, neginf.is_none() ? -largest : neginf, x);
  const Value above = where(x > largest, posinf.is_none() ? largest : posinf, below);
  return where(is_nan(x), nan.is_none() ? 0 : nan, above);
}

void add_single_nodes(Pack& pack) {
  const std::initializer_list<std::pair<const char*, const char*>> table{
      {"aten::exp", "Exp"},         {"aten::log", "Log"},
      {"aten::sqrt", "Sqrt"},       {"aten::reciprocal", "Reciprocal"},
      {"aten::sin", "Sin"},         {"aten::cos", "Cos"},
      {"aten::tan", "Tan"},         {"aten::sinh", "Sinh"},
      {"aten::cosh", "Cosh"},       {"aten::tanh", "Tanh"},
      {"aten::asin", "Asin"},       {"aten::arcsin", "Asin"},
      {"aten::acos", "Acos"},       {"aten::arccos", "Acos"},
      {"aten::atan", "Atan"},       {"aten::arctan", "Atan"},
      {"aten::asinh", "Asinh"},     {"aten::arcsinh", "Asinh"},
      {"aten::acosh", "Acosh"},     {"aten::arccosh", "Acosh"},
      {"aten::atanh", "Atanh"},     {"aten::arctanh", "Atanh"},
      {"aten::erf", "Erf"},         {"aten::special_erf", "Erf"},
      {"aten::sigmoid", "Sigmoid"}, {"aten::special_expit", "Sigmoid"}};
  for (const auto& [name, node] : table) {
    unary_op(pack, name).promotes_to_float("self").rule(since(9), [op = node](Context&, Value x) {
      return unary(op, x);
    });
  }
}

void add_keeping_dtype(Pack& pack) {
  const std::initializer_list<UnaryFunction> table{{{"aten::abs", "aten::absolute"}, absolute},
                                                   {{"aten::neg", "aten::negative"}, negative},
                                                   {{"aten::sign", "aten::sgn"}, sign},
                                                   {{"aten::floor"}, unless_whole<floor>},
                                                   {{"aten::ceil"}, unless_whole<ceil>},
                                                   {{"aten::round"}, unless_whole<round>},
                                                   {{"aten::trunc", "aten::fix"}, unless_whole<trunc>},
                                                   {{"aten::frac"}, frac},
                                                   {{"aten::_conj_physical"}, identity}};
  for (const auto& [names, function] : table) {
    for (const char* name : names) unary_op(pack, name).rule(since(9), formula(function));
  }
}

/// These return a real tensor itself.
void add_identities(Pack& pack) {
  for (const std::string name :
       {"aten::positive", "aten::real", "aten::conj", "aten::resolve_conj", "aten::resolve_neg"}) {
    pack.op(name + "(Tensor(a) self) -> Tensor(a)").rule(since(9), formula(identity));
  }
  unary_op(pack, "aten::conj_physical").rule(since(9), formula(identity)).aliases_if([](Context&, const Arg& x) {
    return !is_complex(x.type().dtype);
  });
}

}  // namespace

void add_to(Pack& pack) {
  add_single_nodes(pack);
  add_keeping_dtype(pack);
  add_identities(pack);
  float_functions(pack, {{{"aten::angle"}, angle}});
  for (const char* schema : {"aten::round.decimals(Tensor self, *, int decimals) -> Tensor",
                             "aten::special_round(Tensor self, *, int decimals=0) -> Tensor"}) {
    pack.op(schema).computes_in_float32().rule(since(9), round_to_decimals);
  }
  pack.op("aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor")
      .rule(since(9), nan_to_num);
}

}  // namespace opweave::opset9::unary_rules
