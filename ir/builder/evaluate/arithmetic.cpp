// Elementwise operators. A float is computed as a double and rounded once; an integer wraps around.
#include <algorithm>
#include <cmath>

#include "ir/builder/evaluate/evaluation.hpp"

namespace opweave::impl::evaluation {
namespace {

using Integer = std::int64_t;
/// None where the result is undefined.
using Checked = std::optional<Integer>;

template <class T>
std::vector<T> broadcast_input(const Evaluation& in, std::size_t index) {
  const Tensor& tensor = *in.input(index);
  std::vector<T> elements = elements_of<T>(tensor);
  if (tensor.shape() == in.shape) return elements;
  std::vector<T> result;
  for (const Integer offset : broadcast_offsets(tensor.shape(), in.shape)) result.push_back(elements[offset]);
  return result;
}

struct Unary {
  double (*on_reals)(double);
  Integer (*on_integers)(Integer) = nullptr;
};

const std::unordered_map<std::string_view, Unary>& unary_functions() {
  static const std::unordered_map<std::string_view, Unary> table{
      {"Abs", {[](double x) { return std::abs(x); }, [](Integer x) { return times(x, Integer{x < 0 ? -1 : 1}); }}},
      {"Neg", {[](double x) { return -x; }, [](Integer x) { return times(x, Integer{-1}); }}},
      {"Relu", {[](double x) { return x < 0 ? 0 : x; }, [](Integer x) { return std::max<Integer>(x, 0); }}},
      {"Sign",
       {[](double x) { return x == 0 || std::isnan(x) ? x + 0.0 : std::copysign(1.0, x); },
        [](Integer x) { return std::clamp<Integer>(x, -1, 1); }}},
      {"Not", {nullptr, [](Integer x) -> Integer { return x == 0 ? 1 : 0; }}},
      {"BitwiseNot", {nullptr, [](Integer x) { return ~x; }}},
      {"IsNaN", {[](double x) { return std::isnan(x) ? 1.0 : 0.0; }}},
      {"Floor", {[](double x) { return std::floor(x); }}},
      {"Ceil", {[](double x) { return std::ceil(x); }}},
      {"Round", {[](double x) { return std::nearbyint(x); }}},
      {"Reciprocal", {[](double x) { return 1 / x; }}},
      {"Sqrt", {[](double x) { return std::sqrt(x); }}},
      {"Exp", {[](double x) { return std::exp(x); }}},
      {"Log", {[](double x) { return std::log(x); }}},
      {"Erf", {[](double x) { return std::erf(x); }}},
      {"Sigmoid", {[](double x) { return 1 / (1 + std::exp(-x)); }}},
      {"Softplus", {[](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }}},
      {"Sin", {[](double x) { return std::sin(x); }}},
      {"Cos", {[](double x) { return std::cos(x); }}},
      {"Tan", {[](double x) { return std::tan(x); }}},
      {"Asin", {[](double x) { return std::asin(x); }}},
      {"Acos", {[](double x) { return std::acos(x); }}},
      {"Atan", {[](double x) { return std::atan(x); }}},
      {"Sinh", {[](double x) { return std::sinh(x); }}},
      {"Cosh", {[](double x) { return std::cosh(x); }}},
      {"Tanh", {[](double x) { return std::tanh(x); }}},
      {"Asinh", {[](double x) { return std::asinh(x); }}},
      {"Acosh", {[](double x) { return std::acosh(x); }}},
      {"Atanh", {[](double x) { return std::atanh(x); }}},
  };
  return table;
}

template <class T>
TensorPtr mapped(const Evaluation& in, T (*function)(T)) {
  if (function == nullptr) return nullptr;
  std::vector<T> values = elements_of<T>(*in.input(0));
  for (T& value : values) value = function(value);
  return in.result(values);
}

TensorPtr unary(const Evaluation& in) {
  const Unary& function = unary_functions().at(in.node.op);
  return is_floating(in.input(0)->dtype()) ? mapped(in, function.on_reals) : mapped(in, function.on_integers);
}

Checked quotient(Integer a, Integer b) {
  if (b == 0) return std::nullopt;
  return b == -1 ? times(a, b) : a / b;
}

Checked truncated_rest(Integer a, Integer b) {
  if (b == 0) return std::nullopt;
  return b == -1 ? 0 : a % b;
}

Checked floored_rest(Integer a, Integer b) {
  const Checked rest = truncated_rest(a, b);
  return rest && *rest != 0 && (*rest < 0) != (b < 0) ? *rest + b : rest;
}

Checked power(Integer base, Integer exponent) {
  if (exponent < 0) return std::nullopt;
  Integer result = 1;
  for (; exponent > 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 == 1) result = times(result, base);
  }
  return result;
}

struct Binary {
  double (*on_reals)(double, double);
  Checked (*on_integers)(Integer, Integer);
};

/// From a function that is written once for both kinds of number.
template <class Function>
Binary both(Function /*function*/) {
  return {[](double a, double b) { return static_cast<double>(Function{}(a, b)); },
          [](Integer a, Integer b) { return Checked(static_cast<Integer>(Function{}(a, b))); }};
}

const std::unordered_map<std::string_view, Binary>& binary_functions() {
  const Binary sum = both([](auto a, auto b) { return plus(a, b); });
  const Binary all_bits{nullptr, [](Integer a, Integer b) { return Checked(a & b); }};
  const Binary any_bits{nullptr, [](Integer a, Integer b) { return Checked(a | b); }};
  const Binary odd_bits{nullptr, [](Integer a, Integer b) { return Checked(a ^ b); }};
  static const std::unordered_map<std::string_view, Binary> table{
      {"Add", sum},
      {"Sum", sum},
      {"Sub", both([](auto a, auto b) { return plus(a, times(b, decltype(b){-1})); })},
      {"Mul", both([](auto a, auto b) { return times(a, b); })},
      {"Div", {[](double a, double b) { return a / b; }, quotient}},
      {"Mod", {nullptr, floored_rest}},
      {"Pow", {[](double a, double b) { return std::pow(a, b); }, power}},
      {"Max", both([](auto a, auto b) { return a < b || std::isnan(b) ? b : a; })},
      {"Min", both([](auto a, auto b) { return b < a || std::isnan(b) ? b : a; })},
      {"Equal", both([](auto a, auto b) { return a == b; })},
      {"Less", both([](auto a, auto b) { return a < b; })},
      {"LessOrEqual", both([](auto a, auto b) { return a <= b; })},
      {"Greater", both([](auto a, auto b) { return a > b; })},
      {"GreaterOrEqual", both([](auto a, auto b) { return a >= b; })},
      {"And", all_bits},
      {"BitwiseAnd", all_bits},
      {"Or", any_bits},
      {"BitwiseOr", any_bits},
      {"Xor", odd_bits},
      {"BitwiseXor", odd_bits},
  };
  return table;
}

template <class T, class Function>
TensorPtr combined(const Evaluation& in, Function function) {
  if (function == nullptr) return nullptr;
  std::vector<T> values = broadcast_input<T>(in, 0);
  for (std::size_t input = 1; input < in.node.inputs.size(); ++input) {
    if (std::is_integral_v<T> && is_floating(in.input(input)->dtype())) return nullptr;
    const std::vector<T> others = broadcast_input<T>(in, input);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::optional<T> value = function(values[i], others[i]);
      if (!value) return nullptr;
      values[i] = *value;
    }
  }
  return in.result(values);
}

TensorPtr binary(const Evaluation& in) {
  Binary function = binary_functions().at(in.node.op);
  if (in.node.integer("fmod", 0) != 0) function = {[](double a, double b) { return std::fmod(a, b); }, truncated_rest};
  return is_floating(in.input(0)->dtype()) ? combined<double>(in, function.on_reals)
                                           : combined<Integer>(in, function.on_integers);
}

TensorPtr is_inf(const Evaluation& in) {
  Reals values = in.input(0)->reals();
  const bool positive = in.node.integer("detect_positive", 1) != 0;
  const bool negative = in.node.integer("detect_negative", 1) != 0;
  for (double& value : values) value = std::isinf(value) && (value > 0 ? positive : negative) ? 1 : 0;
  return in.result(values);
}

template <class T>
TensorPtr clip(const Evaluation& in) {
  const auto bound = [&](std::string_view attribute, std::size_t input) -> std::optional<T> {
    if (const auto* real = in.node.attribute<float>(attribute)) return static_cast<T>(*real);
    if (in.node.input(input) == nullptr || in.input(input)->numel() != 1) return std::nullopt;
    return elements_of<T>(*in.input(input)).front();
  };
  const auto low = bound("min", 1);
  const auto high = bound("max", 2);
  std::vector<T> values = elements_of<T>(*in.input(0));
  for (T& value : values) {
    if (low && value < *low) value = *low;
    if (high && value > *high) value = *high;
  }
  return in.result(values);
}

template <class T>
TensorPtr range(const Evaluation& in) {
  const T start = elements_of<T>(*in.input(0)).at(0);
  const T delta = elements_of<T>(*in.input(2)).at(0);
  std::vector<T> values;
  for (Integer i = 0; i < in.shape[0]; ++i) values.push_back(plus(start, times(static_cast<T>(i), delta)));
  return in.result(values);
}

TensorPtr cast(const Evaluation& in) {
  const TensorPtr& from = in.input(0);
  if (is_floating(from->dtype()) && is_integer(in.dtype)) {
    const double limit = std::ldexp(1.0, 8 * bytes_of(in.dtype) - (is_unsigned(in.dtype) ? 0 : 1));
    const auto fits = [&](double x) { return x < limit && std::trunc(x) >= (is_unsigned(in.dtype) ? 0 : -limit); };
    if (!std::ranges::all_of(from->reals(), fits)) return nullptr;
  }
  return from->dtype() == in.dtype ? from : converted(from, in.dtype);
}

}  // namespace

void add_arithmetic(Evaluators& evaluators) {
  for (const auto& entry : unary_functions()) evaluators.add({entry.first}, unary);
  for (const auto& entry : binary_functions()) evaluators.add({entry.first}, binary);
  evaluators.add({"IsInf"}, is_inf);
  evaluators.add({"Cast", "CastLike"}, cast);
  evaluators.add({"Clip"}, by_dtype<clip<double>, clip<Integer>>);
  evaluators.add({"Range"}, by_dtype<range<double>, range<Integer>>);
}

}  // namespace opweave::impl::evaluation
