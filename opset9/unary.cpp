// Functions of one tensor that ONNX has a node for, signs and rounding.
#include "elementwise.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;

Value identity(Value x) { return x; }
Value negative(Value x) { return -x; }
Value ceil(Value x) { return unary("Ceil", x); }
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

/// Halves go to the even neighbour.
Value expand_round(Value x) {
  const Value below = floor(x);
  const Value rest = x - below;
  return below + where(rest < 0.5, 0, where(rest > 0.5, 1, cast(parity(below) > 0.5, x.dtype())));
}

void add_single_nodes(Pack& pack) {
  const std::initializer_list<std::pair<const char*, const char*>> table{
      {"exp", "Exp"},         {"log", "Log"},
      {"sqrt", "Sqrt"},       {"reciprocal", "Reciprocal"},
      {"sin", "Sin"},         {"cos", "Cos"},
      {"tan", "Tan"},         {"sinh", "Sinh"},
      {"cosh", "Cosh"},       {"tanh", "Tanh"},
      {"asin", "Asin"},       {"arcsin", "Asin"},
      {"acos", "Acos"},       {"arccos", "Acos"},
      {"atan", "Atan"},       {"arctan", "Atan"},
      {"asinh", "Asinh"},     {"arcsinh", "Asinh"},
      {"acosh", "Acosh"},     {"arccosh", "Acosh"},
      {"atanh", "Atanh"},     {"arctanh", "Atanh"},
      {"erf", "Erf"},         {"special_erf", "Erf"},
      {"sigmoid", "Sigmoid"}, {"special_expit", "Sigmoid"}};
  for (const auto& [name, node] : table) {
    unary_op(pack, name).promotes_to_float("self").rule(since(9), [op = node](Context&, Value x) {
      return unary(op, x);
    });
  }
}

void add_keeping_dtype(Pack& pack) {
  const std::initializer_list<UnaryFunction> table{{{"abs", "absolute"}, absolute},
                                                   {{"neg", "negative"}, negative},
                                                   {{"sign", "sgn"}, sign},
                                                   {{"floor"}, unless_whole<floor>},
                                                   {{"ceil"}, unless_whole<ceil>},
                                                   {{"round"}, unless_whole<round>},
                                                   {{"trunc", "fix"}, unless_whole<trunc>},
                                                   {{"frac"}, frac},
                                                   {{"_conj_physical"}, identity}};
  for (const auto& [names, function] : table) {
    for (const char* name : names) unary_op(pack, name).rule(since(9), formula(function));
  }
}

/// These return a real tensor itself.
void add_identities(Pack& pack) {
  for (const std::string name : {"positive", "real", "conj", "resolve_conj", "resolve_neg"}) {
    pack.op("aten::" + name + "(Tensor(a) self) -> Tensor(a)").rule(since(9), formula(identity));
  }
  unary_op(pack, "conj_physical").rule(since(9), formula(identity)).aliases_if([](Context&, const Arg& x) {
    return !is_complex(x.type().dtype);
  });
}

void add_expansions(Pack& pack) {
  const auto expand = [&](const char* op, Value (*function)(Value)) {
    pack.expansion(op, since(9), formula(function));
  };
  expand("Abs", [](Value x) { return is_unsigned(x.dtype()) ? x : maximum(x, 0 - x); });
  expand("Neg", [](Value x) { return is_unsigned(x.dtype()) ? 0 - x : x * -1; });
  expand("Sign", [](Value x) { return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()); });
  expand("Reciprocal", [](Value x) { return 1 / x; });
  expand("Ceil", [](Value x) { return -floor(-x); });
  expand("Floor", [](Value x) { return -ceil(-x); });
  expand("Round", expand_round);
}

}  // namespace

void add_unary(Pack& pack) {
  add_single_nodes(pack);
  add_keeping_dtype(pack);
  add_identities(pack);
  add_expansions(pack);
  float_functions(pack, {{{"angle"}, angle}});
  for (const char* schema : {"aten::round.decimals(Tensor self, *, int decimals) -> Tensor",
                             "aten::special_round(Tensor self, *, int decimals=0) -> Tensor"}) {
    pack.op(schema).computes_in_float32().rule(since(9), round_to_decimals);
  }
  pack.op("aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor")
      .rule(since(9), nan_to_num);
}

}  // namespace opweave::opset9
